"""The features that the Siamese networks read in a word, and the vocabulary that numbers them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from snasa_core.text.counting import count
from snasa_core.text.index import Index
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import Ragged
from snasa_core.text.segmentation import Segmenter
from snasa_core.text.words import Words

FEATURE_TYPES = ("trigram", "longer n-gram", "morph", "word")
MOST_FEATURES = 400_000


@dataclass(frozen=True)
class Featurizer:
    """Gives the trigrams of a word's morphs, and optionally its 4- and 5-grams, morphs and self."""

    segmenter: Segmenter
    trigrams_only: bool

    def __call__(self, words: Words) -> dict[str, Pieces]:
        morphs = self.segmenter(words.pieces)
        found = {"trigram": morphs.ngrams(3, 3)}
        if not self.trigrams_only:
            found["longer n-gram"] = words.pieces.ngrams(4, 5)
            found["morph"] = morphs
            found["word"] = words.pieces
        return found

    def vocabulary(self, words: Words) -> pa.Table:
        """A row for each feature of these texts that is worth learning, commonest first."""
        tables = []
        for feature_type, pieces in self(words).items():
            found = count(_keys(feature_type, pieces), pieces.offsets, words.frequencies)
            # Every trigram stays, but a longer feature that is seen once would only be memorized.
            fewest = 1 if feature_type == "trigram" else 2
            kept = found.counts >= fewest
            columns = {
                "feature": pa.array(pieces.strings(found.examples[kept]), pa.string()),
                "sort": pa.repeat(feature_type, kept.sum()),
                "count": found.counts[kept],
                "key": found.keys[kept],
            }
            tables.append(pa.table(columns))
        order = [("count", "descending"), ("key", "ascending")]
        return pa.concat_tables(tables).sort_by(order)[:MOST_FEATURES]

    def encode(self, words: Words, vocabulary: Index) -> Ragged:
        """For each distinct word, its features' positions. Unknown ones are skipped."""
        positions = [
            Ragged(vocabulary.find(_keys(feature_type, pieces)), pieces.offsets)
            for feature_type, pieces in self(words).items()
        ]
        return Ragged.beside(positions).found()


def is_whole_word(keys: np.ndarray) -> np.ndarray:
    return (keys & np.uint64(0b11)) == FEATURE_TYPES.index("word")


def _keys(feature_type: str, pieces: Pieces) -> np.ndarray:
    """The last two bits are the feature's type, so that the morph "hai" is not the word."""
    keys = pieces.keys()
    keys <<= np.uint64(2)
    keys |= np.uint64(FEATURE_TYPES.index(feature_type))
    return keys
