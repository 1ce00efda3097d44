"""A word's features, and the vocabulary that turns them into ids."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from snasa_core.text.counting import count
from snasa_core.text.index import Index
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import Ragged
from snasa_core.text.segmentation import Segmenter
from snasa_core.text.words import Words

SORTS = ("trigram", "longer n-gram", "morph", "word")
MOST_FEATURES = 400_000


@dataclass(frozen=True)
class Featurizer:
    """The trigrams of a word's morphs; and then its 4- and 5-grams, its morphs and itself."""

    segmenter: Segmenter
    trigrams_only: bool

    def __call__(self, words: Words) -> dict[str, Pieces]:
        morphs = self.segmenter(words.pieces)
        found = [morphs.ngrams(3, 3)]
        if not self.trigrams_only:
            found += [words.pieces.ngrams(4, 5), morphs, words.pieces]
        return dict(zip(SORTS, found, strict=False))

    def vocabulary(self, words: Words) -> pa.Table:
        """Commonest first. Every trigram stays; a longer feature seen once is only memorized."""
        tables = []
        for sort, pieces in self(words).items():
            found = count(_keys(sort, pieces), pieces.offsets, words.frequencies)
            kept = found.counts > (sort != "trigram")
            columns = {
                "feature": pa.array(pieces.strings(found.examples[kept]), pa.string()),
                "sort": pa.repeat(sort, kept.sum()),
                "count": found.counts[kept],
                "key": found.keys[kept],
            }
            tables.append(pa.table(columns))
        order = [("count", "descending"), ("key", "ascending")]
        return pa.concat_tables(tables).sort_by(order)[:MOST_FEATURES]

    def encode(self, words: Words, vocabulary: Index) -> Ragged:
        """For each distinct word, its features' positions. Unknown ones are skipped."""
        return Ragged.beside(
            [
                Ragged(vocabulary.find(_keys(sort, pieces)), pieces.offsets)
                for sort, pieces in self(words).items()
            ]
        ).found()


def is_whole_word(keys: np.ndarray) -> np.ndarray:
    return keys & np.uint64(3) == SORTS.index("word")


def _keys(sort: str, pieces: Pieces) -> np.ndarray:
    """The last two bits are the sort, so that the morph "hai" is not the word."""
    keys = pieces.keys()
    keys <<= np.uint64(2)
    keys |= np.uint64(SORTS.index(sort))
    return keys
