"""Split texts at whitespace and number the distinct words, in one compiled pass.

Arrow's own functions take three times as long, since they first copy every occurrence of a word.
"""

import numpy as np
import pyarrow as pa

from snasa_core.text.index import SEED, extend, home
from snasa_core.text.pieces import Pieces, strings_from
from snasa_core.text.ragged import Ragged, kernel


def split(texts: pa.Array) -> tuple[pa.Array, Ragged]:
    """The distinct words in the order that they first occur, and each text's as positions there."""
    whole = Pieces.whole(texts)
    most_words = int(np.count_nonzero(whole.data <= ord(" "))) + len(texts)
    # There must be more slots than words, or the search for an empty one would never end.
    slots = np.zeros(2 ** (5 * most_words // 4).bit_length(), np.int32)
    data, edges, words, offsets = _split(whole.data, whole.starts, whole.ends, slots)
    return strings_from(data, edges), Ragged(words, offsets)


@kernel
def _split(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Distinct word `w` is `table[edges[w]:edges[w + 1]]`. Its slot in the hash table has w + 1."""
    table, edges = np.empty_like(data), np.empty(len(slots), np.int32)
    words, offsets = np.empty(len(slots), np.int32), np.zeros(len(starts) + 1, np.int64)
    edges[0] = distinct = count = 0
    for text in range(len(starts)):
        at, end = np.int64(starts[text]).item(), np.int64(ends[text]).item()
        while at < end:
            start, key = at, SEED
            while at < end and not _is_space(data[np.uint64(at)]):
                key = extend(key, data, at, at + 1)
                at += 1
            if at > start:
                slot = home(slots, key)
                while slots[slot] and not _is_word(slots[slot] - 1, table, edges, data, start, at):
                    slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
                if not slots[slot]:
                    for i in range(at - start):
                        table[np.uint64(edges[distinct] + i)] = data[np.uint64(start + i)]
                    edges[distinct + 1] = edges[distinct] + at - start
                    distinct += 1
                    slots[slot] = distinct
                words[count] = slots[slot] - 1
                count += 1
            at += 1
        offsets[text + 1] = count
    return table[: edges[distinct]].copy(), edges[: distinct + 1].copy(), words[:count], offsets


@kernel
def _is_space(byte: int) -> bool:
    return byte <= ord(" ") and (byte == ord(" ") or ord("\t") <= byte <= ord("\r"))


@kernel
def _is_word(
    word: int, table: np.ndarray, edges: np.ndarray, data: np.ndarray, start: int, end: int
) -> bool:
    first = edges[word]
    is_same = edges[word + 1] - first == end - start
    for i in range(end - start if is_same else 0):
        is_same &= table[np.uint64(first + i)] == data[np.uint64(start + i)]
    return is_same
