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
        def ids(word: str) -> list[int]:
            return [index[feature] for feature in featurize(word) if feature in index]

        self._ids = ids

    def __len__(self) -> int:
        return len(self.features)

    def encode(self, words: list[str]) -> Ragged:
        return Ragged.of([self._ids(word) for word in words])
