"""What each character is, and what it is read as, in tables that compiled loops can use.

A character is looked up in Unicode's data the first time that it is met.
"""

import unicodedata

import numpy as np
import regex

from snasa_core.text.ragged import kernel

# In this order: from DIGIT on, a character is part of a word.
NEW, SPACE, UNSEEN, JOINER, SIGN, PICTURE, FLAG, DIGIT, MARK, VIRAMA, LETTER, LOWER, UPPER = range(
    13
)
SORT, SMALL, READ_AS = 0, 1, 2  # columns of the table; READ_AS has LONGEST_READING of them
LONGEST_READING = 3

_SORTS = {
    JOINER: r"\u200d",
    UNSEEN: r"(?!\u200b)[\p{Cf}\p{Variation_Selector}\p{Emoji_Modifier}\u20e3]",
    PICTURE: r"\p{Extended_Pictographic}",
    FLAG: r"\p{Regional_Indicator}",
    SPACE: r"[\s\p{C}]",
    DIGIT: r"\p{N}",
    VIRAMA: r"\p{ccc=Virama}",
    MARK: r"\p{M}",
    LOWER: r"\p{Ll}",
    UPPER: r"\p{Lu}",
    LETTER: r"\p{L}",
    SIGN: r".",
}
_match_sort = regex.compile("|".join(f"({pattern})" for pattern in _SORTS.values())).match
_PLAIN = str.maketrans("‘’`´“”–—", "''''\"\"--")
_TABLE = np.zeros((0x110000, READ_AS + LONGEST_READING), np.int32)


def table_for(data: np.ndarray) -> np.ndarray:
    """The table, with a row for every character of these UTF-8 bytes."""
    for code in _new_characters(data, _TABLE).tolist():
        _learn(chr(code))
    return _TABLE


def _learn(character: str) -> None:
    sort = list(_SORTS)[_match_sort(character).lastindex - 1]
    reading = unicodedata.normalize("NFKC", character.translate(_PLAIN))
    if sort == PICTURE or len(reading) > LONGEST_READING:  # NFKC would spell some emoji out
        reading = character
    for other in set(reading) - {character}:
        _learn(other)
    row = _TABLE[ord(character)]
    row[SMALL] = ord(character.lower()[0])
    row[READ_AS : READ_AS + len(reading)] = [ord(one) for one in reading]
    row[SORT] = sort  # last: another thread may be reading


@kernel
def decode(data: np.ndarray, at: int) -> tuple[int, int]:
    """The code point that starts at a byte, and where the next one starts."""
    code, size = np.int64(data[at]).item(), 1
    if code >= 0x80:
        size = 2 + (code >= 0xE0) + (code >= 0xF0)
        code &= 0x7F >> size
        for i in range(1, size):
            code = code << 6 | data[at + i] & 0x3F
    return code, at + size


@kernel
def encode(code: int, data: np.ndarray, at: int) -> int:
    """Write a code point at a byte, and give where the next one goes."""
    if code < 0x80:
        data[at] = code
        return at + 1
    size = 2 + (code >= 0x800) + (code >= 0x10000)
    data[at] = (0xFF00 >> size | code >> 6 * (size - 1)) & 0xFF
    for i in range(1, size):
        data[at + i] = 0x80 | code >> 6 * (size - 1 - i) & 0x3F
    return at + size


@kernel
def _new_characters(data: np.ndarray, table: np.ndarray) -> np.ndarray:
    new, at = {ord(" ")}, 0
    new.clear()
    while at < len(data):
        code, at = decode(data, at)
        if table[code, SORT] == NEW:
            new.add(code)
    return np.array(list(new))
