"""Parts of words (n-grams, morphs, the words themselves) as spans of one UTF-8 buffer."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from snasa_core.text.index import SEED, Index, extend
from snasa_core.text.ragged import Ragged, kernel


@dataclass(frozen=True)
class Pieces:
    """Piece `p` is `data[starts[p]:ends[p]]`. Word `w` has pieces `offsets[w]:offsets[w + 1]`."""

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    offsets: np.ndarray

    @classmethod
    def whole(cls, words: pa.Array) -> Self:
        """Each word is its own one piece."""
        words = words.cast(pa.string())  # This type has 32-bit offsets.
        _, bounds, data = words.buffers()
        edges = np.frombuffer(bounds, np.int32, len(words) + 1, 4 * words.offset)
        content = np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]]
        edges = edges - edges[0]
        return cls(content.copy(), edges[:-1], edges[1:], np.arange(len(words) + 1))

    def ngrams(self, shortest: int, longest: int) -> "Pieces":
        """The character n-grams of each piece, with a space added at both of its ends.

        A piece that is too short even so is its own n-gram.
        """
        data, starts, ends, offsets = _ngrams(self.data, self.starts, self.ends, shortest, longest)
        return Pieces(data, starts, ends, offsets[self.offsets])

    def keys(self) -> np.ndarray:
        return _keys(self.data, self.starts, self.ends)

    def within(self, index: Index) -> Ragged:
        """For each word, the positions of those of its pieces that the index has."""
        return Ragged(index.find(self.keys()), self.offsets).found()

    def strings(self, which: np.ndarray | slice = slice(None)) -> list[str]:
        data = self.data.tobytes()
        spans = zip(self.starts[which].tolist(), self.ends[which].tolist(), strict=True)
        return [data[start:end].decode() for start, end in spans]

    def lists(self) -> list[list[str]]:
        return pa.LargeListArray.from_arrays(self.offsets, self.strings()).to_pylist()


def strings_from(data: np.ndarray, edges: np.ndarray) -> pa.Array:
    """String `i` has the UTF-8 bytes `data[edges[i]:edges[i + 1]]`. Nothing is copied."""
    return pa.StringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(data))


@kernel
def _keys(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    keys = np.empty(len(starts), np.uint64)
    key, start, end = SEED, -1, -1
    for i in range(len(keys)):
        # An n-gram is mostly the one before it and a further character, so its key goes on.
        if starts[i] != start or ends[i] < end:
            key, start, end = SEED, starts[i], starts[i]
        key = extend(key, data, end, ends[i])
        keys[i], end = key, ends[i]
    return keys


@kernel
def _ngrams(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, shortest: int, longest: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size = (ends - starts).sum() + 2 * len(starts)
    padded, edges = np.full(size, ord(" "), np.uint8), np.empty(size + 1, np.int32)
    firsts = np.empty(size * (longest - shortest + 1), np.int32)
    lasts, offsets = np.empty_like(firsts), np.zeros(len(starts) + 1, np.int64)
    at = count = 0
    for piece in range(len(starts)):
        edges[0], length = at, 1  # where each character of the padded piece starts
        for byte in data[starts[piece] : ends[piece]]:
            at += 1
            padded[at], edges[length] = byte, at
            # In UTF-8, every byte but those like 10xxxxxx starts a character.
            length += byte & 0xC0 != 0x80
        edges[length], edges[length + 1] = at + 1, at + 2
        at, length = at + 2, length + 1
        least = min(shortest, length)
        for i in range(length - least + 1):
            for j in range(i + least, min(i + longest, length) + 1):
                firsts[np.uint64(count)] = edges[np.uint64(i)]
                lasts[np.uint64(count)] = edges[np.uint64(j)]
                count += 1
        offsets[piece + 1] = count
    return padded, firsts[:count], lasts[:count], offsets
