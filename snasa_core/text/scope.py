"""Whether a text is of the kind that a model was trained on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from snasa_core.text.cleaning import CACHED_WORDS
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
        per_word = np.fromiter(map(self._surplus, texts.distinct), np.float64, len(texts.distinct))
        return texts.texts.counts(len(texts.distinct)) @ per_word > 0

    @cached_property
    def _surplus(self) -> Callable[[str], float]:
        """How many more of a word's n-grams are known than the threshold asks for."""
        known, share = set(self.known), self.threshold - 1e-6

        @lru_cache(CACHED_WORDS)
        def surplus(word: str) -> float:
            features = _features(word)
            return sum(map(known.__contains__, features)) - share * len(features)

        return surplus
