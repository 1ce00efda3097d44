"""Word vectors as a table, and as a model holds them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.models.state import State
from snasa_core.text.index import Index
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import Ragged

SUBWORDS = (3, 6)  # the lengths of fastText's character n-grams


def vector_table(words: list[str], vectors: np.ndarray, subword: bool = False) -> pa.Table:
    """In a subword, a space marks the start or the end of its word."""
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
    table: np.ndarray  # the words' rows, then the subwords'

    @classmethod
    def of(cls, rows: pa.Table) -> Self:
        """Scaled to a spread of 1, so that a learning rate suits vectors from anywhere."""
        keys = Pieces.whole(rows["word"].combine_chunks()).keys()
        table = pc.list_flatten(rows["vector"]).to_numpy().reshape(len(rows), -1)
        count = len(rows) - pc.sum(rows["subword"]).as_py()
        table = table - table[:count].mean(axis=0)
        table /= table[:count].std() + 1e-12
        return cls(Index(keys[:count]), Index(keys[count:]), table.astype(np.float16))

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def __call__(self, words: Pieces) -> np.ndarray:
        """(word, width). An unknown word gets the mean of its known subwords, or else zeros."""
        own = self.words.find(words.keys())
        parts = words.ngrams(*SUBWORDS).within(self.subwords)
        parts = parts.filter(own[parts.owners] < 0)
        whole = Ragged(own, words.offsets).found()
        bags = Ragged.beside([whole, Ragged(parts.values + len(self.words), parts.offsets)])
        used, bags = bags.renumbered(len(self.table))
        sums = bags.counts(len(used)) @ self.table[used].astype(np.float32)
        return sums / np.maximum(bags.lengths, 1).astype(np.float32)[:, None]

    def save(self) -> State:
        arrays = {"words": self.words.keys, "subwords": self.subwords.keys, "table": self.table}
        return State({}, arrays)

    @classmethod
    def load(cls, state: State) -> Self:
        arrays = state.arrays
        return cls(Index(arrays["words"]), Index(arrays["subwords"]), arrays["table"])
