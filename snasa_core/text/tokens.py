"""Cut texts into lower-case tokens, in one compiled pass. The same for every language.

A text is first read into `codes`, its code points, and `types`, what each of them is. Both end in
spaces, so a rule may look a few characters ahead. The tokens' UTF-8 bytes are written to `out`,
with a space after each token. No rule looks past a space, so a text may be cut at its spaces first.
"""

import numpy as np
import pyarrow as pa

from snasa_core.text.characters import (
    DIGIT,
    FLAG,
    INVISIBLE,
    JOINER,
    LETTER,
    LONGEST_READING,
    LOWER,
    LOWER_CASE,
    PICTURE,
    READ_AS,
    SIGN,
    SPACE,
    TYPE,
    UPPER,
    decode,
    encode,
    table_for,
)
from snasa_core.text.pieces import Pieces, strings_from
from snasa_core.text.ragged import kernel
from snasa_core.text.words import Words

# A marker is a token that stands for something else, or says how the token beside it was written.
URL = "<url>"
USER = "<user>"
RETWEET = "<rt>"
HASHTAG = "<tag>"
STRETCHED = "<long>"
MARKERS = (URL, USER, RETWEET, HASHTAG, STRETCHED)

_MARKERS = np.array([list(marker.encode().ljust(8, b"\0")) for marker in MARKERS], np.uint8)
_HASHTAG = MARKERS.index(HASHTAG)
_STRETCHED = MARKERS.index(STRETCHED)
_EYES = tuple(map(ord, ":;=<^-TxX"))  # what an emoticon may start with
_DOTS = tuple(b"... ")
_AHEAD = 8  # how many spaces follow a text


def tokenize(texts: pa.Array) -> Words:
    whole = Pieces.whole(texts)
    data, edges = _scan(whole.data, whole.starts, whole.ends, table_for(whole.data))
    return Words.split(strings_from(data, edges))


def is_emoticon(token: str) -> bool:
    """Of the tokens, only markers and emoticons are several characters, starting with a sign."""
    several = len(token) > 1 and token[0] in ":;=<^-" and token not in MARKERS
    return several or token in ("xd", "t_t")


@kernel
def _scan(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The tokens' bytes, and the position there at which each text starts."""
    room = LONGEST_READING * ((ends - starts).max() if len(starts) else 0) + _AHEAD
    codes, types = np.empty(room, np.int32), np.empty(room, np.uint8)
    # This is more than any text can need. What is not written to takes no memory.
    out = np.empty(8 * len(data) + 8, np.uint8)
    edges, filled = np.zeros(len(starts) + 1, np.int32), 0
    for text in range(len(starts)):
        length, at = _read(data, starts[text], ends[text], table, codes, types), 0
        while at < length:
            code, char_type, end, stretched = codes[at], types[at], at + 1, False
            if char_type < SIGN:
                pass
            elif code in _EYES and _emoticon_end(codes, types, at) > at:
                end = _emoticon_end(codes, types, at)
                filled, stretched = _put_signs(codes, at, end, table, out, filled)
            elif char_type >= DIGIT:
                end = _word_end(codes, types, at)
                filled, stretched = _put_word(codes, types, at, end, table, out, filled)
            elif char_type != SIGN:
                end = _picture_end(types, at)
                filled = _put(codes, at, end, out, filled)
            elif code == ord("#") and types[end] >= LETTER:
                filled = _put_marker(_HASHTAG, out, filled)
                while types[end] >= DIGIT or codes[end] == ord("_"):
                    at = end + (codes[end] == ord("_"))
                    end = _hashtag_word_end(types, at)
                    filled, word_stretched = _put_word(codes, types, at, end, table, out, filled)
                    stretched |= word_stretched
            elif code == ord("<") and _marker_end(codes, at) > at:
                end = _marker_end(codes, at)
                filled = _put(codes, at, end, out, filled)
            else:
                end = _run_end(codes, at, code)
                if code == ord(".") and end - at > 1:  # Any run of dots becomes three.
                    for byte in _DOTS:
                        filled = encode(byte, out, filled)
                else:
                    filled, stretched = _put_signs(codes, at, end, table, out, filled)
            if stretched:
                filled = _put_marker(_STRETCHED, out, filled)
            at = end
        edges[text + 1] = filled
    return out[:filled], edges


@kernel
def _read(
    data: np.ndarray, at: int, end: int, table: np.ndarray, codes: np.ndarray, types: np.ndarray
) -> int:
    """Read a text into `codes` and `types`, and give its length.

    Styled letters become plain ones, and skin tones and invisible characters are left out.
    """
    length = 0
    while at < end:
        if 0 < data[at] < 0x80 and data[at] != ord("`"):  # This is read as it is.
            codes[length], types[length] = data[at], table[data[at], TYPE]
            length += 1
            at += 1
            continue
        written, at = decode(data, at)
        for column in range(READ_AS, READ_AS + LONGEST_READING):
            code = table[written, column]
            if code == 0:
                break
            char_type = table[code, TYPE]
            if char_type == INVISIBLE or (
                char_type == JOINER and (length == 0 or types[length - 1] != PICTURE)
            ):
                continue
            codes[length], types[length] = code, char_type
            length += 1
    codes[length : length + _AHEAD], types[length : length + _AHEAD] = ord(" "), SPACE
    return length


@kernel
def _run_end(codes: np.ndarray, at: int, code: int) -> int:
    while codes[at] == code:
        at += 1
    return at


@kernel
def _emoticon_end(codes: np.ndarray, types: np.ndarray, at: int) -> int:
    """Where the emoticon that starts at `at` ends, or `at` itself if none starts there.

    These are the shapes: :-) ;'( =D :p :/ <3 </3 ^_^ -_- T_T xD
    """
    first, mouth = codes[at], at + 1
    if first == ord(":") or first == ord(";") or first == ord("="):
        mouth += codes[mouth] == ord("'")
        mouth += codes[mouth] == ord("-")
        shape = codes[mouth]
        if shape == ord(")") or shape == ord("("):
            return _run_end(codes, mouth, shape)
        if shape == ord("D") or shape == ord("P") or shape == ord("p"):
            end = _run_end(codes, mouth, shape)
        elif shape == ord("/") or shape == ord("|") or shape == ord("*"):
            end = at if codes[mouth + 1] == ord("/") else mouth + 1
        else:
            return at
    elif first == ord("<"):
        mouth += codes[mouth] == ord("/")
        end = _run_end(codes, mouth, ord("3"))
        point = codes[end] == ord(".") or codes[end] == ord(",")
        end = at if end == mouth or (point and types[end + 1] == DIGIT) else end
    elif first == ord("^") or first == ord("-"):
        eye = _run_end(codes, mouth, ord("_"))
        return eye + 1 if codes[eye] == first and (eye > mouth or first == ord("^")) else at
    elif first == ord("T") and codes[mouth] == ord("_"):
        eye = _run_end(codes, mouth, ord("_"))
        end = eye + 1 if codes[eye] == first else at
    elif (first == ord("x") or first == ord("X")) and codes[mouth] == ord("D"):
        end = _run_end(codes, mouth, ord("D"))
    else:
        return at
    return end if types[end] < DIGIT else at


@kernel
def _word_end(codes: np.ndarray, types: np.ndarray, at: int) -> int:
    while True:
        while types[at] >= DIGIT:
            at += 1
        apostrophe = codes[at] == ord("'") and types[at + 1] >= LETTER
        # A colon between Indic letters is a visarga typed on a Latin keyboard.
        indic = 0x900 <= codes[at - 1] <= 0xD7F and 0x900 <= codes[at + 1] <= 0xD7F
        if not (apostrophe or (codes[at] == ord(":") and indic and types[at + 1] >= DIGIT)):
            return at
        at += 1


@kernel
def _hashtag_word_end(types: np.ndarray, at: int) -> int:
    """In a hashtag, a capital starts a new word, as in NotHappy and BJPRally."""
    start = at
    while types[at] >= DIGIT:
        if at > start and types[at] == UPPER:
            before = types[at - 1]
            if before == LOWER or (before == UPPER and types[at + 1] == LOWER):
                break
        at += 1
    return at


@kernel
def _picture_end(types: np.ndarray, at: int) -> int:
    if types[at] == FLAG:
        return at + 1 + (types[at + 1] == FLAG)
    while types[at + 1] == JOINER and types[at + 2] == PICTURE:
        at += 2
    return at + 1


@kernel
def _marker_end(codes: np.ndarray, at: int) -> int:
    for marker in _MARKERS:
        length = 0
        while marker[length] == codes[at + length]:
            length += 1
        if not marker[length]:
            return at + length
    return at


# Each of these writes a token after the `filled` bytes of `out`, and gives their new number.


@kernel
def _put(codes: np.ndarray, start: int, end: int, out: np.ndarray, filled: int) -> int:
    for i in range(start, end):
        filled = encode(codes[i], out, filled)
    return encode(ord(" "), out, filled)


@kernel
def _put_marker(which: int, out: np.ndarray, filled: int) -> int:
    for byte in _MARKERS[which]:
        out[filled] = byte
        filled += byte > 0
    return encode(ord(" "), out, filled)


@kernel
def _put_signs(
    codes: np.ndarray,
    start: int,
    end: int,
    table: np.ndarray,
    out: np.ndarray,
    filled: int,
) -> tuple[int, bool]:
    """Write signs without a nose or repeats, so `:-)))` is `:)`, and say if any were repeated."""
    last, kept = end - 1, start + 1
    while last > start and codes[last - 1] == codes[end - 1] != ord("^"):
        last -= 1
    codes[start] = table[codes[start], LOWER_CASE]
    for i in range(start + 1, last + 1):
        if (codes[i] != ord("-") or i == last) and not codes[i] == codes[i + 1] == ord("_"):
            codes[kept] = table[codes[i], LOWER_CASE]
            kept += 1
    return _put(codes, start, kept, out, filled), last < end - 1


@kernel
def _put_word(
    codes: np.ndarray,
    types: np.ndarray,
    start: int,
    end: int,
    table: np.ndarray,
    out: np.ndarray,
    filled: int,
) -> tuple[int, bool]:
    """Write a word without its stretching, and say if it had any.

    `sooo` becomes `so`, `goooood` becomes `good`, and `hahahaha` becomes `haha`.
    """
    kept, tripled = start, False
    for i in range(start, end):
        code, length = table[codes[i], LOWER_CASE], kept - start
        tripled = types[i] > DIGIT and length >= 2 and codes[kept - 2] == codes[kept - 1] == code
        if tripled:
            continue
        codes[kept] = code
        kept += 1
        # A pair of letters that comes for the third time is taken back.
        if length >= 5 and types[i] > DIGIT and codes[kept - 5] == codes[kept - 3] == code:
            kept -= 2 * (codes[kept - 6] == codes[kept - 4] == codes[kept - 2])
    return _put(codes, start, kept - tripled, out, filled), kept < end
