"""Links, mentions and retweet prefixes, which become markers."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.repair import where_hinted
from snasa_core.text.tokens import RETWEET, URL, USER

# Each entry has strings of which any match holds one, a pattern, and the pattern's replacement.
type Spans = list[tuple[list[bytes], str, str]]

_IN_LINK = r"[\w#$%&*+/:;=?@~-]"
# A link ends at punctuation, unless what follows shows that the address goes on.
_ADDRESS = rf"(?:\.?{_IN_LINK}|[,!][\d/-]|\({_IN_LINK}*\))*"

# Shared-task files arrive split at punctuation: `@ some _ name`, `https // t . co / x`, `# tag`.
_SPLIT_LINK = r"https?(?: ?:)? //(?: t co\b| ?[\w-]+)?(?: \. [a-z]{2,}\b)*(?: / ?\w+)*"
_SPLIT_NAME = r"@ (?:_+ )?[A-Za-z0-9]+(?: _+(?: [A-Za-z0-9]+)?)*"
# `@ home` may be prose, so a name has to look like a handle: with `_`, a digit or an inner capital.
_LIKE_A_HANDLE = (
    r"[A-Za-z0-9]+(?: _+(?: [A-Za-z0-9]+)?)+|[A-Za-z]+\d[A-Za-z0-9]*"
    r"|[A-Za-z]*[a-z][A-Z][A-Za-z0-9]*"
)


def _spans(address: str, opening: str, split_handle: str) -> Spans:
    """After `opening`, whatever follows a spaced @ is a name."""
    link = rf"(?i)\b(?:(?:https?://|www\.|pic\.twitter\.com/){address}|{_SPLIT_LINK})"
    handle = rf"(?:\B@ (?:{split_handle})|\B(?:@\w+)+(?::\s)?|{USER})"
    return [
        ([b"/", b"w.", b"W."], link, f" {URL} "),
        ([b"RT"], r"^\s*RT\s+@", f"{RETWEET} @"),
        ([b"@ "], rf"^{opening}(?:{_SPLIT_NAME}(?: :\B)?(?: |$))+", rf"\1 {USER} "),
        ([b"@", USER.encode()], rf"{handle}(?:\s*{handle})*", f" {USER} "),
        ([b"# "], r"(^|\s)# ([^\s\d[:punct:]])", r"\1#\2"),
    ]


SPANS = _spans(_ADDRESS, f"({RETWEET} )", _LIKE_A_HANDLE)
# Models that were trained with the cleaner's former version expect these, which swallow words.
FORMER_SPANS = _spans("[!-~]*", f"({RETWEET} )?", f"{_LIKE_A_HANDLE}|[A-Za-z]{{11,}}")


def with_markers(texts: pa.Array, spans: Spans) -> pa.Array:
    for hints, pattern, replacement in spans:
        replace = partial(pc.replace_substring_regex, pattern=pattern, replacement=replacement)
        texts = where_hinted(texts, hints, replace)
    return texts
