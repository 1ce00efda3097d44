"""Cut texts into lower-case tokens, in one compiled pass. The same for every language.

A text is first read into `codes`, its code points, and `sorts`, what each of them is. Both end in
spaces, so a rule may look a few characters ahead.
"""

import numpy as np
import pyarrow as pa

from snasa_core.text.characters import (
    DIGIT,
    FLAG,
    JOINER,
    LETTER,
    LONGEST_READING,
    LOWER,
    PICTURE,
    READ_AS,
    SIGN,
    SMALL,
    SORT,
    SPACE,
    UNSEEN,
    UPPER,
    decode,
    encode,
    table_for,
)
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import kernel
from snasa_core.text.words import Words

MARKERS = URL, USER, RETWEET, HASHTAG, STRETCHED = "<url>", "<user>", "<rt>", "<tag>", "<long>"
_MARKERS = np.array([list(marker.encode().ljust(8, b"\0")) for marker in MARKERS], np.uint8)
_HASHTAG, _STRETCHED = MARKERS.index(HASHTAG), MARKERS.index(STRETCHED)
_AHEAD = 8


def tokenize(texts: pa.Array) -> Words:
    whole = Pieces.whole(texts)
    data, edges, offsets = _scan(whole.data, whole.starts, whole.ends, table_for(whole.data))
    tokens = pa.StringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(data))
    return Words.of(tokens, offsets)


def is_emoticon(token: str) -> bool:
    """Of the tokens, only markers and emoticons are several characters, starting with a sign."""
    several = len(token) > 1 and token[0] in ":;=<^-" and token not in MARKERS
    return several or token in ("xd", "t_t")


@kernel
def _scan(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tokens' bytes, where each token starts, and where each text's tokens start."""
    room = LONGEST_READING * ((ends - starts).max() if len(starts) else 0) + _AHEAD
    codes, sorts = np.empty(room, np.int32), np.empty(room, np.uint8)
    # More than any text can need. What is not written to takes no memory.
    out, edges = np.empty(6 * len(data) + 8, np.uint8), np.empty(2 * len(data) + 2, np.int32)
    offsets, count, edges[0] = np.zeros(len(starts) + 1, np.int64), 0, 0
    for text in range(len(starts)):
        length, at = _read(data, starts[text], ends[text], table, codes, sorts), 0
        while at < length:
            code, sort, end, stretched = codes[at], sorts[at], at + 1, False
            if sort < SIGN:
                pass
            elif _emoticon_end(codes, sorts, at) > at:
                end = _emoticon_end(codes, sorts, at)
                count, stretched = _put_signs(codes, at, end, table, out, edges, count)
            elif sort >= DIGIT:
                end = _word_end(codes, sorts, at)
                count, stretched = _put_word(codes, sorts, at, end, table, out, edges, count)
            elif sort != SIGN:
                end = _picture_end(sorts, at)
                count = _put(codes, at, end, out, edges, count)
            elif code == ord("#") and sorts[end] >= LETTER:
                count = _put_marker(_HASHTAG, out, edges, count)
                while sorts[end] >= DIGIT or codes[end] == ord("_"):
                    at = end + (codes[end] == ord("_"))
                    end = _hashtag_word_end(sorts, at)
                    count, long = _put_word(codes, sorts, at, end, table, out, edges, count)
                    stretched |= long
            elif code == ord("<") and _marker_end(codes, at) > at:
                end = _marker_end(codes, at)
                count = _put(codes, at, end, out, edges, count)
            else:
                end = _run_end(codes, at, code)
                if code == ord(".") and end - at > 1:  # any number of dots are three
                    out[edges[count] : edges[count] + 3] = code
                    edges[count + 1] = edges[count] + 3
                    count += 1
                else:
                    count, stretched = _put_signs(codes, at, end, table, out, edges, count)
            if stretched:
                count = _put_marker(_STRETCHED, out, edges, count)
            at = end
        offsets[text + 1] = count
    return out[: edges[count]], edges[: count + 1], offsets


@kernel
def _read(
    data: np.ndarray, at: int, end: int, table: np.ndarray, codes: np.ndarray, sorts: np.ndarray
) -> int:
    """Styled letters become plain ones, and skin tones and invisible characters go."""
    length = 0
    while at < end:
        written, at = decode(data, at)
        for column in range(READ_AS, READ_AS + LONGEST_READING):
            code = table[written, column]
            if code == 0:
                break
            sort = table[code, SORT]
            if sort == UNSEEN or (sort == JOINER and (length == 0 or sorts[length - 1] != PICTURE)):
                continue
            codes[length], sorts[length] = code, sort
            length += 1
    codes[length : length + _AHEAD], sorts[length : length + _AHEAD] = ord(" "), SPACE
    return length


@kernel
def _run_end(codes: np.ndarray, at: int, code: int) -> int:
    while codes[at] == code:
        at += 1
    return at


@kernel
def _emoticon_end(codes: np.ndarray, sorts: np.ndarray, at: int) -> int:
    """`at` itself, unless one starts there: :-) ;'( =D :p :/ <3 </3 ^_^ -_- T_T xD."""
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
        end = at if end == mouth or (point and sorts[end + 1] == DIGIT) else end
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
    return end if sorts[end] < DIGIT else at


@kernel
def _word_end(codes: np.ndarray, sorts: np.ndarray, at: int) -> int:
    while True:
        while sorts[at] >= DIGIT:
            at += 1
        apostrophe = codes[at] == ord("'") and sorts[at + 1] >= LETTER
        # A colon between Indic letters is a visarga typed on a Latin keyboard.
        indic = 0x900 <= codes[at - 1] <= 0xD7F and 0x900 <= codes[at + 1] <= 0xD7F
        if not (apostrophe or (codes[at] == ord(":") and indic and sorts[at + 1] >= DIGIT)):
            return at
        at += 1


@kernel
def _hashtag_word_end(sorts: np.ndarray, at: int) -> int:
    """A capital starts a new word: NotHappy, BJPRally."""
    start = at
    while sorts[at] >= DIGIT:
        if at > start and sorts[at] == UPPER:
            before = sorts[at - 1]
            if before == LOWER or (before == UPPER and sorts[at + 1] == LOWER):
                break
        at += 1
    return at


@kernel
def _picture_end(sorts: np.ndarray, at: int) -> int:
    if sorts[at] == FLAG:
        return at + 1 + (sorts[at + 1] == FLAG)
    while sorts[at + 1] == JOINER and sorts[at + 2] == PICTURE:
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


# Each of these writes token number `count`, and gives the new count.


@kernel
def _put(
    codes: np.ndarray, start: int, end: int, out: np.ndarray, edges: np.ndarray, count: int
) -> int:
    at = edges[count]
    for i in range(start, end):
        at = encode(codes[i], out, at)
    edges[count + 1] = at
    return count + (end > start)


@kernel
def _put_marker(which: int, out: np.ndarray, edges: np.ndarray, count: int) -> int:
    at = edges[count]
    for byte in _MARKERS[which]:
        out[at] = byte
        at += byte > 0
    edges[count + 1] = at
    return count + 1


@kernel
def _put_signs(
    codes: np.ndarray,
    start: int,
    end: int,
    table: np.ndarray,
    out: np.ndarray,
    edges: np.ndarray,
    count: int,
) -> tuple[int, bool]:
    """Without a nose or repeats at the end: `:-)))` is `:)`, and `!!!` is `!`."""
    last, kept = end - 1, start + 1
    while last > start and codes[last - 1] == codes[end - 1] != ord("^"):
        last -= 1
    codes[start] = table[codes[start], SMALL]
    for i in range(start + 1, last + 1):
        if (codes[i] != ord("-") or i == last) and not codes[i] == codes[i + 1] == ord("_"):
            codes[kept] = table[codes[i], SMALL]
            kept += 1
    return _put(codes, start, kept, out, edges, count), last < end - 1


@kernel
def _put_word(
    codes: np.ndarray,
    sorts: np.ndarray,
    start: int,
    end: int,
    table: np.ndarray,
    out: np.ndarray,
    edges: np.ndarray,
    count: int,
) -> tuple[int, bool]:
    """Without stretching: `sooo` is `so`, `goooood` is `good`, and `hahahaha` is `haha`."""
    kept, tripled = start, False
    for i in range(start, end):
        code, length = table[codes[i], SMALL], kept - start
        tripled = sorts[i] > DIGIT and length >= 2 and codes[kept - 2] == codes[kept - 1] == code
        if tripled:
            continue
        codes[kept] = code
        kept += 1
        if length >= 5 and sorts[i] > DIGIT and codes[kept - 5] == codes[kept - 3] == code:
            kept -= 2 * (codes[kept - 6] == codes[kept - 4] == codes[kept - 2])
    return _put(codes, start, kept - tripled, out, edges, count), kept < end
