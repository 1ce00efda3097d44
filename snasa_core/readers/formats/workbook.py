"""Excel workbooks. All sheets of data are read as one table, and sheets of notes are left out."""

import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from snasa_core.base.errors import SnasaError
from snasa_core.readers.columns import Request, key, roles_named
from snasa_core.readers.formats.grid import GridRow, find_layout, first_rows, padded
from snasa_core.readers.formats.parts import joined
from snasa_core.readers.formats.spool import Spool
from snasa_core.readers.names import label_in_name
from snasa_core.readers.opening import open_bytes
from snasa_core.readers.records import NoPosts, Records, chunked, with_blanks
from snasa_core.readers.roles import with_roles


def read_workbook(request: Request, head: list[str]) -> Records:
    # This is imported here because openpyxl takes long to load.
    from snasa_core.readers.formats.worksheet import rows_of

    sheets = {}
    errors = {}
    with _open(request) as book:
        titles, notes = _titles_to_read(book, request)
        for title in titles:
            rows = first_rows(rows_of(book[title]))
            if not rows:
                continue
            label = label_in_name(title, lambda: book.sheetnames, request.options)
            try:
                sheets[title] = with_roles(_read_sheet(book[title], rows, request), request, label)
            except SnasaError as error:
                errors[title] = type(error)(f"sheet {title!r} {error}")
                named_roles = (roles_named(cells, request) for _, _, cells in rows[:30])
                holds_data = label or any({"text", "label"} <= named for named in named_roles)
                if holds_data:  # Leaving this sheet out would lose rows.
                    raise errors[title] from error
    if not sheets:
        raise next(iter(errors.values()), NoPosts("is empty. Pass a file with texts in it."))

    matching = _like_the_main_one(sheets, request)
    others = [title for title in titles if title in {*sheets, *errors} - matching.keys()]
    notes += [f"sheet {title!r} left out: other columns" for title in others]
    return joined("xlsx", "sheet", matching, notes)


def _titles_to_read(book: Any, request: Request) -> tuple[list[str], list[str]]:
    """The sheet that was asked for, or else the visible ones and a note for each hidden one."""
    titles = [sheet.title for sheet in book.worksheets]
    wanted = request.options.sheet
    if wanted and wanted in titles:
        return [wanted], []
    if wanted and request.strict_columns:
        raise SnasaError(f"has no sheet {wanted!r} for --sheet. It has {', '.join(titles)}.")
    hidden = [title for title in titles if book[title].sheet_state != "visible"]
    notes = [
        f"sheet {title!r} left out: it is hidden; to read it, pass --sheet {shlex.quote(title)}"
        for title in hidden
    ]
    return [title for title in titles if title not in hidden], notes


def _read_sheet(sheet: Any, head: list[GridRow], request: Request) -> Records:
    from snasa_core.readers.formats.worksheet import rows_of, with_merged_cells

    widest = max(len(cells) for _, _, cells in head)
    layout = find_layout(
        [(line, size, padded(cells, widest)) for line, size, cells in head], request
    )
    names = layout.names
    grid = ((line, size, padded(cells, len(names))) for line, size, cells in rows_of(sheet))
    rows = layout.fit(with_merged_cells(grid, sheet, layout.first_line))
    if layout.keeps_blanks(request):
        rows = with_blanks(rows, layout.first_line)
    spool = Spool()
    for chunk in chunked(names, rows):
        spool.add(chunk)
    return layout.records("xlsx", lambda: spool.chunks(names))


def _like_the_main_one(sheets: dict[str, Records], request: Request) -> dict[str, Records]:
    def rank(sheet: Records) -> tuple[bool, bool]:
        names_its_texts = "text" in roles_named(sheet.names, request)
        return names_its_texts, "label" in sheet.roles

    def main_column(sheet: Records) -> str:
        return key(sheet.roles.get(request.main_role, ""))

    main = max(sheets.values(), key=rank)
    return {
        title: sheet
        for title, sheet in sheets.items()
        if (not sheet.headerless and main_column(sheet) == main_column(main))
        or rank(sheet) == rank(main)
        or ("label" in sheet.roles and sheet.headerless)
    }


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
                f"is not a readable xlsx workbook ({error}). Save it again as .xlsx or CSV."
            ) from error
