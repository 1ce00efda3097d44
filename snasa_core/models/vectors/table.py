"""Word vectors in their two forms: the table that the lake stores, and a model's look-up."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.models.state import State
from snasa_core.text.index import Index
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import Ragged

# fastText's subwords are character n-grams of these lengths.
SHORTEST_SUBWORD = 3
LONGEST_SUBWORD = 6


def vector_table(words: list[str], vectors: np.ndarray, subword: bool = False) -> pa.Table:
    """A row for each word or subword. In a subword, a space marks the start or end of its word."""
    values = pa.array(vectors.astype(np.float32).ravel())
    return pa.table(
        {
            "word": pa.array(words, pa.string()),
            "subword": pa.repeat(subword, len(words)),
            "vector": pa.FixedSizeListArray.from_arrays(values, vectors.shape[1]),
        }
    )


@dataclass(frozen=True)
class Vectors:
    words: Index
    subwords: Index
    table: np.ndarray  # (word + subword, width)

    @classmethod
    def of(cls, rows: pa.Table) -> Self:
        """Standardize a `vector_table`, so that one learning rate suits vectors from anywhere."""
        keys = Pieces.whole(rows["word"].combine_chunks()).keys()
        table = pc.list_flatten(rows["vector"]).to_numpy().reshape(len(rows), -1)
        word_count = len(rows) - pc.sum(rows["subword"]).as_py()
        table = table - table[:word_count].mean(axis=0)
        table /= table[:word_count].std() + 1e-12
        return cls(Index(keys[:word_count]), Index(keys[word_count:]), table.astype(np.float16))

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def __call__(self, words: Pieces) -> np.ndarray:
        """(word, width). An unknown word gets the mean of its known subwords, or else zeros."""
        word_ids = self.words.find(words.keys())
        unknown = word_ids < 0
        subword_ids = words.ngrams(SHORTEST_SUBWORD, LONGEST_SUBWORD).within(self.subwords)
        subword_ids = subword_ids.filter(unknown[subword_ids.owners])
        word_rows = Ragged(word_ids, words.offsets).found()
        subword_rows = Ragged(subword_ids.values + len(self.words), subword_ids.offsets)
        # Only the rows that are used are widened from half precision.
        used, bags = Ragged.beside([word_rows, subword_rows]).renumbered(len(self.table))
        sums = bags.counts(len(used)) @ self.table[used].astype(np.float32)
        return sums / np.maximum(bags.lengths, 1).astype(np.float32)[:, None]

    def save(self) -> State:
        arrays = {"words": self.words.keys, "subwords": self.subwords.keys, "table": self.table}
        return State({}, arrays)

    @classmethod
    def load(cls, state: State) -> Self:
        arrays = state.arrays
        return cls(Index(arrays["words"]), Index(arrays["subwords"]), arrays["table"])
