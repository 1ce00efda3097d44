"""What a column's cells look like: sentences, plain values, or a few words that repeat."""

import re
from collections.abc import Callable, Iterable

import regex

from snasa_core.readers.labels import is_code, is_missing, is_sentiment
from snasa_core.readers.limits import MAX_CLASSES, MAX_LABEL_CHARS
from snasa_core.readers.records import Sample

type Column = list[str | None]

LETTER = re.compile(r"[^\W\d_]")
NUMBER = re.compile(r"\s*+[+-]?\d[\d.,]*+([eE]\+\d+)?\s*+")

_FLAG_OR_LINK = re.compile(r"true|false|\w+://\S+", re.I)
_NESTED = re.compile(r'\[(["\[{].*)?\]|\{(".*)?\}', re.S)
# In scripts without spaces, this many letters count as a word.
_UNSPACED_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]{2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{4}"
)
# No spelling of a missing value is longer, so longer cells are spared that test.
_LONGEST_MISSING = 12
_LONGEST_DATE = 60
_JUDGED_CHARS = 1_000


def present(cells: Iterable[str | None]) -> list[str]:
    """The cells that hold something other than a mark for a missing value."""
    values = [cell for cell in cells if cell]
    missing = {one for one in set(values) if len(one) <= _LONGEST_MISSING and is_missing(one)}
    return [value for value in values if value not in missing]


def mostly(test: Callable[[str], object], cells: Iterable[str | None]) -> bool:
    """Whether more than half of the cells that hold something pass the test."""
    values = present(cells)
    passes = {value: bool(test(value)) for value in set(values)}
    return sum(passes[value] for value in values) > len(values) / 2


def holding_mostly(test: Callable[[str], object], sample: Sample) -> list[str]:
    return [name for name, cells in sample.items() if mostly(test, cells)]


def is_label(value: str) -> bool:
    """Whether a cell is a sentiment's name or a small whole number."""
    return len(value) < MAX_LABEL_CHARS and (is_sentiment(value) or is_code(value))


def is_nested(value: str) -> bool:
    """Whether a cell is a list or an object, written as JSON."""
    return _NESTED.fullmatch(value) is not None


def is_value(value: str) -> bool:
    """Whether a cell is a number, a flag, a link, or a date or code, which is rich in digits."""
    if NUMBER.fullmatch(value) or _FLAG_OR_LINK.fullmatch(value):
        return True
    if len(value) > _LONGEST_DATE:
        return False
    digits = sum(map(str.isdigit, value))
    return digits >= 4 and 5 * digits >= len(value.replace(" ", ""))


def word_count(value: str) -> int:
    """About how many words a cell has, also in a script without spaces."""
    start = value[:_JUDGED_CHARS]
    if start.isascii():
        return len(start.split())
    return max(len(start.split()), len(_UNSPACED_WORD.findall(start)))


def is_unspaced(value: str) -> bool:
    """Whether a cell has a word in a script that puts no spaces between words."""
    return (
        _UNSPACED_WORD.search(value, endpos=_JUDGED_CHARS) is not None
        and not is_value(value)
        and not is_nested(value)
    )


def is_phrase(value: str) -> bool:
    """Whether a cell has several words, and is no date, list or object."""
    if word_count(value) < 2 or is_value(value) or is_nested(value):
        return False
    return LETTER.search(value) is not None


def are_few_words(cells: Iterable[str | None]) -> bool:
    """Whether the cells repeat a few short names, as a column of classes would."""
    values = present(cells)
    distinct = set(values)
    # In a file of only a few rows, no label needs to come twice.
    repeat = 4 * len(distinct) <= 3 * len(values) or len(distinct) < 4
    if not repeat or not 1 < len(distinct) <= MAX_CLASSES:
        return False
    return mostly(_is_name, values)


def _is_name(value: str) -> bool:
    is_short = len(value) < MAX_LABEL_CHARS and word_count(value) <= 2
    return (
        is_short and LETTER.search(value) is not None and not (is_value(value) or is_nested(value))
    )
