"""CSV and TSV: find the separator, and split lines into cells even where quotes are unbalanced."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.columns import Request, find_columns, is_label, mostly, roles_named
from snasa_core.readers.formats.grid import GridRow, find_layout, named_header, usual_width
from snasa_core.readers.labels import is_sentiment
from snasa_core.readers.opening import lines_of
from snasa_core.readers.records import Records, Row, chunked, with_blanks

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

    first_rows = list(islice(split_rows(lines_of(request.source), separator), len(head)))
    layout = find_layout(first_rows, request)

    def rows() -> Iterator[Row]:
        keep = layout.keeps_blanks(request)
        fitted = layout.fit(split_rows(lines_of(request.source), separator, keep))
        return with_blanks(fitted, layout.first_line, spanning=True) if keep else fitted

    return Records(
        "tsv" if separator == "\t" else "csv",
        layout.names,
        lambda: chunked(layout.names, rows()),
        find_columns(layout.sample(first_rows), request, headerless=layout.header is None),
        notes=list(layout.notes),
    )


def find_separator(request: Request, head: list[str], lenient: bool = False) -> str | None:
    """The separator that makes a table of these lines: by its header, else by its shape.

    Commas occur in any text, so rows of equal width are enough only if `lenient`.
    """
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
    rows = [cells for _, _, cells in split_rows(head[:200], separator)]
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


def split_rows(lines: Iterable[str], separator: str, empty: bool = False) -> Iterator[GridRow]:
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
            cells = _split_loosely(taken[0].removesuffix("\n"), separator)
            if "".join(cells).strip():
                yield number, len(taken[0]), cells
            number += 1
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()


def _are_rows(lines: list[str], separator: str, record: list[str]) -> bool:
    """Whether the lines between two stray quotes are whole rows, rather than one long cell."""
    rows = [line.split(separator) for line in lines if line.strip()]
    if len(record) < 2 or any(len(cells) < len(record) for cells in rows):
        return False
    labelled = [any(map(is_sentiment, cells)) for cells in rows]
    # Tabs are rare inside texts, so there it is enough that the first line lacks no label.
    if separator == "\t":
        return labelled[0] or not any(map(is_sentiment, record))
    return all(labelled)


def _split_loosely(line: str, separator: str) -> list[str]:
    """Split one line. Quotes count only where they enclose a whole cell."""
    mark = re.escape(separator)
    cell = rf'{mark}(?: *"((?:[^"]|"")*+)" *(?={mark}|$)|([^{mark}]*))'
    found = re.findall(cell, separator + line)
    return [quoted.replace('""', '"') or plain for quoted, plain in found]


def _given_separator(request: Request) -> str | None:
    separator = request.options.separator
    if separator in ("tab", "\\t") or (separator is None and request.options.format == "tsv"):
        return "\t"
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise SnasaError(f"--separator {separator!r} must be one character, like ';', or tab.")
    return separator
