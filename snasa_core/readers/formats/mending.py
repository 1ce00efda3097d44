"""Put a text together again where it holds the separator and has no quotes around it.

People put a space after a comma and programs do not, which tells the two kinds apart.
"""

from collections import Counter
from collections.abc import Callable
from itertools import takewhile

from snasa_core.readers.cells import (
    Column,
    are_few_words,
    is_label,
    is_phrase,
    is_value,
    mostly,
    present,
)
from snasa_core.readers.columns import Request, roles_named
from snasa_core.readers.formats.grid import padded
from snasa_core.readers.labels import is_missing
from snasa_core.readers.records import Sample

type Test = Callable[[str], bool]

# This many in one text keeps the search short.
_MOST_SEPARATORS = 200


class Mender:
    """Joins the cells that were cut from a row's text to it again."""

    def __init__(
        self, sample: Sample, text_column: str, separator: str, usual_cells: int, request: Request
    ) -> None:
        self._separator = separator
        self._usual_cells = usual_cells
        self._text_at = list(sample).index(text_column)
        self._width = len(sample)
        self._tests = [_test_for(cells) for cells in sample.values()]
        # In a row that leaves out its label or time, the end of a text can take that cell's place.
        following = list(sample)[self._text_at + 1 : self._text_at + 2]
        self._is_prose: Test | None = None
        if roles_named(following, request) & {"label", "time"}:
            self._is_prose = _test_for_prose(sample[following[0]], request.labels)

    def may_be_cut(self, cells: list[str], line: str) -> bool:
        """Whether a row has a cell that no column takes, beside the empty ones that all have."""
        if len(cells) > self._width:
            return len(cells) > self._usual_cells or any(cells[self._width :])
        return self._is_prose is not None and line.rpartition(self._separator)[2].startswith(" ")

    def mended(self, cells: list[str], written: list[str]) -> list[str] | None:
        """The row with its text in one cell. None if that is not needed, or not possible.

        `written` has the same cells as the line has them, with their spaces and quotes.
        """
        at = self._text_at
        # A text in quotes is whole, so the surplus is something else.
        if len(cells) <= at or written[at].strip() != cells[at].strip():
            return None
        end = at + 1 + self._pieces(cells, written[at + 1 :])
        if end == at + 1:
            return None
        text = self._separator.join(written[at:end]).lstrip(" ")
        return padded([*cells[:at], text, *cells[end:]], self._width)

    def _pieces(self, cells: list[str], following: list[str]) -> int:
        """How many of the cells `following` the text, as they are written, are pieces of it."""
        spaced = list(takewhile(lambda cell: cell.startswith(" "), following))
        if spaced == following and self._is_prose and all(map(self._is_prose, spaced)):
            return len(spaced)
        for surplus in range(min(len(cells) - self._width, _MOST_SEPARATORS) + 1):
            if self._others_fit(cells, surplus):
                return surplus
        if spaced != following and len(spaced) == len(cells) - self._width:
            return len(spaced)
        return 0

    def _others_fit(self, cells: list[str], surplus: int) -> bool:
        """Whether every other cell fits its column, once the text has taken `surplus` more."""
        end = self._width + surplus
        row = [*cells[: self._text_at], "", *cells[self._text_at + surplus + 1 : end]]
        rest_is_blank = not "".join(cells[end:]).strip()
        return rest_is_blank and all(
            not cell.strip() or fits(cell) for fits, cell in zip(self._tests, row, strict=True)
        )


def _test_for_prose(column: Column, is_read: bool) -> Test | None:
    """Whether a cell in a column of labels or times is neither, but a piece of a text."""
    counts = Counter(cell.strip() for cell in present(column))

    def is_stranger(written: str) -> bool:
        cell = written.strip()
        return counts[cell] < 2 and not (is_missing(cell) or is_label(cell) or is_value(cell))

    # Among a few rows, each of the user's own classes may be there only once.
    strangers = list(filter(is_stranger, counts))
    are_few = 2 * len(strangers) <= len(column)
    # Where labels are read, a stranger among them may be a misspelt one, which must be reported.
    if is_read and not (are_few and strangers and len(strangers) == len(counts)):
        return None
    if are_few and not is_read:
        return is_stranger
    return lambda cell: is_stranger(cell) and is_phrase(cell)


def _test_for(column: Column) -> Test:
    """Whether a cell belongs in a column. In another column of phrases, that cannot be told."""
    known = {cell.strip() for cell in present(column)}
    if not known or mostly(is_label, column) or are_few_words(column):
        return lambda cell: cell.strip() in known or is_label(cell) or is_missing(cell)
    if mostly(is_value, column):
        return lambda cell: is_value(cell) or is_missing(cell)
    if any(map(is_phrase, known)):
        return lambda cell: cell.strip() in known
    return lambda cell: not is_phrase(cell)
