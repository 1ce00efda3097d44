"""The ready model's cleaner, which also finds the words of scripts that have no spaces."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.characters import MARK, TYPE, VIRAMA, decode, table_for
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.index import SEED, Index, extend, position
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import kernel
from snasa_core.text.repair import each, may_hold, where
from snasa_core.text.spelling import Spelling
from snasa_core.text.words import Words

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LONGEST_ENTRY = 60  # bytes
# What is in no list is cut into pieces of about a word's length, so that distances mean the same.
UNKNOWN_SYLLABLES = 2
# Writers of the Arabic script use vowel marks, the tatweel and the forms of alef as they please.
_ARABIC = str.maketrans("أإآٱىة", "اااايه", "ـ" + "".join(map(chr, range(0x64B, 0x653))))
# Thai and Lao vowels that are letters, and are written before or after their consonant.
_LEADING = np.array([ord(vowel) for vowel in "เแโใไເແໂໃໄ"])
_TRAILING = np.array([ord(vowel) for vowel in "ะาๅະາ"])


@dataclass(frozen=True)
class UnsplitCleaner(Cleaner):
    """For the lists' own entries."""

    def __call__(self, texts: pa.Array) -> Words:
        words = super().__call__(texts)
        if not may_hold(words.table, rb"[\xd8\xd9]"):
            return words
        plain = where(words.table, r"[\x{600}-\x{6ff}]", each(lambda word: word.translate(_ARABIC)))
        return words if plain is words.table else words.replace(plain)


@dataclass(frozen=True)
class ReadyCleaner(UnsplitCleaner):
    """A run of letters is cut from the left, each time at the end of the longest known word."""

    known: Index = field(kw_only=True)

    @classmethod
    def knowing(cls, entries: pa.Array) -> Self:
        unspaced = entries.filter(pc.match_substring_regex(entries, f"[{UNSPACED}]"))
        return cls(Spelling(), known=Index(Words.split(unspaced).pieces.keys()))

    def __call__(self, texts: pa.Array) -> Words:
        words = super().__call__(texts)
        if not may_hold(words.table, rb"[\xe0-\xe9]"):
            return words
        split = where(words.table, f"[{UNSPACED}]", self._split)
        return words if split is words.table else words.replace(split)

    def _split(self, runs: pa.Array) -> pa.Array:
        whole = Pieces.whole(runs)
        characters = table_for(whole.data)
        data, edges = _spaced(whole.data, whole.starts, whole.ends, self.known.slots, characters)
        return pa.StringArray.from_buffers(len(runs), pa.py_buffer(edges), pa.py_buffer(data))


@kernel
def _spaced(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, slots: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The runs with a space before each of their words, and where each run now starts."""
    out, edges = np.empty(2 * len(data), np.uint8), np.zeros(len(starts) + 1, np.int32)
    may_cut = _syllable_starts(data, table)
    may_cut[ends] = True
    size = 0
    for run in range(len(starts)):
        at, unknown = starts[run], 0
        while at < ends[run]:
            end, key = at, SEED
            for byte in range(at, min(at + LONGEST_ENTRY, ends[run])):
                key = extend(key, data, byte, byte + 1)
                if may_cut[byte + 1] and position(slots, key) >= 0:
                    end = byte + 1
            if end > at or data[at] < 0x80:
                unknown = 0
            if unknown % UNKNOWN_SYLLABLES == 0:
                out[size] = ord(" ")
                size += 1
            if end == at:
                unknown = unknown + 1 if data[at] >= 0x80 else 0
                end += 1
                while not may_cut[end]:
                    end += 1
            out[size : size + end - at] = data[at:end]
            size += end - at
            at = end
        edges[run + 1] = size
    return out[:size], edges


@kernel
def _syllable_starts(data: np.ndarray, table: np.ndarray) -> np.ndarray:
    """For each byte, whether a word may start there. A word in Latin letters is kept whole."""
    found, at, before = np.zeros(len(data) + 1, np.bool_), 0, 0
    while at < len(data):
        code, after = decode(data, at)
        attached = table[code, TYPE] == MARK or table[code, TYPE] == VIRAMA
        if 0xE00 <= code <= 0xEFF:
            attached = attached or code in _TRAILING or before in _LEADING
        found[at] = not attached and max(code, before) >= 0x800
        at, before = after, code
    return found
