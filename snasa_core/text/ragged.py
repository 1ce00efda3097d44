"""Lists of integers in two flat arrays, such as the words of each text, with compiled loops.

`kernel` is the decorator of every compiled loop in the library. Those loops avoid branches where
they can, by adding a comparison's result, because a branch that is hard to predict is slow.
"""

import logging
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self, cast

import numba
import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MANY_COLUMNS = 16
log = logging.getLogger(__name__)


def kernel[F: Callable[..., Any]](function: F, *, fastmath: bool = False) -> F:
    """Compile a function at its first call, and keep the result on disk if that is possible."""
    # A call between loops counts references to its arrays, which costs a quarter of the tokenizer.
    jit = partial(numba.njit, nogil=True, forceinline=True, fastmath=fastmath)
    try:
        return cast(F, jit(function, cache=True))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written to.
        _warn_of_no_cache()
        return cast(F, jit(function))


@cache
def _warn_of_no_cache() -> None:
    log.warning(
        "snasa has nowhere to keep its compiled code, so every start is slow. "
        "Set NUMBA_CACHE_DIR to a folder that it may write to."
    )


@dataclass(frozen=True)
class Ragged:
    """List `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    def __post_init__(self) -> None:
        # With one type for each array, every loop is compiled only once.
        object.__setattr__(self, "values", _for_kernel(self.values, np.int32))
        object.__setattr__(self, "offsets", _for_kernel(self.offsets, np.int64))

    @classmethod
    def beside(cls, parts: Sequence["Ragged"]) -> Self:
        """Each list holds those of all the parts, one after another."""
        offsets = np.sum([part.offsets for part in parts], axis=0)
        values = np.empty(offsets[-1], np.int32)
        filled = offsets[:-1].copy()  # where each list's next value goes
        for part in parts:
            _append(values, filled, part.values, part.offsets)
        return cls(values, offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> np.ndarray:
        """For each value, the list that it is in."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def take(self, rows: np.ndarray) -> "Ragged":
        return Ragged(rows, np.arange(len(rows) + 1)).expand(self)

    def filter(self, keep: np.ndarray) -> "Ragged":
        """Keep the values that the mask marks."""
        return Ragged(*_filter(self.values, self.offsets, _for_kernel(keep, np.bool_)))

    def found(self) -> "Ragged":
        """The lists without the -1 that stands for a failed lookup."""
        return self.filter(self.values >= 0)

    def expand(self, table: "Ragged") -> "Ragged":
        """Replace every value `v` by the values of `table`'s list `v`."""
        return Ragged(*_expand(self.values, self.offsets, table.values, table.offsets))

    def once(self, width: int) -> "Ragged":
        """The lists with each value only once, and without -1. Values are below `width`."""
        return self.filter(_firsts(self.values, self.offsets, width))

    def renumbered(self, width: int) -> tuple[np.ndarray, "Ragged"]:
        """The values that occur, and the lists as positions among those."""
        used, values = _renumber(self.values, width)
        return used, Ragged(values, self.offsets)

    def sums(self, table: np.ndarray) -> np.ndarray:
        """For each list, the sum of the table's rows at its values."""
        return _sums(self.values, self.offsets, *_flat(table))

    def spread(self, rows: np.ndarray, width: int) -> np.ndarray:
        """The transpose of `sums`: for each value, the sum of the rows of the lists with it."""
        return _spread(self.values, self.offsets, *_flat(rows), width)

    def counts(self, width: int) -> "csr_array":
        """A sparse (list, value) matrix with an entry of 1 for each occurrence."""
        from scipy.sparse import csr_array

        ones = np.ones(len(self.values), np.float32)
        return csr_array((ones, self.values.copy(), self.offsets.copy()), (len(self), width))


def _for_kernel(array: np.ndarray, dtype: type) -> np.ndarray:
    """Numba would compile a loop again for an array that is strided or read-only."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def _flat(table: np.ndarray) -> tuple[np.ndarray, Sized]:
    """The table in one dimension, and its width as the length of a tuple or of an array.

    Numba knows a tuple's length when it compiles, so it unrolls the loop, which is twice as fast
    for a few columns. For many, a loop of unknown length is faster, because it is vectorized.
    """
    width = table.shape[1]
    columns = (0,) * width if width < _MANY_COLUMNS else np.empty(width)
    return _for_kernel(table, np.float32).ravel(), columns


@kernel
def _append(into: np.ndarray, filled: np.ndarray, values: np.ndarray, offsets: np.ndarray) -> None:
    for row in range(len(filled)):
        end = filled[row]
        for i in range(offsets[row], offsets[row + 1]):
            into[end] = values[i]
            end += 1
        filled[row] = end


@kernel
def _filter(
    values: np.ndarray, offsets: np.ndarray, keep: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    kept, ends, end = np.empty_like(values), np.zeros_like(offsets), 0
    for row in range(len(offsets) - 1):
        for i in range(offsets[row], offsets[row + 1]):
            kept[end] = values[i]
            end += keep[i]
        ends[row + 1] = end
    return kept[:end], ends


@kernel
def _expand(
    values: np.ndarray, offsets: np.ndarray, table: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    size = 0
    for value in values:
        size += starts[value + 1] - starts[value]
    expanded, ends, end = np.empty(size, np.int32), np.zeros_like(offsets), 0
    for row in range(len(offsets) - 1):
        for value in values[offsets[row] : offsets[row + 1]]:
            for i in range(starts[value], starts[value + 1]):
                expanded[end] = table[i]
                end += 1
        ends[row + 1] = end
    return expanded, ends


@kernel
def _firsts(values: np.ndarray, offsets: np.ndarray, width: int) -> np.ndarray:
    last_in, first = np.zeros(width + 1, np.int32), np.empty(len(values), np.bool_)
    for row in range(len(offsets) - 1):
        for i in range(offsets[row], offsets[row + 1]):
            first[i] = (last_in[values[i] + 1] <= row) & (values[i] >= 0)
            last_in[values[i] + 1] = row + 1
    return first


@kernel
def _renumber(values: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    number, used, count = np.zeros(width, np.int32), np.empty(len(values), np.int64), 0
    renumbered = np.empty_like(values)
    for i, value in enumerate(values):
        if not number[value]:
            used[count] = value
            count += 1
            number[value] = count
        renumbered[i] = number[value] - 1
    return used[:count], renumbered


@kernel
def _sums(values: np.ndarray, offsets: np.ndarray, table: np.ndarray, columns: Sized) -> np.ndarray:
    sums = np.zeros((len(offsets) - 1, len(columns)), np.float32)
    for row in range(len(sums)):
        for i in range(offsets[row], offsets[row + 1]):
            # Numba tests every signed index for being negative, which unsigned ones are spared.
            at = values[np.uint64(i)] * len(columns)
            for column in range(len(columns)):
                sums[row, column] += table[np.uint64(at + column)]
    return sums


@kernel
def _spread(
    values: np.ndarray, offsets: np.ndarray, rows: np.ndarray, columns: Sized, width: int
) -> np.ndarray:
    table = np.zeros(width * len(columns), np.float32)
    for row in range(len(offsets) - 1):
        for i in range(offsets[row], offsets[row + 1]):
            at = values[np.uint64(i)] * len(columns)
            for column in range(len(columns)):
                table[np.uint64(at + column)] += rows[np.uint64(row * len(columns) + column)]
    return table.reshape(width, len(columns))
