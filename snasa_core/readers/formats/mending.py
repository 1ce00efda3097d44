"""Put a text together again where it holds the separator and has no quotes around it."""

from collections.abc import Callable

from snasa_core.readers.cells import (
    Column,
    are_few_words,
    is_label,
    is_phrase,
    is_value,
    mostly,
    present,
)
from snasa_core.readers.labels import is_missing
from snasa_core.readers.records import Sample

type Test = Callable[[str], bool]

# This many in one text keeps the search short.
_MOST_SEPARATORS = 200


class Mender:
    """Joins a row's surplus cells to its text, if every other cell then fits its column."""

    def __init__(self, sample: Sample, text_column: str, separator: str, usual_cells: int) -> None:
        self._separator = separator
        self._usual_cells = usual_cells
        self._text_at = list(sample).index(text_column)
        self.width = len(sample)
        self._tests = [_test_for(cells) for cells in sample.values()]

    def may_be_cut(self, cells: list[str]) -> bool:
        """Whether a row has more cells than columns, other than the empty ones that all have."""
        return len(cells) > self._usual_cells or any(cells[self.width :])

    def mended(self, cells: list[str], written: list[str]) -> list[str] | None:
        """The row with its text in one cell. None if that is not needed, or not possible.

        `written` has the same cells as the line has them, with their spaces and quotes.
        """
        width = self.width
        at = self._text_at
        for surplus in range(min(len(cells) - width, _MOST_SEPARATORS) + 1):
            end = at + surplus + 1
            row = [*cells[:at], "", *cells[end : width + surplus]]
            rest_is_blank = not "".join(cells[width + surplus :]).strip()
            if rest_is_blank and all(
                not cell.strip() or fits(cell) for fits, cell in zip(self._tests, row, strict=True)
            ):
                pieces = written[at:end]
                # A text in quotes is whole, so the surplus is something else.
                is_quoted = pieces[0].strip() != cells[at].strip()
                if surplus and not is_quoted:
                    row[at] = self._separator.join(pieces).lstrip(" ")
                    return row
                break
        return None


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
