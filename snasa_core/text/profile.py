"""How a corpus is written: a language model on characters, which tells corpora apart.

It reads texts as they were written, since their punctuation and markup tell much. It keeps the
hashes and counts of runs of up to four characters, and no digits.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.index import SEED, Index

ORDER = 4
FEWEST_TEXTS = 20
MOST_TEXTS = 3000
MOST_CHARACTERS = 400  # of each text
# These smooth the counts, as in a Pitman-Yor model. They were chosen on dev rows.
DISCOUNT = 0.75
STRENGTH = 3.0
UNSEEN = 1e-4  # the probability of a character, before any count
_GAP = "\n" * (ORDER - 1)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Characters:
    """Texts in one sequence, with a gap before and after each.

    Models store these keys, so the way that they are computed must never change.
    """

    keys: np.ndarray  # (n, position): of the n characters that end there, from n = 0
    starts: np.ndarray  # (text,)
    ends: np.ndarray  # (text,): just after the first character of its gap, which marks its end

    @classmethod
    def of(cls, texts: pa.Array | pa.ChunkedArray) -> Self:
        plain = pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, MOST_CHARACTERS))
        plain = pc.replace_substring_regex(plain, r"\pN", "0")
        plain = pc.utf8_trim(pc.replace_substring_regex(plain, r"\s+", " "), " ")
        joined = _GAP.join(["", *plain.to_pylist(), ""])
        characters = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
        keys = np.full((ORDER + 1, len(characters)), SEED)
        for n in range(1, ORDER + 1):
            mixed = (np.roll(keys[n - 1], 1) + characters) * _MIXER
            keys[n] = mixed ^ (mixed >> np.uint64(29))
        lengths = pc.utf8_length(plain).to_numpy()
        ends = np.cumsum(lengths + len(_GAP))
        return cls(keys, ends - lengths, ends + 1)

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts


@dataclass(frozen=True)
class Profile:
    ngrams: Index
    counts: np.ndarray  # (n-gram,)
    followers: np.ndarray  # (n-gram,): how many distinct characters came after it
    typical: float = 0  # the log-likelihood for each character of a new text of the corpus

    @classmethod
    def fit(cls, texts: pa.Array | pa.ChunkedArray) -> Self | None:
        """The profile of a sample of the texts, or None if they are too few."""
        if len(texts) < FEWEST_TEXTS:
            return None
        sample = texts.take(np.random.default_rng(0).permutation(len(texts))[:MOST_TEXTS])
        fifth = len(sample) // 5
        held_out = Characters.of(sample[:fifth])
        per_character = cls._counted(sample[fifth:]).log_likelihood(held_out) / held_out.lengths
        return replace(cls._counted(sample), typical=float(np.median(per_character)))

    @classmethod
    def _counted(cls, texts: pa.Array | pa.ChunkedArray) -> Self:
        keys = Characters.of(texts).keys
        ngrams, first, at, counts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        n, position = np.unravel_index(first, keys.shape)
        contexts = at.reshape(keys.shape)[n - 1, position - 1][n > 0]
        followers = np.bincount(contexts, minlength=len(ngrams))
        return cls(Index(ngrams), counts.astype(np.int32), followers.astype(np.int32))

    def log_likelihood(self, texts: Characters) -> np.ndarray:
        """Of each text. A character's probability is refined by longer and longer contexts."""
        found = self.ngrams.find(texts.keys.ravel()).reshape(texts.keys.shape)
        counts = np.where(found < 0, 0, self.counts[found])
        followers = np.where(found < 0, 0, self.followers[found])
        probabilities = np.full(len(found[0]) - 1, UNSEEN)
        for n in range(1, ORDER + 1):
            own = np.maximum(counts[n, 1:] - DISCOUNT, 0)
            backed_off = (DISCOUNT * followers[n - 1, :-1] + STRENGTH) * probabilities
            probabilities = (own + backed_off) / (counts[n - 1, :-1] + STRENGTH)
        # The sums alternate between a text and the gap after it.
        bounds = np.stack([texts.starts, texts.ends], axis=1).ravel() - 1
        return np.add.reduceat(np.log(probabilities), bounds)[::2]
