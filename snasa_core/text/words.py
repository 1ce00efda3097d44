"""A batch of texts as indices into its distinct words, so that work is done once per word."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array


@dataclass(frozen=True)
class Ragged:
    """Lists of integers: list `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: np.ndarray) -> Self:
        return cls(values, np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """For each value, the list that it is in."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def take(self, rows: np.ndarray) -> "Ragged":
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        shift = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return Ragged.from_lengths(self.values[shift + np.arange(len(shift))], lengths)

    def filter(self, keep: np.ndarray) -> "Ragged":
        """Keep the values that the mask marks."""
        return Ragged(self.values[keep], np.concatenate([[0], np.cumsum(keep)])[self.offsets])

    def expand(self, table: "Ragged") -> "Ragged":
        """Replace every value `v` by the values of `table`'s list `v`."""
        expanded = table.take(self.values)
        return Ragged(expanded.values, expanded.offsets[self.offsets])

    def counts(self, width: int) -> csr_array:
        """How often each value occurs in each list."""
        ones = np.ones(len(self.values), np.float32)
        matrix = csr_array((ones, self.values.copy(), self.offsets.copy()), (len(self), width))
        matrix.sum_duplicates()
        return matrix


@dataclass(frozen=True)
class Words:
    """`texts` holds, for each text, indices into `distinct`."""

    distinct: list[str]
    texts: Ragged

    @classmethod
    def split(cls, texts: pa.Array | pa.ChunkedArray) -> Self:
        return cls.from_lists(pc.utf8_split_whitespace(texts))

    @classmethod
    def from_lists(cls, lists: pa.Array | pa.ChunkedArray) -> Self:
        """Null lists count as empty; empty strings are left out."""
        if isinstance(lists, pa.ChunkedArray):
            lists = lists.combine_chunks()
        flat = pc.list_flatten(lists)
        filled = pc.not_equal(flat, "")
        owners = pc.list_parent_indices(lists).filter(filled).to_numpy()
        encoded = pc.dictionary_encode(flat.filter(filled))
        lengths = np.bincount(owners, minlength=len(lists))
        return cls(
            encoded.dictionary.to_pylist(), Ragged.from_lengths(encoded.indices.to_numpy(), lengths)
        )

    def __len__(self) -> int:
        return len(self.texts)

    def counted(self) -> dict[str, int]:
        """How often each word occurs."""
        counts = np.bincount(self.texts.values, minlength=len(self.distinct)).tolist()
        return {word: count for word, count in zip(self.distinct, counts, strict=True) if count}

    def take(self, rows: np.ndarray) -> "Words":
        texts = self.texts.take(rows)
        used, values = np.unique(texts.values, return_inverse=True)
        return Words([self.distinct[i] for i in used], Ragged(values, texts.offsets))

    def map(self, rewrite: Callable[[str], str]) -> "Words":
        """Replace every word by none, one or several others, with spaces between them."""
        table = Words.split(pa.array(list(map(rewrite, self.distinct)), pa.string()))
        return Words(table.distinct, self.texts.expand(table.texts))

    def lists(self) -> pa.Array:
        words = pa.array(self.distinct, pa.string()).take(self.texts.values)
        return pa.ListArray.from_arrays(self.texts.offsets.astype(np.int32), words)

    def join(self) -> pa.Array:
        return pc.binary_join(self.lists(), " ")
