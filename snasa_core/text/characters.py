"""Each character's type, lower case and plain form, in a table that compiled loops can use.

A character is looked up in Unicode's data the first time that it is met. The module also has the
compiled loops' UTF-8 decoder and encoder.
"""

import unicodedata

import numpy as np
import regex

from snasa_core.text.ragged import kernel

# These are the types of characters. Their order matters: from DIGIT on, they are parts of words.
NEW = 0  # not yet looked up
SPACE = 1
INVISIBLE = 2
JOINER = 3  # joins emoji into one
SIGN = 4  # punctuation and symbols
PICTURE = 5
FLAG = 6  # half of a country's flag
DIGIT = 7
MARK = 8  # an accent or a vowel sign
VIRAMA = 9
LETTER = 10  # one that has no case
LOWER = 11
UPPER = 12

# These are the columns of the table, which has a row for each code point.
TYPE = 0
LOWER_CASE = 1
READ_AS = 2  # the first of LONGEST_READING columns, padded with zeros
LONGEST_READING = 3

# The first pattern that matches a character gives its type.
_PATTERNS = {
    JOINER: r"\u200d",
    INVISIBLE: r"(?!\u200b)[\p{Cf}\p{Variation_Selector}\p{Emoji_Modifier}\u20e3]",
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
_match_type = regex.compile("|".join(f"({pattern})" for pattern in _PATTERNS.values())).match
_PLAIN = str.maketrans("‘’`´“”–—", "''''\"\"--")
_TABLE = np.zeros((0x110000, READ_AS + LONGEST_READING), np.int32)


def table_for(data: np.ndarray) -> np.ndarray:
    """The table, with a row for every character of these UTF-8 bytes."""
    for code in _new_characters(data, _TABLE).tolist():
        _learn(chr(code))
    return _TABLE


def _learn(character: str) -> None:
    char_type = list(_PATTERNS)[_match_type(character).lastindex - 1]
    reading = unicodedata.normalize("NFKC", character.translate(_PLAIN))
    # NFKC would spell some emoji out.
    if char_type == PICTURE or len(reading) > LONGEST_READING:
        reading = character
    for other in set(reading) - {character}:
        _learn(other)
    row = _TABLE[ord(character)]
    row[LOWER_CASE] = ord(character.lower()[0])
    row[READ_AS : READ_AS + len(reading)] = [ord(one) for one in reading]
    # The type is written last, because another thread takes it as a sign that the row is ready.
    row[TYPE] = char_type


@kernel
def decode(data: np.ndarray, at: int) -> tuple[int, int]:
    """The code point that starts at a byte, and where the next one starts."""
    first = np.int64(data[at]).item()
    if first < 0x80:
        return first, at + 1
    code = (first & 0x1F) << 6 | data[at + 1] & 0x3F
    if first < 0xE0:
        return code, at + 2
    code = code << 6 | data[at + 2] & 0x3F
    if first < 0xF0:
        return code, at + 3
    return (code << 6 | data[at + 3] & 0x3F) & 0x1FFFFF, at + 4


@kernel
def encode(code: int, data: np.ndarray, at: int) -> int:
    """Write a code point at a byte, and give where the next one goes."""
    if code < 0x80:
        data[at] = code
        return at + 1
    if 0x800 <= code < 0x10000:  # Most scripts of Asia are here, and are spared the loop.
        data[at] = 0xE0 | code >> 12
        data[at + 1] = 0x80 | code >> 6 & 0x3F
        data[at + 2] = 0x80 | code & 0x3F
        return at + 3
    size = 2 if code < 0x800 else 4
    data[at] = (0xFF00 >> size | code >> 6 * (size - 1)) & 0xFF
    for i in range(1, size):
        data[at + i] = 0x80 | code >> 6 * (size - 1 - i) & 0x3F
    return at + size


@kernel
def _new_characters(data: np.ndarray, table: np.ndarray) -> np.ndarray:
    # Numba learns a set's type from an element, so one is put in and taken out again.
    new, at = {ord(" ")}, 0
    new.clear()
    while at < len(data):
        if data[at] < 0x80:  # ASCII is looked up beforehand.
            at += 1
            continue
        code, at = decode(data, at)
        if table[code, TYPE] == NEW:
            new.add(code)
    return np.array(list(new))


for _code in range(0x80):
    _learn(chr(_code))
