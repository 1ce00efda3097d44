"""The XML of the TASS shared tasks on Spanish tweets."""

import re
from collections.abc import Iterator

from snasa_core.base.errors import SnasaError
from snasa_core.readers.columns import Request
from snasa_core.readers.opening import lines_of
from snasa_core.readers.records import Records, Row, chunked

_PATHS = {
    "tweetid": "tweetid",
    "content": "content",
    "polarity": "*/polarity/value",
    "date": "date",
    "user": "user",
    "lang": "lang",
}
# A published file has an unescaped "&". Inside CDATA it is legal and must stay as it is.
_BARE_AMPERSAND = re.compile(r"<!\[CDATA\[|\]\]>|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")


def read_tass(request: Request, head: list[str]) -> Records:
    names = list(_PATHS)
    # NEU is mixed feeling and NONE is no feeling. TASS itself merged the two in 2020.
    return Records(
        "tass", names, lambda: chunked(names, _rows(request)), label_map={"NONE": "neutral"}
    )


def _rows(request: Request) -> Iterator[Row]:
    from lxml import etree

    parser = etree.XMLPullParser(tag="tweet", encoding="utf-8", resolve_entities=False)
    in_cdata = False

    def escape(match: re.Match[str]) -> str:
        nonlocal in_cdata
        if match[0] == "&":
            return "&" if in_cdata else "&amp;"
        in_cdata = match[0] == "<![CDATA["
        return match[0]

    try:
        for line in lines_of(request.source):
            parser.feed(_BARE_AMPERSAND.sub(escape, line).encode())
            for _, tweet in parser.read_events():
                found = (tweet.find(path) for path in _PATHS.values())
                cells = [None if part is None else "".join(part.itertext()) for part in found]
                yield tweet.sourceline, len(cells[1] or ""), cells, None
                # The parser would otherwise keep the whole tree in memory.
                tweet.clear()
                while tweet.getprevious() is not None and tweet.getparent() is not None:
                    del tweet.getparent()[0]
        root = parser.close()
    except etree.XMLSyntaxError as error:
        raise SnasaError(f"is not valid XML: {error.msg}. Correct that line.") from error
    if root.tag != "tweets":
        raise SnasaError(f"is XML with <{root.tag}>, not the <tweets> of TASS. Convert it to CSV.")
