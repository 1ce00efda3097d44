"""A trained model with its text path: raw texts in, labels out."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.models.about import About, HeldOut, Member
from snasa_core.models.inputs import TrainingData
from snasa_core.models.protocol import Classifier, Embedder, classifier_of
from snasa_core.settings.kinds import KINDS, Kind
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import Calibration, fit_calibration, logits_of
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.scope import Scope
from snasa_core.text.strict import stop_words, stripped
from snasa_core.text.wording import unit, wording
from snasa_core.text.words import Words

if TYPE_CHECKING:
    from snasa_core.models.explaining import Explanation

_SMALLEST_BATCH = 200_000  # bytes
_BYTES_PER_ROW = 40  # counted on top of its text, so that a batch of empty rows is bounded too
_MOST_THREADS = 4
T = TypeVar("T")


@dataclass(frozen=True, repr=False)
class Model:
    kind: str
    classes_: np.ndarray
    cleaner: Cleaner
    classifier: Classifier
    calibration: Calibration
    scope: Scope
    about: About
    examples: bytes = b""  # a Parquet file of training texts, for `explain`
    # Straight after `fit` only: its probabilities for the held-out rows of its training data.
    held_out: np.ndarray | None = None

    @classmethod
    def fit(cls, cleaner: Cleaner, data: TrainingData, settings: ModelSettings) -> Self:
        if settings.strict_cleaning:
            cleaner = replace(cleaner, stop_words=(stop := stop_words()))
            data = replace(data, words=stripped(data.words, stop))
            if np.median(data.words.texts.lengths) < 1:
                raise SnasaError(
                    "strict_cleaning leaves most of these texts empty: it removes Devanagari, "
                    "and is meant for romanized text. Turn it off."
                )
        fitted = classifier_of(settings.kind).fit(data, settings)
        calibration = fit_calibration(data.truth, fitted.held_out)
        like = data.intended or data.words.take(np.flatnonzero(~data.dev & data.native))
        scope = Scope.fit(like)
        held_out = calibration(fitted.held_out)
        dev = data.intended or data.words.take(np.flatnonzero(data.dev))
        out_of_scope = float(1 - scope(dev).mean()) if len(dev) else scope.missed(like)
        errors = data.confusion(fitted.held_out)
        confidence = held_out[np.arange(len(held_out)), fitted.held_out.argmax(axis=1)]
        about = About(
            history=fitted.history,
            members=[Member(**member) for member in fitted.members],
            tried=fitted.tried,
            held_out=HeldOut(
                confusion=errors.tolist(), confidence=confidence.mean(), out_of_scope=out_of_scope
            ),
        )
        if settings.encoder_name and settings.takes_encoder:
            from snasa_core.models.neural.pretrained import revision_of

            about.encoder_revision = revision_of(settings.encoder_name)
        classes = np.array(data.classes, object)
        model = cls(settings.kind, classes, cleaner, fitted.classifier, calibration, scope, about)
        return replace(model, held_out=held_out)

    @property
    def kinds(self) -> list[Kind]:
        """Its own, and those of its members."""
        return [KINDS[self.kind], *(KINDS[member.kind] for member in self.about.members)]

    def to(self, device: str) -> Self:
        """Score with its networks, if it has any, on "cpu", "cuda" or "auto"."""
        if isinstance(self.classifier, Embedder):
            self.classifier.move(device)
        return self

    def predict(self, texts: Iterable[str]) -> np.ndarray:
        """A label for each text."""
        return self.classes_[self.decide(self.predict_proba(texts))]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """For each row of `predict_proba`, the position in `classes_` of its label.

        It is not always the likeliest class, or a rare class would hardly ever be found.
        """
        return self.balanced(probabilities).argmax(axis=1)

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """For each row of `predict_proba`, the probability of its label."""
        return probabilities[np.arange(len(probabilities)), self.decide(probabilities)]

    def balanced(self, probabilities: np.ndarray) -> np.ndarray:
        """Rows of `predict_proba` as if the classes were about equally common."""
        return self.calibration.balanced(probabilities)

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """(text, class) probabilities at the labels' mix of classes, ordered as `classes_`."""
        batches = self.in_batches(texts, self.probabilities)
        return np.concatenate([np.empty((0, len(self.classes_))), *batches])

    def predict_table(self, texts: Iterable[str]) -> pa.Table:
        """`label`, `confidence`, a `p_` column for each class, and `in_scope`."""
        batches = self.in_batches(texts, lambda w: (self.probabilities(w), self.scope(w)))
        nothing = np.empty((0, len(self.classes_))), np.empty(0, bool)
        return self._table(*map(np.concatenate, zip(nothing, *batches, strict=True)))

    def _table(self, found: np.ndarray, in_scope: np.ndarray) -> pa.Table:
        labels = pa.array(self.classes_, pa.string()).take(self.decide(found))
        return pa.table(
            {"label": labels, "confidence": self.confidence(found).round(6)}
            | {f"p_{name}": found[:, i].round(6) for i, name in enumerate(self.classes_)}
            | {"in_scope": in_scope}
        )

    def embed(self, texts: Iterable[str]) -> np.ndarray:
        """Each text's place in the sentiment space, at unit length."""
        return np.concatenate(self.in_batches(texts, self._places) or [np.empty((0, 0))])

    def explain(
        self, texts: Iterable[str], words: int = 5, examples: int = 3
    ) -> "list[Explanation]":
        """For each text, the words that matter most and the nearest examples of each corpus."""
        from snasa_core.models.explaining import explain

        return explain(self, strings(texts), words, examples)

    def in_batches(self, texts: Iterable[str], work: Callable[[Words], T]) -> list[T]:
        """Clean the texts in batches of bounded size, and work on each."""
        array = strings(texts)
        busy = any(kind.own_threads for kind in self.kinds)
        threads = 1 if busy else min(pa.cpu_count(), _MOST_THREADS)
        largest = min(kind.largest_batch for kind in self.kinds)
        ends = np.cumsum(pc.binary_length(array).to_numpy() + _BYTES_PER_ROW)
        size = min(max(ends[-1:].sum() // threads + 1, _SMALLEST_BATCH), largest)
        starts = np.flatnonzero(np.diff((ends - 1) // size, prepend=-1)).tolist()

        def one(rows: tuple[int, int]) -> T:
            return work(self.cleaner(array[slice(*rows)].cast(pa.string())))

        batches = list(pairwise([*starts, len(array)]))
        if threads == 1 or len(batches) < 2:
            return list(map(one, batches))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(one, batches))

    def probabilities(self, words: Words) -> np.ndarray:
        return self.calibration(self.classifier.predict_proba(words))

    def _places(self, words: Words) -> np.ndarray:
        """A kind with no network has no such space. Its logits, beside the wording, stand in."""
        if isinstance(self.classifier, Embedder):
            return self.classifier.embed(words)
        logits = logits_of(self.balanced(self.probabilities(words)))
        sentiment = np.tanh(logits - logits.mean(axis=1, keepdims=True)) / 2
        return unit(np.hstack([sentiment, wording(words)])).astype(np.float32)

    def __repr__(self) -> str:
        return f"Model(kind={self.kind!r}, classes={list(self.classes_)})"


def strings(texts: Iterable[str]) -> pa.Array:
    if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
        raise TypeError(
            f"Expected a list of texts, not a {type(texts).__name__}. Pass [text] for one text, "
            "or one column of a table."
        )
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        if texts.type in (pa.string(), pa.large_string()) and not texts.null_count:
            return pa.chunked_array(texts, texts.type).cast(pa.large_string()).combine_chunks()
        texts = texts.to_pylist()
    listed = list(texts)
    with suppress(pa.ArrowException, UnicodeError):
        if isinstance(array := pa.array(listed), pa.StringArray) and not array.null_count:
            return array
    for position, text in enumerate(listed):
        if not isinstance(text, str):
            raise TypeError(f"Text {position} is {text!r}, not a string. Drop or fill such rows.")
    # Half an emoji, left by cutting a tweet short, cannot be encoded.
    return pa.array([text.encode(errors="ignore") for text in listed], pa.large_string())
