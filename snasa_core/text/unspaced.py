"""Find the words of scripts that are written without spaces.

A run of letters is cut from the left, each time at the end of the longest known word. What is in no
known word is cut into syllables, whose pairs then stand in for its words.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.characters import MARK, TYPE, VIRAMA, decode, table_for
from snasa_core.text.index import SEED, Index, extend, position
from snasa_core.text.pieces import Pieces, strings_from
from snasa_core.text.ragged import kernel

# The first and the last code point of each block.
_BLOCKS = (
    (0x0E00, 0x0EFF),  # Thai and Lao
    (0x1000, 0x109F),  # Burmese
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x3007),  # Chinese characters that stand among the punctuation
    (0x3040, 0x30FF),  # hiragana and katakana
    (0x3400, 0x9FFF),  # Chinese characters
    (0x20000, 0x3FFFF),  # rare ones
)
UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in _BLOCKS)  # for a pattern's [ ]
# No syllable ends with these: Thai and Lao vowels that are written before their consonant or need
# one after them, and the Khmer and Burmese signs that stack the next consonant.
_OPENING = tuple(map(ord, "เแโใไເແໂໃໄ\u0e31\u0eb1\u17d2\u1039"))
# None starts with these Thai and Lao vowels, although they are letters.
_TRAILING = tuple(map(ord, "ะาๅະາ"))
# A consonant with one of these Thai, Lao and Burmese signs closes the syllable before it.
_CLOSING = tuple(map(ord, "\u0e4c\u0ecc\u103a"))


def are_runs(words: pa.Array) -> np.ndarray:
    """A mask of the words that have a character of these scripts."""
    whole = Pieces.whole(words)
    return _are_runs(whole.data, whole.starts, whole.ends)


@dataclass(frozen=True)
class Dictionary:
    entries: Index  # the words, and then their beginnings, so that a search knows when to stop
    words: int

    @classmethod
    def of(cls, words: list[str]) -> Self:
        beginnings = (word[:end] for word in words for end in range(1, len(word)))
        entries = list(dict.fromkeys([*words, *beginnings]))
        return cls(Index(Pieces.whole(pa.array(entries, pa.string())).keys()), len(set(words)))

    def cut(self, runs: pa.Array) -> pa.Array:
        """The runs, with a space before each of their words."""
        whole = Pieces.whole(runs)
        known = self.entries.slots, self.words
        data, edges = _spaced(whole.data, whole.starts, whole.ends, *known, table_for(whole.data))
        return strings_from(data, edges)


def joined(texts: pa.Array) -> pa.Array:
    """Cleaned texts without spaces inside these scripts, much as they were written."""
    return pc.replace_substring_regex(texts, f"([{UNSPACED}]) ", r"\1")


@kernel
def _are_runs(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    found = np.zeros(len(starts), np.bool_)
    for word in range(len(starts)):
        at = starts[word]
        while at < ends[word] and not found[word]:
            code, at = decode(data, at)
            if code >= _BLOCKS[0][0]:
                for first, last in _BLOCKS:
                    found[word] |= first <= code <= last
    return found


@kernel
def _spaced(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    slots: np.ndarray,
    words: int,
    table: np.ndarray,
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
            for byte in range(at, ends[run]):
                key = extend(key, data, byte, byte + 1)
                if may_cut[byte + 1]:
                    entry = position(slots, key)
                    if entry < 0:
                        break
                    if entry < words:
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
