"""The cells of one worksheet, as strings.

This uses openpyxl's parser without its worksheet class, which would make 16,384 cells for a row
with an empty one in the last column, and which tells neither of merged cells nor of formulas.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from snasa_core.readers.formats.grid import GridRow
from snasa_core.readers.limits import MAX_COLUMNS
from snasa_core.readers.records import UNCALCULATED

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_BLOCK_BYTES = 1 << 20
_OVERLAP_BYTES = 100


class _Parser(WorkSheetParser):
    """Marks each formula that has no stored result."""

    def __init__(self, source: Any, sheet: Any) -> None:
        book = sheet.parent
        super().__init__(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        # A library that cannot calculate asks for that on loading, and may store 0 meanwhile.
        awaits_calculation = "xl/workbook.xml" in book._archive.namelist() and (
            b'fullCalcOnLoad="1"' in book._archive.read("xl/workbook.xml")
        )
        self._placeholders = (None, 0) if awaits_calculation else (None,)

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        # The type "str" says that a formula's result is a text, even an empty one.
        is_placeholder = cell["value"] in self._placeholders and element.get("t", "n") == "n"
        if is_placeholder and element.find(FORMULA_TAG) is not None:
            cell["value"] = UNCALCULATED
        return cell


def rows_of(sheet: Any) -> Iterator[GridRow]:
    """The rows that are not blank, each up to its last cell that holds something."""
    with sheet._get_source() as source:
        for line, parsed in _Parser(source, sheet).parse():
            texts = {
                cell["column"]: _text(cell["value"]) for cell in parsed if cell["value"] is not None
            }
            filled = [column for column, text in texts.items() if text.strip()]
            if any(texts[column] != UNCALCULATED for column in filled):
                # One column over the limit is enough to have the table refused.
                width = min(max(filled), MAX_COLUMNS + 1)
                cells = [texts.get(column, "") for column in range(1, width + 1)]
                cells[-1] = texts[max(filled)]
                yield line, sum(map(len, cells)), cells


def with_merged_cells(rows: Iterable[GridRow], sheet: Any, first_line: int) -> Iterator[GridRow]:
    """From `first_line` on, a cell that is merged over several rows gives its value to each."""
    last_lines = _merged_downwards(sheet)
    running: dict[int, tuple[str, int]] = {}  # by column: a merged cell's value and its last line
    for line, size, cells in rows:
        if last_lines and line >= first_line:
            for index, cell in enumerate(cells):
                if (line, index) in last_lines:
                    running[index] = cell, last_lines[line, index]
                elif index in running and line <= running[index][1]:
                    cells[index] = running[index][0]
        yield line, size, cells


def _merged_downwards(sheet: Any) -> dict[tuple[int, int], int]:
    """The last line of each merged cell, by its first line and the index of its column.

    They are listed after all the rows, so they are searched for before the rows are parsed.
    """
    found = {}
    with sheet._get_source() as source:
        overlap = b""
        for block in iter(partial(source.read, _BLOCK_BYTES), b""):
            for cells in _MERGED.findall(overlap + block):
                column, first, _, last = range_boundaries(cells.decode())
                found[first, column - 1] = last
            overlap = block[-_OVERLAP_BYTES:]
    return found


def _text(value: object) -> str:
    if isinstance(value, str):
        # Surrogates can be spelled as escapes too, and are text only in pairs.
        text = unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return text.replace("\r\n", "\n")
    if isinstance(value, float) and value.is_integer():
        # Excel keeps 15 digits. A longer id is written so that it is seen to be rounded.
        return f"{value:.0f}" if abs(value) < 1e15 else f"{value:.14E}"
    return str(value)
