"""Whether a text is like those that a model was trained on, by the character n-grams they share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow.compute as pc

from snasa_core.text.index import Index
from snasa_core.text.words import Words

NGRAM_SIZE = 5
UNUSUAL = 0.01  # the share of the training texts themselves that would be out of scope
LOWEST_THRESHOLD = 0.05


@dataclass(frozen=True)
class Scope:
    """A text is in scope if the share of its character n-grams that are `known` is high enough."""

    known: Index
    threshold: float

    @classmethod
    def fit(cls, texts: Words) -> Self:
        seen = Index(np.unique(texts.pieces.ngrams(NGRAM_SIZE, NGRAM_SIZE).keys()))
        familiar, sizes = _familiar(texts, _repeated(texts, seen))
        shares = familiar[sizes > 0] / sizes[sizes > 0]
        threshold = float(np.quantile(shares, UNUSUAL)) if len(shares) else 0
        return cls(seen, max(threshold, LOWEST_THRESHOLD))

    def __call__(self, texts: Words) -> np.ndarray:
        familiar, sizes = _familiar(texts, self.known)
        return familiar > (self.threshold - 1e-6) * sizes

    def missed(self, training_texts: Words) -> float:
        """The share of its own training texts that would be out of scope if each were new."""
        by_the_others = Scope(_repeated(training_texts, self.known), self.threshold)
        return float(1 - by_the_others(training_texts).mean())


def _repeated(texts: Words, known: Index) -> Index:
    """The n-grams of two or more texts. They are what a text would find known if it were new."""
    pieces = texts.pieces.ngrams(NGRAM_SIZE, NGRAM_SIZE)
    found_in = np.bincount(texts.texts.expand(pieces.within(known)).once(len(known)).values)
    return Index(known.keys[np.flatnonzero(found_in > 1)])


def _familiar(texts: Words, known: Index) -> np.ndarray:
    """For each text, how many n-grams are known and how many it has, in words and emoji.

    Markers, numbers and punctuation are the same in every language, so they say nothing.
    """
    first = pc.utf8_slice_codeunits(texts.table, 0, 1)
    # Emoji start with the arrows, at U+2190.
    is_word_or_emoji = pc.or_(pc.utf8_is_alpha(first), pc.greater_equal(first, "\u2190"))
    pieces = texts.pieces.ngrams(NGRAM_SIZE, NGRAM_SIZE)
    per_word = np.stack([pieces.within(known).lengths, np.diff(pieces.offsets)], axis=1)
    per_word[~is_word_or_emoji.to_numpy(zero_copy_only=False)] = 0
    return texts.texts.sums(per_word).T
