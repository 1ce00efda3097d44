"""CoNLL as in SentiMix: a `meta ID [LABEL]` line, then a token and its language tag per line."""

import re
from collections.abc import Iterable, Iterator

from snasa_core.readers.columns import Request
from snasa_core.readers.limits import MAX_TEXT_CHARS
from snasa_core.readers.opening import lines_of
from snasa_core.readers.records import Records, Row, chunked

# "meta" is also a Spanish word: as a token it has a tag where this line has a number.
META = re.compile(r"meta[\t ]+(\S*\d\S*)(?:[\t ]+(.*?))?[\t ]*")
# LinCE's form of the same line.
COMMENT = re.compile(r"# sent_enum = (\S+)(?:[\t ]+(.*?))?[\t ]*")

_NAMES = ["id", "text", "label", "tags"]
_TAG = re.compile(r"lang\d")


def read_conll(request: Request, head: list[str]) -> Records:
    return Records(
        "conll",
        _NAMES,
        lambda: chunked(_NAMES, _rows(lines_of(request.source))),
        {name: name for name in _NAMES},
    )


def first_line(line: str) -> re.Match[str] | None:
    """The id and label, if this line opens a sentence."""
    if not line.startswith(("meta", "# ")) or len(line) > 200:
        return None
    match = META.fullmatch(line) or COMMENT.fullmatch(line)
    return match if match and not _TAG.fullmatch(match[1]) else None


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    start, size, after_blank = 0, 0, True
    meta: re.Match[str] | None = None
    tokens: list[str] = []
    tags: list[str] = []

    def row() -> Row:
        cells = [meta and meta[1], " ".join(tokens), meta and meta[2], "\t".join(tags) or None]
        return start, size, cells, None if meta else "tokens without a meta line above them"

    for number, line in enumerate(lines, 1):
        line = line.removesuffix("\n")
        if not line.strip("\t "):
            after_blank = True
            continue
        opening = first_line(line)
        if opening or (after_blank and (tokens or not start)):
            if start:
                yield row()
            start, size, meta, tokens, tags = number, 0, opening, [], []
        after_blank = False
        if not opening and size <= MAX_TEXT_CHARS + 1:
            token, _, tag = line.rstrip("\t ").rpartition("\t" if "\t" in line else " ")
            if "\t" not in line.rstrip("\t ") and not token:  # A token that has no tag.
                token, tag = tag, ""
            if token.strip(" "):
                tokens.append(token)
                tags.append(tag)
                size += len(token) + 1
    if start:
        yield row()
