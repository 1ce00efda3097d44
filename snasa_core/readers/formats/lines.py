"""One text per line: plain, after fastText's `__label__`, or with a bare label at one end."""

import re
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace

from snasa_core.readers.cells import NUMBER, are_few_words, is_label, present
from snasa_core.readers.columns import Request
from snasa_core.readers.labels import fold, is_code, is_sentiment, mentioned_labels
from snasa_core.readers.limits import MAX_LABEL_CHARS, MAX_TEXT_CHARS
from snasa_core.readers.opening import lines_of, open_text
from snasa_core.readers.options import ReadOptions
from snasa_core.readers.records import Records, Row, fixed_records, with_blanks

FASTTEXT = re.compile(r"(?<![^ \t])__label__([^ \t]+)[ \t]*")

_LABEL_FIRST = re.compile(r"[ \t]*+([^ \t:;|,]++)([ \t]*+:[ \t]++|[:;|,]|[ \t]++|$)(.*)")
# The last word of a line, and what sets it apart: a mark, or else only spaces.
_LABEL_LAST = re.compile(r"(\s+[-=>]+\s+|\s*[\t;|,@:#]\s*|\s+)([^\s;|,@:#]+)[\s;]*$")
# After one of these, the last word is part of the text, if only as a hashtag.
_GAPS_IN_TEXTS = (" ", " #")
_LANGUAGE_TAGS = re.compile(r"(?:(?:[a-z]{2,3}|univ|mixed|other|acro|lang\d)(?: +|$))++", re.I)


def read_lines(request: Request, head: list[str]) -> Records:
    def rows() -> Iterator[Row]:
        lines = _numbered(lines_of(request.source))
        filled = ((number, len(line), [line], None) for number, line in lines)
        # A blank line is a text wherever rows must stay in step with labels or with predictions.
        return with_blanks(filled) if request.source.labels or not request.labels else filled

    return replace(fixed_records("lines", ["text"], rows), unlabelled_notes=_label_notes(head))


def read_document(request: Request, head: list[str]) -> Records:
    """The whole file is one text."""
    with open_text(request.source) as file:
        text = file.read(2 * MAX_TEXT_CHARS).strip()
    return fixed_records("document", ["text"], lambda: [(1, len(text), [text], None)])


def read_fasttext(request: Request, head: list[str]) -> Records:
    def rows() -> Iterator[Row]:
        for number, line in _numbered(lines_of(request.source)):
            labels = list(dict.fromkeys(FASTTEXT.findall(line)))
            text = FASTTEXT.sub("", line).strip(" \t")
            yield number, len(line), [text, ";".join(labels)], None

    return fixed_records("fasttext", ["text", "label"], rows)


def read_label_first(request: Request, head: list[str]) -> Records:
    """ACTSA's `+1  text`, and CMTET's `POS: text` with a line of language tags under it."""

    def rows() -> Iterator[Row]:
        for number, line, tags in _with_tags(_numbered(lines_of(request.source))):
            if match := _LABEL_FIRST.fullmatch(line):
                yield number, len(line), [match[3], match[1], tags], None
            else:
                yield number, len(line), [line, None, None], "no label at the start of the line"

    return fixed_records("label-first", ["text", "label", "tags"], rows)


def read_label_last(request: Request, head: list[str]) -> Records:
    """`text@positive`, `text;joy` or `text - negative`."""

    def rows() -> Iterator[Row]:
        for number, line in _numbered(lines_of(request.source)):
            if match := _last_word(line):
                yield number, len(line), [line[: match.start()], match[2]], None
            else:
                yield number, len(line), [line, None], "no label at the end of the line"

    return fixed_records("label-last", ["text", "label"], rows)


def start_with_labels(head: list[str], options: ReadOptions) -> bool:
    """Whether nearly every line starts with a sentiment, a class in the options, or a number."""
    mentioned = mentioned_labels(options)
    matches = [_LABEL_FIRST.fullmatch(line) for _, line, _ in _with_tags(_numbered(head))]
    starts = [(match[1], match[2]) for match in matches if match and match[3] and match[2] != ","]
    starts = [(word, gap) for word, gap in starts if is_label(word) or fold(word) in mentioned]
    if not _nearly_all(starts, matches):
        return False
    if len(starts) == 1:  # "Positive vibes only" is a text.
        return starts[0][1].startswith((":", "  "))
    words = [word for word, _ in starts]
    if not any(map(is_code, words)):
        return True

    counts_up = words == [str(n + 1) for n in range(len(words))]
    if counts_up or all(word.endswith(".") for word in words):
        return False
    # A review may start with `5 stars`, but with one space only, and seldom with 0 or a sign.
    are_set_apart = _nearly_all([gap for _, gap in starts if gap not in (" ", ":")], starts)
    unlike_counts = [word for word in words if word.startswith(("0", "+", "-"))]
    are_named = bool(options.stars) or mentioned.issuperset(map(fold, words))
    # Counts vary, whereas labels repeat or are only a few.
    are_few = len(set(words)) <= max(3, len(words) // 2)
    return are_set_apart or are_named or (are_few and 5 * len(unlike_counts) > len(words))


def end_with_labels(head: list[str], options: ReadOptions) -> bool:
    """Whether nearly every line ends with a mark and a sentiment, or a class in the options."""
    mentioned = mentioned_labels(options)
    matches = [_last_word(line) for _, line in _numbered(head)]
    labelled = [
        match
        for match in matches
        if match and match[1] not in _GAPS_IN_TEXTS and not NUMBER.fullmatch(match[2])
        if is_sentiment(match[2]) or fold(match[2]) in mentioned
    ]
    return len(labelled) > 1 and _nearly_all(labelled, matches)


def _label_notes(head: list[str]) -> list[str]:
    """A note if the lines start or end with one of a few words or numbers."""
    lines = [line for _, line in _numbered(head)]
    starts = [(one[1], one[2]) for one in map(_LABEL_FIRST.fullmatch, lines) if one and one[3]]
    ends = [(one[2], one[1]) for one in map(_last_word, lines) if one]
    notes = []
    for verb, file_format, found in (("start", "label-first", starts), ("end", "label-last", ends)):
        words = present(word for word, _ in found)
        are_set_apart = all(mark != " " for _, mark in found)
        repeat = 2 * len(set(words)) <= len(words)
        are_classes = are_few_words(words) and (are_set_apart or repeat)
        are_labels = len(words) > 1 and all(map(is_label, words))
        if _nearly_all(words, lines) and (are_classes or are_labels):
            shown = ", ".join(list(dict.fromkeys(words))[:3])
            notes.append(
                f"read as unlabelled; if the lines {verb} with labels ({shown}), "
                f"pass --format {file_format}"
            )
    return notes


def _last_word(line: str) -> re.Match[str] | None:
    return _LABEL_LAST.search(line, max(len(line) - 2 * MAX_LABEL_CHARS, 1))


def _nearly_all(some: Sized, everything: Sized) -> bool:
    return 10 * len(some) > 9 * len(everything)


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
