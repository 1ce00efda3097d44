"""A trained model with its text path: raw texts in, labels out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import softmax

from snasa_core.evaluation.metrics import confusion, log_loss
from snasa_core.models.protocol import KINDS, Classifier
from snasa_core.settings import TrainingSettings
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.scope import Scope
from snasa_core.text.words import Words
from snasa_core.training.data import TrainingData

_BYTES_PER_BATCH = 1_500_000
_ROWS_PER_BATCH = 20_000


@dataclass(frozen=True, repr=False)
class Model:
    kind: str
    classes_: np.ndarray
    cleaner: Cleaner
    classifier: Classifier
    temperature: float
    scope: Scope
    about: dict[str, Any]  # how it was made and how it did on held-out rows

    @classmethod
    def fit(
        cls, kind: str, cleaner: Cleaner, data: TrainingData, settings: TrainingSettings
    ) -> Self:
        fitted = KINDS[kind].classifier.fit(data, settings)
        truth = np.concatenate([data.labels[held] for held in data.held_out()])
        temperature = min(
            np.geomspace(0.2, 20, 93).tolist(),
            key=lambda t: log_loss(truth, _temper(fitted.held_out, t)),
        )
        scope = Scope.fit(data.words.take(np.flatnonzero(~data.dev & ~data.helper)))
        dev = data.words.take(np.flatnonzero(data.dev))
        errors = confusion(truth, fitted.held_out.argmax(axis=1), len(data.classes))
        about = {
            "history": fitted.history,
            "held_out": {
                "confusion": errors.tolist(),
                "confidence": float(_temper(fitted.held_out, temperature).max(axis=1).mean()),
                "out_of_scope": float(1 - scope(dev).mean()),
            },
        }
        classes = np.array(data.classes, object)
        return cls(kind, classes, cleaner, fitted.classifier, temperature, scope, about)

    def predict(self, texts: Iterable[str]) -> np.ndarray:
        """A label for each text."""
        return self.classes_[self.predict_proba(texts).argmax(axis=1)]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """(text, class) probabilities, ordered as `classes_`."""
        batches = [self._probabilities(words) for words in self.clean(texts)]
        return np.concatenate([np.empty((0, len(self.classes_))), *batches])

    def predict_table(self, texts: Iterable[str]) -> pa.Table:
        """`label`, `confidence`, a `p_` column for each class, and `in_scope`."""
        probabilities, in_scope = [np.empty((0, len(self.classes_)))], [np.empty(0, bool)]
        for words in self.clean(texts):
            probabilities.append(self._probabilities(words))
            in_scope.append(self.scope(words))
        found = np.concatenate(probabilities)
        labels = pa.array(self.classes_, pa.string()).take(found.argmax(axis=1))
        found = found.round(6)
        return pa.table(
            {"label": labels, "confidence": found.max(axis=1)}
            | {f"p_{name}": found[:, i] for i, name in enumerate(self.classes_)}
            | {"in_scope": np.concatenate(in_scope)}
        )

    def clean(self, texts: Iterable[str]) -> Iterator[Words]:
        """The texts as the classifier sees them, in batches of bounded size."""
        array = _strings(texts)
        sizes = pc.binary_length(array).to_numpy() + _BYTES_PER_BATCH // _ROWS_PER_BATCH
        starts = np.unique(np.cumsum(sizes) // _BYTES_PER_BATCH, return_index=True)[1].tolist()
        for start, end in pairwise([*starts, len(array)]):
            yield self.cleaner(array[start:end].cast(pa.string()))

    def _probabilities(self, words: Words) -> np.ndarray:
        return _temper(self.classifier.predict_proba(words), self.temperature)

    def __repr__(self) -> str:
        return f"Model(kind={self.kind!r}, classes={list(self.classes_)})"


def _temper(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Temperature scaling: makes confidence honest, and changes no label."""
    return softmax(np.log(probabilities.astype(np.float64) + 1e-30) / temperature, axis=1)


def _strings(texts: Iterable[str]) -> pa.Array:
    if isinstance(texts, str | bytes) or getattr(texts, "ndim", 1) != 1:
        raise TypeError(
            f"Expected a list of texts, not a {type(texts).__name__}. Pass [text] for one text, "
            "or one column of a table."
        )
    if isinstance(texts, pa.Array | pa.ChunkedArray) and not texts.null_count:
        return pa.chunked_array(texts, texts.type).cast(pa.large_string()).combine_chunks()
    listed = texts.to_pylist() if isinstance(texts, pa.Array | pa.ChunkedArray) else list(texts)
    for position, text in enumerate(listed):
        if not isinstance(text, str):
            raise TypeError(f"Text {position} is {text!r}, not a string. Drop or fill such rows.")
    # Half an emoji, left by cutting a tweet short, cannot be encoded.
    return pa.array([text.encode(errors="ignore") for text in listed], pa.large_string())
