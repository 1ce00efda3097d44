"""Why a text got its label: the words that drove it, and the labelled texts nearest to it.

A word is weighed by scoring the text without it, which works for every kind of model. The labelled
texts come from a Parquet file of examples, which is made here too and kept in the model's folder.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snasa_core.base.errors import DamagedError
from snasa_core.settings.kinds import KINDS, Kind
from snasa_core.stats.calibration import logits_of
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

# A model keeps at most so many examples of each corpus, and so many bytes of their text.
MOST_EXAMPLES = 10_000
MOST_BYTES = 2_000_000
# A slow kind keeps fewer, since every example has to be embedded.
MOST_SLOW_EXAMPLES = 500
MOST_SLOW_BYTES = 200_000
MOST_WEIGHED_WORDS = 300  # Only a text's first distinct words get a weight.
_WORDS_PER_BATCH = 200_000


class Explainable(Protocol):
    """What an explanation needs of a `Model`."""

    @property
    def classes_(self) -> np.ndarray: ...
    @property
    def cleaner(self) -> Cleaner: ...
    @property
    def examples(self) -> bytes: ...
    @property
    def kinds(self) -> list[Kind]: ...
    def probabilities(self, words: Words) -> np.ndarray: ...
    def predict_proba(self, texts: Iterable[str]) -> np.ndarray: ...
    def decide(self, probabilities: np.ndarray) -> np.ndarray: ...
    def embed(self, texts: Iterable[str]) -> np.ndarray: ...


@dataclass(frozen=True)
class Explanation:
    """Why one text got its label. `Model.explain` gives these.

    Attributes
    ----------
    text : str
        The text as it was given.
    label : str
        Its predicted class.
    confidence : float
        The probability of that class.
    words : list of (str, float)
        The cleaned words that matter most, each with how far the label's log-odds fall without
        it. The largest weight comes first, and a negative one speaks against the label.
    examples : list of dict
        The nearest labelled texts of each corpus, with the keys `text`, `label`, `corpus` and
        `similarity`. It is empty for the ready model, and for one that was exported without
        `--with-examples`.

    Examples
    --------
    >>> import snasa_core
    >>> explanation = snasa_core.ready().explain(["the food was terrible"])[0]
    >>> explanation.label
    'negative'
    >>> word, weight = explanation.words[0]
    >>> word
    'terrible'
    """

    text: str
    label: str
    confidence: float
    words: list[tuple[str, float]]
    examples: list[dict[str, Any]]


def explain(model: Explainable, texts: pa.Array, words: int, examples: int) -> list[Explanation]:
    stored = read_examples(model)
    explanations = []
    for row, text in enumerate(texts.to_pylist()):
        alone = texts[row : row + 1].cast(pa.string())
        probabilities = model.predict_proba(alone)
        label = model.decide(probabilities)[0]
        weights = _word_weights(model, model.cleaner(alone), label)
        nearest = []
        if stored is not None:
            rows, vectors = stored
            nearest = _nearest(rows, vectors @ model.embed(alone)[0], examples)
        explanation = Explanation(
            text=text,
            label=model.classes_[label],
            confidence=round(float(probabilities[0, label]), 6),
            words=_strongest(weights, words),
            examples=nearest,
        )
        explanations.append(explanation)
    return explanations


def _word_weights(model: Explainable, text: Words, label: int) -> dict[str, float]:
    """For each word of one text, how far the label's log-odds fall without it."""
    tokens = text.texts.values
    weighed = np.unique(tokens)[:MOST_WEIGHED_WORDS]
    # No word has the id -1, so the first variant is the whole text.
    omissions = np.append(-1, weighed)
    batches = min(len(omissions), len(omissions) * len(tokens) // _WORDS_PER_BATCH + 1)
    has_transformer = KINDS["encoder"] in model.kinds
    log_odds = []
    for omitted in np.array_split(omissions, batches):
        copies = Ragged(np.tile(tokens, len(omitted)), np.arange(len(omitted) + 1) * len(tokens))
        variants = Words(text.table, copies.filter(copies.values != omitted[copies.owners]))
        if has_transformer and text.written is not None:
            written = _written_without(model.cleaner, text, omitted)
            variants = variants.written_as(written)
        probabilities = model.probabilities(variants)
        of_other_classes = np.delete(probabilities, label, axis=1).sum(axis=1)
        log_odds.append(logits_of(probabilities[:, label]) - logits_of(of_other_classes))
    whole, *without_each = np.concatenate(log_odds).tolist()
    return {
        text.distinct[word]: round(whole - without, 4)
        for word, without in zip(weighed, without_each, strict=True)
    }


def _written_without(cleaner: Cleaner, text: Words, omitted: np.ndarray) -> pa.Array:
    """The text as it was written, without each of these cleaned words in turn."""
    assert text.written is not None
    chunks = text.written[0].as_py().split()
    words_of_chunks = cleaner(pa.array(chunks, pa.string())).lists().to_pylist()

    def without(word: str) -> str:
        kept = [
            _chunk_without(chunk, word) if word in words else chunk
            for chunk, words in zip(chunks, words_of_chunks, strict=True)
        ]
        return " ".join(filter(None, kept))

    words = [text.distinct[word] if word >= 0 else "" for word in omitted]
    return pa.array(map(without, words), pa.string())


def _chunk_without(chunk: str, word: str) -> str:
    """Whatever is attached to the word stays, unless the cleaner has spelled the word anew."""
    anywhere = re.escape(word)
    for pattern in (rf"(?<!\w){anywhere}(?!\w)", anywhere):
        rest, found = re.subn(pattern, "", chunk, flags=re.IGNORECASE)
        if found:
            return rest
    return ""


def _strongest(weights: dict[str, float], count: int) -> list[tuple[str, float]]:
    """The words that weigh most, for the label or against it, from the most in favour down."""
    strongest = sorted(weights, key=lambda word: -abs(weights[word]))[:count]
    strongest.sort(key=lambda word: -weights[word])
    return [(word, weights[word]) for word in strongest]


def _nearest(rows: pa.Table, similarities: np.ndarray, count: int) -> list[dict]:
    """The `count` most similar rows of each corpus."""
    rows = rows.append_column("similarity", pa.array(similarities.astype(float).round(4)))
    rows = rows.sort_by([("similarity", "descending")])
    nearest = []
    for corpus in pc.unique(rows["corpus"]):
        nearest += rows.filter(pc.field("corpus") == corpus)[:count].to_pylist()
    return nearest


def examples_file(model: Explainable, rows: pa.Table) -> bytes:
    """A Parquet file of each corpus's first labelled rows, with their embeddings."""
    slow = any(kind.own_threads for kind in model.kinds)
    most_rows = MOST_SLOW_EXAMPLES if slow else MOST_EXAMPLES
    most_bytes = MOST_SLOW_BYTES if slow else MOST_BYTES
    samples = [rows[:0]]  # The empty table gives the columns when there is no row.
    for corpus in pc.unique(rows["corpus"]):
        sample = rows.filter(pc.field("corpus") == corpus)[:most_rows]
        bytes_so_far = np.cumsum(pc.binary_length(sample["text"]).to_numpy())
        samples.append(sample.filter(bytes_so_far < most_bytes))
    examples = pa.concat_tables(samples).select(["text", "label", "corpus"])
    vectors = model.embed(examples["text"]).astype(np.float16)
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), max(vectors.shape[1], 1))
    file = BytesIO()
    pq.write_table(examples.append_column("vector", column), file, compression="zstd")
    return file.getvalue()


def read_examples(model: Explainable) -> tuple[pa.Table, np.ndarray] | None:
    """The model's examples and their embeddings, or None if it has none."""
    if not model.examples:
        return None
    try:
        rows = pq.ParquetFile(pa.py_buffer(model.examples)).read()
    except (OSError, ValueError):
        raise DamagedError(
            "The model's examples.parquet is damaged. Restore it, or delete it from the model's "
            "folder: only the examples that `explain` shows come from it."
        ) from None
    if len(rows) == 0:
        return None
    vectors = pc.list_flatten(rows["vector"]).to_numpy().reshape(len(rows), -1)
    return rows.drop_columns("vector"), vectors.astype(np.float32)
