"""Whether a text is of the kind that a model was trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from snasa_core.text.trigrams import Vocabulary, count_features, ngrams
from snasa_core.text.words import Words

SIZE = 5
UNUSUAL = 0.01  # the share of the training texts themselves that would be out of scope
LEAST = 0.05


def _features(token: str) -> list[str]:
    """Markers, numbers and punctuation are the same in every language, so they say nothing."""
    if token[0].isalpha():
        return ngrams(token, [SIZE]) or [token]
    return [token] if token[0] >= "\u2190" else []  # emoji


@dataclass(frozen=True)
class Scope:
    """A text is in scope if the share of its character n-grams that are `known` is high enough."""

    known: list[str]
    threshold: float

    @classmethod
    def fit(cls, texts: Words) -> Self:
        seen = Vocabulary(list(count_features(texts, _features)), _features)
        counts = texts.texts.expand(seen.encode(texts.distinct)).counts(len(seen))
        # Judge each training text as if it were new: by what the others hold.
        shared = np.bincount(counts.indices, minlength=len(seen)) > 1
        sizes = counts.sum(axis=1)
        familiar = (counts @ shared.astype(np.float32))[sizes > 0] / sizes[sizes > 0]
        threshold = float(np.quantile(familiar, UNUSUAL)) if len(familiar) else 0
        return cls(seen.features, max(threshold, LEAST))

    def __call__(self, texts: Words) -> np.ndarray:
        counts = texts.texts.counts(len(texts.distinct))
        known = counts @ self._vocabulary.encode(texts.distinct).lengths
        total = counts @ np.array([len(_features(word)) for word in texts.distinct], np.int64)
        return (total > 0) & (known >= self.threshold * total)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.known, _features)
