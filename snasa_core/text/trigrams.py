"""Character n-grams, and the vocabulary that turns a word into feature ids."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np

from snasa_core.text.cleaning import CACHED_WORDS
from snasa_core.text.words import Ragged, Words

# Gives a word's features. Character n-grams are plain; other features start with a control
# character, which cleaned text never holds.
Featurizer = Callable[[str], list[str]]
WORD, MORPH = "\x01", "\x02"


def ngrams(word: str, sizes: Iterable[int]) -> list[str]:
    """A space marks each end of the word, so even one letter has a trigram."""
    padded = f" {word} "
    return [padded[i : i + n] for n in sizes for i in range(len(padded) - n + 1)]


def trigrams(morphs: Iterable[str]) -> list[str]:
    return [trigram for morph in morphs for trigram in ngrams(morph, [3])]


def word_features(segment: Callable[[str], list[str]], trigrams_only: bool) -> Featurizer:
    """The trigrams of a word's morphs; and then its 4- and 5-grams, its morphs and itself."""

    def features(word: str) -> list[str]:
        morphs = segment(word)
        if trigrams_only:
            return trigrams(morphs)
        return [*trigrams(morphs), *ngrams(word, [4, 5]), *(MORPH + m for m in morphs), WORD + word]

    return features


def sort_of(feature: str) -> str:
    by_length = "trigram" if len(feature) == 3 else f"{len(feature)}-gram"
    return {WORD: "word", MORPH: "morph"}.get(feature[0], by_length)


def count_features(words: Words, featurize: Featurizer) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, frequency in words.counted().items():
        for feature in featurize(word):
            counts[feature] += frequency
    return counts


class Vocabulary:
    """Ids are positions in `features`. Features that it lacks are skipped."""

    def __init__(self, features: list[str], featurize: Featurizer) -> None:
        self.features = features
        index = {feature: i for i, feature in enumerate(features)}

        @lru_cache(CACHED_WORDS)
        def ids(word: str) -> bytes:  # packed: a cache of lists would take three times the memory
            return array("i", [index[f] for f in featurize(word) if f in index]).tobytes()

        self._ids = ids

    def __len__(self) -> int:
        return len(self.features)

    def encode(self, words: list[str]) -> Ragged:
        packed = list(map(self._ids, words))
        lengths = np.fromiter(map(len, packed), np.int64, len(packed)) // 4
        return Ragged.from_lengths(np.frombuffer(b"".join(packed), np.int32), lengths)
