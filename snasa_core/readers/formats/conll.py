"""CoNLL as in SentiMix: a `meta ID [LABEL]` line, then a token and its language tag per line."""

import re
from collections.abc import Iterable, Iterator

from snasa_core.readers.columns import Request
from snasa_core.readers.limits import MAX_TEXT_CHARS
from snasa_core.readers.opening import lines_of
from snasa_core.readers.records import Records, Row, fixed_records

# "meta" is also a Spanish word: as a token it has a tag where this line has a number.
META = re.compile(r"meta[\t ]+(\S*\d\S*)(?:[\t ]+(.*?))?[\t ]*")
# LinCE writes the same line as a comment.
COMMENT = re.compile(r"# sent_enum = (\S+)(?:[\t ]+(.*?))?[\t ]*")

_TAG = re.compile(r"lang\d")


def read_conll(request: Request, head: list[str]) -> Records:
    roles = ["id", "text", "label", "tags"]
    return fixed_records("conll", roles, lambda: _rows(lines_of(request.source)))


def first_line(line: str) -> re.Match[str] | None:
    """The id and label, if this line opens a sentence."""
    if not line.startswith(("meta", "# ")) or len(line) > 200:
        return None
    match = META.fullmatch(line) or COMMENT.fullmatch(line)
    return match if match and not _TAG.fullmatch(match[1]) else None


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    start = 0  # the line of the current sentence, or 0 before the first
    size = 0
    after_blank = True
    meta: re.Match[str] | None = None
    tokens: list[str] = []
    tags: list[str] = []

    def row() -> Row:
        text = " ".join(tokens)
        joined_tags = "\t".join(tags) or None
        if meta is None:
            return (
                start,
                size,
                [None, text, None, joined_tags],
                "tokens without a meta line above them",
            )
        return start, size, [meta[1], text, meta[2], joined_tags], None

    for number, line in enumerate(lines, 1):
        line = line.removesuffix("\n")
        if not line.strip("\t "):
            after_blank = True
            continue
        opening = first_line(line)
        # A blank line ends a sentence, unless it stands right under the sentence's meta line.
        if opening or (after_blank and (tokens or not start)):
            if start:
                yield row()
            start = number
            size = 0
            meta = opening
            tokens = []
            tags = []
        after_blank = False
        # A text that is too long is rejected later, so the rest of it need not be kept.
        if not opening and size <= MAX_TEXT_CHARS + 1:
            token, _, tag = line.rstrip("\t ").rpartition("\t" if "\t" in line else " ")
            is_untagged = not token and "\t" not in line.rstrip("\t ")
            if is_untagged:
                token = tag
                tag = ""
            if token.strip(" "):
                tokens.append(token)
                tags.append(tag)
                size += len(token) + 1
    if start:
        yield row()
