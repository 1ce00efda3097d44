"""64-bit hashes of strings, called keys, and a hash table that finds them in compiled loops.

Models store these keys, so the way that they are computed must never change.
"""

import numpy as np

from snasa_core.text.ragged import kernel

SEED = np.uint64(0xCBF29CE484222325)  # the key of the empty string
_PRIME = np.uint64(0x100000001B3)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # the multiplier of Fibonacci hashing
_HALF = np.uint64(32)  # bits
_LOW = np.uint64(2**32 - 1)


class Index:
    """A hash table from keys to their positions, with open addressing.

    A slot holds a key's low 32 bits and its position plus 1, so a lookup reads only the slots.
    An empty slot is 0.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = np.array(keys, np.uint64)
        self.slots = _fill(self.keys, 2 ** (3 * len(keys) + 1).bit_length())

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each key's position in `self.keys`, or -1."""
        return _find_all(self.slots, keys)


@kernel
def extend(key: np.uint64, data: np.ndarray, start: int, end: int) -> np.uint64:
    """FNV-1a: from the key of a string, that of the string with these bytes added."""
    for i in range(start, end):
        key = (key ^ np.uint64(data[np.uint64(i)])) * _PRIME
    return key


@kernel
def pair_keys(
    keys: np.ndarray, words: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Keys for each text's bigrams, with its two ends counted as words, and their offsets."""
    pairs = np.empty(len(words) + len(offsets) - 1, np.uint64)
    for text in range(len(offsets) - 1):
        before = SEED
        for at in range(offsets[text], offsets[text + 1] + 1):
            key = keys[words[at]] if at < offsets[text + 1] else SEED
            pairs[at + text], before = ((before ^ (before >> _HALF)) * _SPREAD) ^ key, key
    return pairs, offsets + np.arange(len(offsets))


@kernel
def position(slots: np.ndarray, key: np.uint64) -> int:
    """The key's position in the index that has these slots, or -1."""
    slot = slots[_place(slots, key)]
    return np.int64(slot & _LOW) - 1  # type: ignore[return-value]


@kernel
def home(slots: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot in which to look for a key first. The number of slots is a power of two."""
    return ((key * _SPREAD) >> _HALF) & np.uint64(len(slots) - 1)


@kernel
def _place(slots: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds the key, or the empty one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    at = home(slots, key)
    while slots[at] and slots[at] >> _HALF != key & _LOW:
        at = (at + np.uint64(1)) & mask
    return at


@kernel
def _fill(keys: np.ndarray, size: int) -> np.ndarray:
    slots = np.zeros(size, np.uint64)
    for i, key in enumerate(keys):
        slots[_place(slots, key)] = key << _HALF | np.uint64(i + 1)
    return slots


@kernel
def _find_all(slots: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Most keys are settled by their first slot, so a pass without branches takes those."""
    found = np.empty(len(keys), np.int32)
    unsettled, count = np.empty(len(keys) + 1, np.uint32), np.uint64(0)
    for i, key in enumerate(keys):
        slot = slots[home(slots, key)]
        found[i] = np.int64(slot & _LOW) - 1
        unsettled[count] = i
        count += np.uint64((slot != 0) & (slot >> _HALF != key & _LOW))
    for i in unsettled[:count]:
        found[i] = position(slots, keys[i])
    return found
