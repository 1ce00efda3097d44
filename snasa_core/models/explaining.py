"""Why a text got its label: the words that drove it, and the labelled texts nearest to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snasa_core.settings.kinds import Kind
from snasa_core.stats.calibration import logits_of
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

MOST_EXAMPLES, MOST_SLOW_EXAMPLES = 10_000, 500  # of each corpus
MOST_BYTES = 2_000_000  # of each corpus's examples
MOST_TRIED = 300  # distinct words of a text, from its start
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
    text: str
    label: str
    confidence: float
    # Cleaned words, each with how far the label's log-odds fall without it. The largest come first.
    words: list[tuple[str, float]]
    # Each has `text`, `label`, `corpus` and `similarity`: the nearest few of every corpus.
    examples: list[dict[str, Any]]


def explain(model: Explainable, texts: pa.Array, words: int, examples: int) -> list[Explanation]:
    known = read_examples(model)
    found = []
    for at, text in enumerate(texts.to_pylist()):
        one = texts[at : at + 1].cast(pa.string())
        probabilities = model.predict_proba(one)
        (label,) = model.decide(probabilities)
        weights = _word_weights(model, model.cleaner(one), label)
        driving = sorted(weights.items(), key=lambda item: -abs(item[1]))[:words]
        nearest = _nearest(*known, model.embed(one)[0], examples) if known else []
        confidence = round(float(probabilities[0, label]), 6)
        driving.sort(key=lambda item: -item[1])
        found.append(Explanation(text, model.classes_[label], confidence, driving, nearest))
    return found


def _word_weights(model: Explainable, text: Words, label: int) -> dict[str, float]:
    """Score the text once without each of its words. It asks nothing of the kind of model."""
    tokens = text.texts.values
    tried = np.append(-1, np.unique(tokens)[:MOST_TRIED])  # first, the whole text
    odds = []
    for gone in np.array_split(
        tried, min(len(tried), len(tried) * len(tokens) // _WORDS_PER_BATCH + 1)
    ):
        copies = Ragged(np.tile(tokens, len(gone)), np.arange(len(gone) + 1) * len(tokens))
        variants = Words(text.table, copies.filter(copies.values != gone[copies.owners]))
        found = model.probabilities(variants)
        odds.append(logits_of(found[:, label]) - logits_of(np.delete(found, label, 1).sum(axis=1)))
    whole, *without = np.concatenate(odds).tolist()
    return {text.distinct[i]: round(whole - x, 4) for i, x in zip(tried[1:], without, strict=True)}


def _nearest(rows: pa.Table, vectors: np.ndarray, at: np.ndarray, count: int) -> list[dict]:
    rows = rows.append_column("similarity", pa.array((vectors @ at).astype(float).round(4)))
    rows = rows.sort_by([("similarity", "descending")])
    each = (rows.filter(pc.field("corpus") == one)[:count] for one in pc.unique(rows["corpus"]))
    return [row for table in each for row in table.to_pylist()]


def examples_file(model: Explainable, rows: pa.Table) -> bytes:
    """A sample of each corpus's labelled rows, with their places in the sentiment space."""
    slow = any(kind.own_threads for kind in model.kinds)
    tables = [rows[:0]]
    for corpus in pc.unique(rows["corpus"]):
        own = rows.filter(pc.field("corpus") == corpus)
        own = own[: MOST_SLOW_EXAMPLES if slow else MOST_EXAMPLES]
        sizes = np.cumsum(pc.binary_length(own["text"]).to_numpy())
        tables.append(own.filter(sizes < MOST_BYTES // (10 if slow else 1)))
    rows, file = pa.concat_tables(tables).select(["text", "label", "corpus"]), BytesIO()
    vectors = model.embed(rows["text"]).astype(np.float16)
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), max(vectors.shape[1], 1))
    pq.write_table(rows.append_column("vector", column), file, compression="zstd")
    return file.getvalue()


def read_examples(model: Explainable) -> tuple[pa.Table, np.ndarray] | None:
    if not model.examples or not len(rows := pq.ParquetFile(pa.py_buffer(model.examples)).read()):
        return None
    vectors = pc.list_flatten(rows["vector"]).to_numpy().reshape(len(rows), -1)
    return rows.drop_columns("vector"), vectors.astype(np.float32)
