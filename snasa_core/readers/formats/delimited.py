"""CSV and TSV: find the separator, and split lines into cells even where quotes are unbalanced."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise, zip_longest
from typing import NamedTuple

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.cells import NUMBER, is_label, is_phrase, mostly
from snasa_core.readers.choosing import find_columns
from snasa_core.readers.columns import Request, parts_of, roles_named
from snasa_core.readers.formats.grid import (
    STRAY_TIME,
    GridRow,
    Layout,
    find_layout,
    first_rows,
    named_header,
    usual_width,
)
from snasa_core.readers.formats.mending import Mender
from snasa_core.readers.labels import is_sentiment
from snasa_core.readers.opening import lines_of
from snasa_core.readers.records import Chunk, Records, chunked, with_blanks

# R's write.table puts spaces between quoted cells.
_SPACED_ROW = re.compile(r'"[^"]*+"( "[^"]*+")++\s*')
_SEPARATORS = "\t;,|"
# With this in the separator's place, every line is one cell.
_ONE_COLUMN = "\x1f"


class _Evidence(NamedTuple):
    """What speaks for a separator, the weightiest first."""

    roles_in_header: int
    # A header is split into several names, or without a header there is a column of labels.
    finds_columns: bool
    share_of_usual_width: float


def read_delimited(request: Request, head: list[str]) -> Records:
    separator = (
        _given_separator(request) or find_separator(request, head, lenient=True) or _ONE_COLUMN
    )

    top = first_rows(split_rows(lines_of(request.source), separator))
    layout = _with_row_names(find_layout(top, request), top, head, separator)
    file_format = "tsv" if separator == "\t" else "csv"
    keeps_blanks = layout.keeps_blanks(request)

    def chunks(grid: Iterable[GridRow]) -> Iterator[Chunk]:
        rows = layout.fit(grid)
        if keeps_blanks:
            rows = with_blanks(rows, layout.first_line, spanning=True)
        return chunked(layout.names, rows)

    # Which column has the texts must be known before a row can be mended.
    usual_cells, _ = usual_width([cells for _, _, cells in top] or [[]])
    regular = [row for row in top if len(row[2]) <= usual_cells]
    start = layout.records(file_format, lambda: chunks(regular))
    text_column = _text_column(start, request)
    mender = None
    if text_column:
        mender = Mender(start.sample, text_column, separator, usual_cells, request)

    def whole_file() -> Iterator[Chunk]:
        return chunks(split_rows(lines_of(request.source), separator, keeps_blanks, mender))

    return layout.records(file_format, whole_file)


def _text_column(start: Records, request: Request) -> str | None:
    """The column of texts in a table of several. If it is in doubt, the user is asked later."""
    if not request.texts or len(start.names) == 1:
        return None
    try:
        roles = find_columns(start.sample, replace(request, labels=False), start.headerless)
    except SnasaError:
        return None
    return parts_of(roles["text"], start.names)[-1]


def _with_row_names(layout: Layout, top: list[GridRow], head: list[str], separator: str) -> Layout:
    """The layout with one more column, if the rows start with names that the header leaves out."""
    rows = [cells for line, _, cells in top if line >= layout.first_line]
    if layout.header is None or not rows or "1" in layout.names:
        return layout
    width, share = usual_width(rows)
    names = [cells[0] for cells in rows]
    has_one_more = width == len(layout.header) + 1 and share > 0.9
    is_filled = any(cell for cells in rows for cell in cells[len(layout.names) :])
    if not has_one_more or not is_filled or len(set(names)) < len(names):
        return layout
    # Otherwise each row may be an id and a text with a separator in it.
    header_and_row = head[layout.first_line - 2 : layout.first_line]
    are_quoted = all(line.startswith('"') for line in header_and_row)
    is_punctuated = not are_quoted and mostly(lambda line: f"{separator} " in line, head[1:])
    second_cells = [cells[1] for cells in rows if len(cells) > 1]
    starts_with_id = "id" in layout.header[0].lower() and mostly(is_phrase, second_cells)
    if starts_with_id or is_punctuated or not (are_quoted or all(map(str.isdecimal, names))):
        return layout
    return replace(layout, names=["1", *layout.names])


def find_separator(request: Request, head: list[str], lenient: bool = False) -> str | None:
    """The separator that makes a table of these lines: by its header, else by its shape.

    Commas occur in any text, so rows of equal width are enough only if `lenient`.
    """
    if head[0].startswith('"') and any(map(_SPACED_ROW.fullmatch, head[:2])):
        return " "
    best = None
    best_evidence = _Evidence(0, False, 0.0)
    for separator in _SEPARATORS + _ONE_COLUMN:
        evidence = _evidence_for(separator, request, head, lenient)
        if evidence is not None and evidence > best_evidence:
            best = separator
            best_evidence = evidence
    return best


def _evidence_for(
    separator: str, request: Request, head: list[str], lenient: bool
) -> _Evidence | None:
    """None if the separator makes no table of these lines."""
    rows = [cells[: limits.MAX_COLUMNS + 1] for _, _, cells in split_rows(head[:200], separator)]
    if not rows:
        return None
    header_at = named_header(rows, request)
    width, share = usual_width(rows[header_at or 0 :])

    if header_at is None:
        columns = zip_longest(*(cells for cells in rows if len(cells) == width))
        has_labels = width > 1 and share >= 0.5 and any(mostly(is_label, one) for one in columns)
        is_regular = width > 1 and share > 0.9 and (lenient or separator == "\t")
        return _Evidence(0, has_labels, share) if has_labels or is_regular else None

    header = rows[header_at]
    roles = len(roles_named(header, request))
    is_split = len(header) > 1
    should_be_split = separator != _ONE_COLUMN
    if is_split != should_be_split:
        return None
    # One usual name may be a word of a text, so the rest must look like a table too.
    looks_like_table = share > 0.9 and (header_at == 0 or separator == "\t")
    if roles == 1 and not lenient and not looks_like_table:
        return None
    return _Evidence(roles, is_split, share)


def split_rows(
    lines: Iterable[str], separator: str, empty: bool = False, mender: Mender | None = None
) -> Iterator[GridRow]:
    """The rows that are not blank. A quote that opens no proper quoted cell is plain text.

    With `empty`, a row that spells out an empty cell, as `""` does, is not blank.
    """
    csv.field_size_limit(max(csv.field_size_limit(), 10 * limits.MAX_TEXT_CHARS))
    unread = iter(lines)
    put_back: deque[str] = deque()
    taken: list[str] = []  # the lines of the current record

    def feed() -> Iterator[str]:
        while True:
            line = put_back.popleft() if put_back else next(unread, "")
            if not line:
                return
            taken.append(line)
            yield line

    number = 1
    lines_read_again = 0
    while True:
        reader = csv.reader(
            feed(), delimiter=separator, strict=True, skipinitialspace=separator != " "
        )
        try:
            for cells in reader:
                if len(taken) > 1 and _are_rows(taken, separator, cells):
                    raise csv.Error
                content = "".join(cells).strip()
                if mender and len(taken) == 1 and mender.may_be_cut(cells, taken[0]):
                    cells = _mended(taken[0], separator, mender) or cells
                if content or (empty and not taken[0].isspace()):
                    yield number, len(content), cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            # The record's first line has a stray quote. It is split alone, and the others are read
            # again. Without a limit, a file full of such quotes would take quadratic time.
            lines_read_again += len(taken)
            if lines_read_again > 20 * number + 100_000:
                raise SnasaError(
                    f"has quotes that never close, from line {number} on. Export it again as CSV."
                ) from error
            cells = _mended(taken[0], separator, mender) or _split_loosely(taken[0], separator)[0]
            if "".join(cells).strip():
                yield number, len(taken[0]), cells
            number += 1
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()


def _are_rows(lines: list[str], separator: str, record: list[str]) -> bool:
    """Whether the lines between two stray quotes are whole rows, rather than one long cell."""
    # A comma before a space is punctuation, unless the file puts spaces around its cells too.
    has_spaces = separator == "\t" or f'{separator} "' in lines[0] or f'"{separator} ' in lines[-1]
    between = re.escape(separator) + ("" if has_spaces else "(?! )")
    rows = [re.split(between, line) for line in lines if line.strip()]
    whole = [cells for cells in rows if len(cells) >= len(record)]
    if len(record) < 2 or 3 * len(whole) < 2 * len(rows):
        return False
    labelled = [any(map(is_sentiment, cells)) for cells in rows]
    # Tabs are rare inside texts. Only a text of two lines may well have one in its first.
    if separator == "\t":
        return len(rows) > 2 or labelled[0] or not any(map(is_sentiment, record))
    # Commas are common, so each row must also have its label, or its id.
    are_labelled = labelled[0] and 3 * sum(labelled) >= 2 * len(rows)
    end_with_numbers = all(NUMBER.fullmatch(cells[-1]) for cells in rows)
    return are_labelled or end_with_numbers or _are_ids([cells[0] for cells in rows])


def _are_ids(cells: list[str]) -> bool:
    """Whether the cells are long numbers, or numbers that count up."""
    if not all(map(str.isdecimal, cells)):
        return False
    if all(len(cell) > 2 for cell in cells):
        return True
    return all(float(later) == float(earlier) + 1 for earlier, later in pairwise(cells))


def _split_loosely(line: str, separator: str) -> tuple[list[str], list[str]]:
    """One line's cells, and each as it is written. Quotes count only around a whole cell."""
    mark = re.escape(separator)
    # R writes a quote inside a cell with a backslash before it, and others double it.
    quoted = r'"((?:\\"|[^"])*+|(?:[^"]|"")*+)"'
    cell = rf"{mark}( *+{quoted} *?(?={mark}|$)|[^{mark}]*)"
    cells = []
    written = []
    matches = re.finditer(cell, separator + line.removesuffix("\n"))
    # A line with more cells than this is no row, whatever is in the rest of it.
    for match in islice(matches, limits.MAX_TEXT_CHARS):
        cells.append(match[1] if match[2] is None else re.sub(r'["\\]"', '"', match[2]))
        written.append(match[1])
    return cells, written


def _mended(line: str, separator: str, mender: Mender | None) -> list[str] | None:
    """The line's cells with its text in one of them, if it had been cut into several."""
    if mender is None:
        return None
    cells, written = _split_loosely(line, separator)
    return None if STRAY_TIME.fullmatch(cells[-1]) else mender.mended(cells, written)


def _given_separator(request: Request) -> str | None:
    separator = request.options.separator
    if separator in ("tab", "\\t") or (separator is None and request.options.format == "tsv"):
        return "\t"
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise SnasaError(f"--separator {separator!r} must be one character, like ';', or tab.")
    return separator
