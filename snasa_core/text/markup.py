"""Rules that remove HTML tags, and undo escapes as Python and R print them."""

import re
import sys

from snasa_core.text.rewriting import Rules

_HEX = "[0-9a-fA-F]"
# Other words in angle brackets, such as <sarcasm> and </s>, are the writer's own.
_ELEMENTS = (
    "a|abbr|article|b|big|blockquote|body|br|button|center|cite|code|dd|del|div|dl|dt|em|"
    "figcaption|figure|font|footer|h[1-6]|head|header|hr|html|i|iframe|img|ins|li|mark|nav|ol|p|"
    "pre|section|small|span|strike|strong|sub|sup|table|tbody|td|tfoot|th|thead|tr|tt|u|ul|wbr"
)
# An attribute needs its value, or "a <b and c> d" would lose its words.
_ATTRIBUTE = r"""[ \n]+[A-Za-z:-]+=(?:"[^"<>]*"|'[^'<>]*'|[^ \n"'<>]+)"""


def _character(escape: re.Match[str]) -> str:
    digits = re.findall(f"{_HEX}+", escape[0])
    if any(int(one, 16) > sys.maxunicode for one in digits):
        return escape[0]
    return _paired("".join(chr(int(one, 16)) for one in digits))


def _python_bytes(escapes: re.Match[str]) -> str:
    data = bytes.fromhex(re.sub(r"\\+x", "", escapes[0]))
    # Python prints a character below U+0100 in the same way as a byte.
    return _utf8(data) or data.decode("latin-1")


def _r_bytes(escapes: re.Match[str]) -> str:
    data = bytes.fromhex("".join(re.findall(f"({_HEX}{{2}})>", escapes[0])))
    return _utf8(data) or escapes[0]


def _utf8(data: bytes) -> str | None:
    try:
        return _paired(data.decode("utf-8", "surrogatepass"))
    except UnicodeDecodeError as error:
        # A post that was cut short may end in half a character.
        return _utf8(data[: error.start]) if error.end == len(data) else None


def _paired(text: str) -> str:
    """R writes an emoji as the two surrogates of UTF-16."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


ESCAPES: Rules = {
    r"^b'([^\n]*)'\n?$": r"\1",
    r'^b"([^\n]*)"\n?$': r"\1",
    rf"(?:\\{{1,2}}x{_HEX}{{2}})+": _python_bytes,
    rf"<[c-f][0-9a-f]>(?:<(?:U\+00)?{_HEX}{{2}}>)+": _r_bytes,
    rf"(?:\\{{1,2}}U{_HEX}{{8}}|\\[uU]\{{{_HEX}{{2,8}}\}}|<U\+{_HEX}{{4,8}}>)+": _character,
    r"\\{1,4}[nrt]": " ",
    r"""\\{1,4}(['’"])""": r"\1",
}
TAGS: Rules = {rf"</?(?:{_ELEMENTS}|{_ELEMENTS.upper()})(?:{_ATTRIBUTE})* ?/?>": " "}
