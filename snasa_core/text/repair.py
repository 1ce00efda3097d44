"""Undo what happened to a text in transit: mojibake, backslash escapes and HTML entities.

The keys of stored rows depend on this module, so its rules are frozen. New rules go in the cleaner.
"""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.pieces import Pieces

# This is a UTF-8 lead byte and a continuation byte, as Latin-1 or Windows-1252 show them.
_MOJIBAKE = r"[Â-ô][\x{80}-\x{bf}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
_ESCAPES = r"\\u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4})*"
_ENTITY = r"&#?[0-9A-Za-z]{1,24};"
_SPLIT_ENTITY = r"& ?(amp|lt|gt|quot) ?;"
_DAMAGE = "|".join([_MOJIBAKE, _ESCAPES, _ENTITY, _SPLIT_ENTITY])
_FEW = 100


def repair(texts: pa.Array) -> pa.Array:
    # In UTF-8, each letter that mojibake may start with has 0xC3 as its first byte.
    return where_hinted(texts, [b"\\u", b"&", b"\xc3"], lambda some: where(some, _DAMAGE, _repair))


def where(texts: pa.Array, pattern: str, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Spend a costly change only on the texts that a vectorized test flags."""
    return _changed(texts, pc.match_substring_regex(texts, pattern).to_numpy(False), change)


def where_hinted(
    texts: pa.Array, hints: list[bytes], change: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """Apply a change that leaves a text as it is unless it has one of the hints.

    A search of the batch's bytes costs a small part of what a pattern does. Arrow also compiles a
    pattern anew at every call, which for one text costs more than all the rest.
    """
    whole = Pieces.whole(texts)
    if len(texts) <= _FEW:
        data = whole.data.tobytes()
        return change(texts) if any(hint in data for hint in hints) else texts
    flagged = np.zeros(len(texts), bool)
    for hint in hints:
        flagged[np.searchsorted(whole.ends, _places(hint, whole.data), side="right")] = True
    return _changed(texts, flagged, change)


def _places(wanted: bytes, data: np.ndarray) -> np.ndarray:
    """Where these bytes start in the data."""
    places = np.flatnonzero(data == wanted[0])
    places = places[places + len(wanted) <= len(data)]
    for distance, byte in enumerate(wanted[1:], start=1):
        places = places[data[places + distance] == byte]
    return places


def _changed(
    texts: pa.Array, flagged: np.ndarray, change: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    rows = np.flatnonzero(flagged)
    if len(rows) == 0:
        return texts
    # This is quicker than Arrow's `replace_with_mask`.
    sources = np.arange(len(texts))
    sources[rows] = len(texts) + np.arange(len(rows))
    return pa.concat_arrays([texts, change(texts.take(rows))]).take(sources)


def each(fix: Callable[[str], str]) -> Callable[[pa.Array], pa.Array]:
    """Turn a function of one text into a function of an array of them."""
    return lambda texts: pa.array([fix(text) for text in texts.to_pylist()], texts.type)


def _repair(texts: pa.Array) -> pa.Array:
    texts = where(texts, _ESCAPES, each(_unescape))
    texts = where(texts, _MOJIBAKE, each(_fix_encoding))
    texts = pc.replace_substring_regex(texts, rf"{_SPLIT_ENTITY}(?:amp;)*", r"&\1;")
    texts = pc.replace_substring_regex(texts, r"&amp;(lt|gt|quot|#\d+);", r"&\1;")
    return where(texts, _ENTITY, each(_unescape_html))


def _unescape(text: str) -> str:
    def decode(escapes: re.Match[str]) -> str:
        return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "replace")

    return re.sub(_ESCAPES, decode, text)


def _fix_encoding(text: str) -> str:
    import ftfy

    return ftfy.fix_encoding(text)


def _unescape_html(text: str) -> str:
    from ftfy.fixes import unescape_html

    return unescape_html(text)
