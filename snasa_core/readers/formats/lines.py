"""One text per line: plain, after fastText's `__label__`, or after a bare label."""

import re
from collections.abc import Iterable, Iterator

from snasa_core.readers.columns import Request, is_label
from snasa_core.readers.labels import is_sentiment
from snasa_core.readers.opening import lines_of
from snasa_core.readers.records import Records, Row, fixed_records, with_blanks

FASTTEXT = re.compile(r"(?<![^ \t])__label__([^ \t]+)[ \t]*")

_LABEL_FIRST = re.compile(r"[ \t]*([^ \t:]+)(?:[ \t]*:[ \t]+|:|[ \t]+|$)(.*)")
_LANGUAGE_TAGS = re.compile(r"(?:(?:[a-z]{2,3}|univ|mixed|other|acro|lang\d)(?: +|$))+", re.I)


def read_lines(request: Request, head: list[str]) -> Records:
    def rows() -> Iterator[Row]:
        lines = _numbered(lines_of(request.source))
        filled = ((number, len(line), [line], None) for number, line in lines)
        # A blank line is a text wherever rows must stay in step with labels or with predictions.
        return with_blanks(filled) if request.source.labels or not request.labels else filled

    return fixed_records("lines", ["text"], rows)


def read_fasttext(request: Request, head: list[str]) -> Records:
    def rows() -> Iterator[Row]:
        for number, line in _numbered(lines_of(request.source)):
            labels = list(dict.fromkeys(FASTTEXT.findall(line)))
            problem = "several labels on one line" if len(labels) > 1 and request.labels else None
            text = FASTTEXT.sub("", line).strip(" \t")
            yield number, len(line), [text, " ".join(labels)], problem

    return fixed_records("fasttext", ["text", "label"], rows)


def read_label_first(request: Request, head: list[str]) -> Records:
    """ACTSA's `+1  text`, and CMTET's `POS: text` with a line of language tags under it."""

    def rows() -> Iterator[Row]:
        for number, line, tags in _with_tags(_numbered(lines_of(request.source))):
            if match := _LABEL_FIRST.fullmatch(line):
                yield number, len(line), [match[2], match[1], tags], None
            else:
                yield number, len(line), [line, None, None], "no label at the start of the line"

    return fixed_records("label-first", ["text", "label", "tags"], rows)


def start_with_labels(head: list[str]) -> bool:
    """Whether nearly every line starts with a label. A list numbered 1, 2, 3 does not."""
    matches = [_LABEL_FIRST.fullmatch(line) for _, line, _ in _with_tags(_numbered(head))]
    words = [match[1] for match in matches if match and match[2] and is_label(match[1])]
    over_nine_in_ten = 10 * len(words) > 9 * len(matches)
    if not over_nine_in_ten:
        return False
    if len(words) == 1:  # "Positive vibes only" is a text.
        return re.match(r"\s*\S+(:|  )", "".join(head)) is not None
    numbered = [word.rstrip(".") for word in words] == [str(n + 1) for n in range(len(words))]
    return all(map(is_sentiment, words)) or not numbered


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if not line.isspace():
            yield number, line.removesuffix("\n")


def _with_tags(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str, str | None]]:
    """Each line with its number, and the language tags that stand directly under it, if any do."""
    above = None  # a line that may yet get tags
    above_number = 0
    for number, line in lines:
        if above is not None:
            if number == above_number + 1 and _are_tags(line, above):
                yield above_number, above, "\t".join(line.split())
                above = None
                continue
            yield above_number, above, None
        above = line
        above_number = number
    if above is not None:
        yield above_number, above, None


def _are_tags(line: str, above: str) -> bool:
    if not _LANGUAGE_TAGS.fullmatch(line) or is_label(line.split()[0]):
        return False
    label, *words = above.split()
    return label.endswith(":") or len(words) == len(line.split())
