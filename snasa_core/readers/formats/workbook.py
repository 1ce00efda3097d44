"""Excel workbooks: every sheet whose columns match."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.columns import Request, find_columns, key, roles_named
from snasa_core.readers.formats.grid import GridRow, Layout, find_layout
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
    places = []
    for sheet in sheets:
        roles = sheet.roles | roles
        notes += [f"sheet {sheet.title!r}: {note}" for note in sheet.layout.notes]
        renamed = {name: roles[role] for role, name in sheet.roles.items()}
        places.append({renamed.get(name, name): i for i, name in enumerate(sheet.layout.names)})
        names += [name for name in places[-1] if name not in names]
    sheet_column = ["sheet"] if len(sheets) > 1 and "sheet" not in names else []

    def rows() -> Iterator[Row]:
        with _open(request) as book:
            for sheet, place in zip(sheets, places, strict=True):
                grid = _rows(book[sheet.title], len(sheet.layout.names))
                fitted = sheet.layout.fit(grid)
                if sheet.layout.keeps_blanks(request):
                    fitted = with_blanks(fitted, sheet.layout.first_line)
                for line, size, cells, problem in fitted:
                    row = [cells[place[name]] if name in place else None for name in names]
                    yield line, size, row + [sheet.title] * len(sheet_column), problem

    columns = names + sheet_column
    return Records("xlsx", columns, lambda: chunked(columns, rows()), roles, notes=notes)


def _matching_sheets(request: Request) -> tuple[list[_Sheet], list[str]]:
    sheets, errors = [], []
    with _open(request) as book:
        titles = [sheet.title for sheet in book.worksheets]
        if (wanted := request.options.sheet) in titles:
            titles = [wanted]
        elif wanted and request.strict_columns:
            raise SnasaError(f"has no sheet {wanted!r} for --sheet. It has {', '.join(titles)}.")
        for title in list(titles):
            head = list(islice(_rows(book[title]), limits.SAMPLE_ROWS))
            if not head:
                titles.remove(title)
                continue
            width = max(len(cells) for _, _, cells in head)
            head = [(line, size, _padded(cells, width)) for line, size, cells in head]
            named = any({"text", "label"} <= roles_named(row[2], request) for row in head[:30])
            try:
                layout = find_layout(head, request)
                roles = find_columns(layout.sample(head), request, layout.header is None)
                sheets.append(_Sheet(title, layout, roles))
            except SnasaError as error:
                errors.append(SnasaError(f"sheet {title!r} {error}"))
                if named:  # A sheet of data, not of notes: leaving it out would lose rows.
                    raise errors[-1] from error
    if not sheets:
        raise errors[0] if errors else SnasaError("is empty. Pass a file with texts in it.")

    def rank(sheet: _Sheet) -> tuple[bool, bool]:
        return "text" in roles_named(sheet.layout.names, request), "label" in sheet.roles

    def leading(sheet: _Sheet) -> str:
        return key(sheet.roles.get(request.main_role, ""))

    main = max(sheets, key=rank)
    matching = [
        sheet
        for sheet in sheets
        if (sheet.layout.header and leading(sheet) == leading(main))
        or rank(sheet) == rank(main)
        or ("label" in sheet.roles and sheet.layout.header is None)
    ]
    kept = {sheet.title for sheet in matching}
    return matching, [f"sheet {t!r} left out: other columns" for t in titles if t not in kept]


@contextmanager
def _open(request: Request) -> Iterator[Any]:
    import openpyxl

    with open_bytes(request.source.path) as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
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
            yield line, sum(map(len, cells)), _padded(cells, width or len(cells))


def _padded(cells: list[str], width: int) -> list[str]:
    return (cells + [""] * width)[:width]


def _text(value: object) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, str):
        # Surrogates can be spelled as escapes too, and are text only in pairs.
        text = unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return text.replace("\r\n", "\n")
    if isinstance(value, float) and value.is_integer():
        return f"{value:.0f}" if abs(value) < 1e15 else f"{value:.14E}"
    return "" if value is None else str(value)
