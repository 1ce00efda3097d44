"""Character n-grams, and the vocabulary that turns a word into feature ids."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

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


def count_features(words: Words, featurize: Featurizer) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, frequency in zip(words.distinct, words.frequencies().tolist(), strict=True):
        for feature in featurize(word):
            counts[feature] += frequency
    return counts


class Vocabulary:
    """Ids are positions in `features`. Features that it lacks are skipped."""

    def __init__(self, features: list[str], featurize: Featurizer) -> None:
        self.features = features
        index = {feature: i for i, feature in enumerate(features)}

        @lru_cache(CACHED_WORDS)
        def ids(word: str) -> list[int]:
            return [index[feature] for feature in featurize(word) if feature in index]

        self._ids = ids

    def __len__(self) -> int:
        return len(self.features)

    def encode(self, words: list[str]) -> Ragged:
        return Ragged.of([self._ids(word) for word in words])
