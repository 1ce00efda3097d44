"""Find the words of scripts that are written without spaces.

A run of letters is cut from the left, each time at the end of the longest known word. What is in no
known word is cut into syllables, whose pairs then stand in for its words.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.characters import MARK, TYPE, VIRAMA, decode, table_for
from snasa_core.text.index import SEED, Index, extend, position
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import kernel

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LONGEST_ENTRY = 60  # bytes
# No syllable ends with these: Thai and Lao vowels that are written before their consonant or need
# one after them, and the Khmer and Burmese signs that stack the next consonant.
_OPENING = np.array([ord(one) for one in "เแโใไເແໂໃໄ\u0e31\u0eb1\u17d2\u1039"])
# None starts with these Thai and Lao vowels, although they are letters.
_TRAILING = np.array([ord(one) for one in "ะาๅະາ"])
# A consonant with one of these Thai, Lao and Burmese signs closes the syllable before it.
_CLOSING = np.array([ord(one) for one in "\u0e4c\u0ecc\u103a"])


def is_unspaced(words: pa.Array) -> pa.Array:
    # The scripts' classes are slow to compile, and most batches have none of their bytes.
    data = Pieces.whole(words).data
    if not _may_be_unspaced(data):
        return pa.repeat(False, len(words))
    return pc.match_substring_regex(words, f"[{UNSPACED}]")


def cut(runs: pa.Array, known: Index) -> pa.Array:
    """The runs, with a space before each of their words."""
    whole = Pieces.whole(runs)
    data, edges = _spaced(whole.data, whole.starts, whole.ends, known.slots, table_for(whole.data))
    return pa.StringArray.from_buffers(len(runs), pa.py_buffer(edges), pa.py_buffer(data))


def joined(texts: pa.Array) -> pa.Array:
    """Cleaned texts without spaces inside these scripts, much as they were written."""
    return pc.replace_substring_regex(texts, f"([{UNSPACED}]) ", r"\1")


@kernel
def _may_be_unspaced(data: np.ndarray) -> bool:
    """Whether there is a character from Thai to Khmer, or a Chinese or Japanese one."""
    at = 0
    while at < len(data):
        code, at = decode(data, at)
        if 0xE00 <= code < 0x1800 or 0x2E80 <= code < 0xAC00 or code >= 0x20000:
            return True
    return False


@kernel
def _spaced(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, slots: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The runs with a space before each of their words, and where each run now starts."""
    out, edges = np.empty(2 * len(data), np.uint8), np.zeros(len(starts) + 1, np.int32)
    may_cut = np.zeros(len(data) + 1, np.bool_)
    size = 0
    for run in range(len(starts)):
        at = starts[run]
        _mark_syllables(data, at, ends[run], table, may_cut)
        while at < ends[run]:
            end = at + 1
            while not may_cut[end]:
                end += 1
            key = SEED
            for byte in range(at, min(at + LONGEST_ENTRY, ends[run])):
                key = extend(key, data, byte, byte + 1)
                if may_cut[byte + 1] and position(slots, key) >= 0:
                    end = byte + 1
            out[size] = ord(" ")
            size += 1
            for byte in range(at, end):
                out[size] = data[byte]
                size += 1
            at = end
        edges[run + 1] = size
    return out[:size], edges


@kernel
def _mark_syllables(
    data: np.ndarray, at: int, end: int, table: np.ndarray, may_cut: np.ndarray
) -> None:
    """Mark the bytes of a run at which a word may end. A word in Latin letters is kept whole."""
    before, letter = 0, at
    while at < end:
        code, after = decode(data, at)
        attached = table[code, TYPE] == MARK or table[code, TYPE] == VIRAMA
        if not attached:
            letter = at
        if 0xE00 <= code < 0x1800:
            attached = attached or code in _TRAILING or before in _OPENING
            if code in _CLOSING:
                may_cut[letter] = False
        may_cut[at] = not attached and max(code, before) >= 0x800
        at, before = after, code
    may_cut[end] = True
