"""Undo what happened to a text in transit: mojibake, backslash escapes and HTML entities.

The keys of stored rows depend on this module, so its rules are frozen. New rules go in the cleaner.
"""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

# A UTF-8 lead byte, then a continuation byte, both as Latin-1 or Windows-1252 show them.
_MOJIBAKE = r"[Â-ô][\x{80}-\x{bf}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
_ESCAPES = r"(?:\\u[0-9a-fA-F]{4})+"
_ENTITY = r"&#?[0-9A-Za-z]{1,24};"


def repair(texts: pa.Array) -> pa.Array:
    """Each fix is called only on the texts that a vectorized test flags."""
    texts = _fix_where(texts, _ESCAPES, _unescape)
    texts = _fix_where(texts, _MOJIBAKE, _fix_encoding)
    texts = pc.replace_substring_regex(texts, r"& ?(amp|lt|gt|quot) ?;(?:amp;)*", r"&\1;")
    texts = pc.replace_substring_regex(texts, r"&amp;(lt|gt|quot|#\d+);", r"&\1;")
    return _fix_where(texts, _ENTITY, _unescape_html)


def _fix_where(texts: pa.Array, pattern: str, fix: Callable[[str], str]) -> pa.Array:
    flagged = pc.match_substring_regex(texts, pattern)
    fixed = [fix(text) for text in texts.filter(flagged).to_pylist()]
    return pc.replace_with_mask(texts, flagged, pa.array(fixed, texts.type)) if fixed else texts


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
