"""Excel workbooks. All sheets of data are read as one table, and sheets of notes are left out."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.columns import Request, find_columns, key, roles_named
from snasa_core.readers.formats.grid import GridRow, Layout, find_layout, padded
from snasa_core.readers.opening import open_bytes
from snasa_core.readers.records import Records, Row, chunked, with_blanks


@dataclass(frozen=True)
class _Sheet:
    title: str
    layout: Layout
    roles: dict[str, str]


def read_workbook(request: Request, head: list[str]) -> Records:
    sheets, notes = _matching_sheets(request)
    # Columns take the name that the first sheet with the same role, or the same name, gave them.
    roles: dict[str, str] = {}
    names: list[str] = []
    positions = []  # for each sheet, where it has each column
    for sheet in sheets:
        roles = sheet.roles | roles
        notes += [f"sheet {sheet.title!r}: {note}" for note in sheet.layout.notes]
        renamed = {name: roles[role] for role, name in sheet.roles.items()}
        position = {renamed.get(name, name): i for i, name in enumerate(sheet.layout.names)}
        positions.append(position)
        names += [name for name in position if name not in names]
    adds_sheet_column = len(sheets) > 1 and "sheet" not in names

    def rows() -> Iterator[Row]:
        with _open(request) as book:
            for sheet, position in zip(sheets, positions, strict=True):
                grid = _rows(book[sheet.title], len(sheet.layout.names))
                fitted = sheet.layout.fit(grid)
                if sheet.layout.keeps_blanks(request):
                    fitted = with_blanks(fitted, sheet.layout.first_line)
                for line, size, cells, problem in fitted:
                    row = [cells[position[name]] if name in position else None for name in names]
                    if adds_sheet_column:
                        row.append(sheet.title)
                    yield line, size, row, problem

    columns = [*names, "sheet"] if adds_sheet_column else names
    return Records("xlsx", columns, lambda: chunked(columns, rows()), roles, notes=notes)


def _matching_sheets(request: Request) -> tuple[list[_Sheet], list[str]]:
    """The sheets that are laid out like the main one, and a note for each of the others."""
    sheets = []
    errors = []
    with _open(request) as book:
        titles = [sheet.title for sheet in book.worksheets]
        wanted = request.options.sheet
        if wanted in titles:
            titles = [wanted]
        elif wanted and request.strict_columns:
            raise SnasaError(f"has no sheet {wanted!r} for --sheet. It has {', '.join(titles)}.")
        for title in list(titles):
            head = list(islice(_rows(book[title]), limits.SAMPLE_ROWS))
            if not head:
                titles.remove(title)
                continue
            width = max(len(cells) for _, _, cells in head)
            head = [(line, size, padded(cells, width)) for line, size, cells in head]
            named_roles = (roles_named(cells, request) for _, _, cells in head[:30])
            holds_data = any("text" in named and "label" in named for named in named_roles)
            try:
                layout = find_layout(head, request)
                roles = find_columns(layout.sample(head), request, layout.header is None)
                sheets.append(_Sheet(title, layout, roles))
            except SnasaError as error:
                errors.append(SnasaError(f"sheet {title!r} {error}"))
                if holds_data:  # Leaving this sheet out would lose rows.
                    raise errors[-1] from error
    if not sheets:
        raise errors[0] if errors else SnasaError("is empty. Pass a file with texts in it.")

    def rank(sheet: _Sheet) -> tuple[bool, bool]:
        names_its_texts = "text" in roles_named(sheet.layout.names, request)
        return names_its_texts, "label" in sheet.roles

    def main_column(sheet: _Sheet) -> str:
        return key(sheet.roles.get(request.main_role, ""))

    main = max(sheets, key=rank)
    matching = [
        sheet
        for sheet in sheets
        if (sheet.layout.header and main_column(sheet) == main_column(main))
        or rank(sheet) == rank(main)
        or ("label" in sheet.roles and sheet.layout.header is None)
    ]
    kept = {sheet.title for sheet in matching}
    notes = [f"sheet {title!r} left out: other columns" for title in titles if title not in kept]
    return matching, notes


@contextmanager
def _open(request: Request) -> Iterator[Any]:
    import openpyxl

    with open_bytes(request.source.path) as file:
        try:
            # The warnings are about styles, which are not read.
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield book
        except SnasaError:
            raise
        except Exception as error:  # A damaged workbook fails in openpyxl, zipfile or the parser.
            raise SnasaError(
                f"is not a readable xlsx workbook ({error}). Unpack it if it is a zip archive; "
                "otherwise save it again as .xlsx or CSV."
            ) from error


def _rows(sheet: Any, width: int = 0) -> Iterator[GridRow]:
    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut rows off.
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_text(value) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield line, sum(map(len, cells)), padded(cells, width or len(cells))


def _text(value: object) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, str):
        # Surrogates can be spelled as escapes too, and are text only in pairs.
        text = unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return text.replace("\r\n", "\n")
    if isinstance(value, float) and value.is_integer():
        # Excel keeps 15 digits. A longer id is written so that it is seen to be rounded.
        return f"{value:.0f}" if abs(value) < 1e15 else f"{value:.14E}"
    return "" if value is None else str(value)
