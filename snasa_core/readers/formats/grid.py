"""What CSV files and worksheets share: finding the header, and fitting rows to it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from snasa_core.base.errors import SnasaError
from snasa_core.readers.columns import Request, is_label, mostly, roles_named
from snasa_core.readers.labels import is_sentiment, is_yes_or_no
from snasa_core.readers.limits import MAX_COLUMNS
from snasa_core.readers.records import NOT_A_POST, Row, Sample

# The line on which a row starts, its size in characters, and its cells. Never a blank row.
GridRow = tuple[int, int, list[str]]

_TITLE_ROWS = 30
_TOTALS = {"Total", "TOTAL", "Grand Total"}
_WORD = re.compile(r"[^\W\d]{2}")
_NUMBER = re.compile(r"\s*[+-]?\d[\d.,]*([eE]\+\d+)?\s*")
# SemEval's download script appends the time to a few rows.
_STRAY_TIME = re.compile(r"\w{3} \w{3} \d\d [\d:]{8} \+0000 \d{4}")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    # The header as written; None if there is none, and the columns are named 1, 2, ...
    header: list[str] | None
    first_line: int
    notes: tuple[str, ...] = ()

    def fit(self, rows: Iterable[GridRow]) -> Iterator[Row]:
        """The rows of data, each with one cell for each name."""
        width, header, first_line = len(self.names), self.header, self.first_line
        for line, size, cells in rows:
            if line < first_line:
                continue
            problem = None
            if cells == header:
                problem = f"{NOT_A_POST}the header again"
            elif cells[0] in _TOTALS and width > 1 and not _WORD.search("".join(cells[1:])):
                problem = f"{NOT_A_POST}a row of totals"
            if len(cells) != width:
                surplus = "".join(cells[width:]).strip()
                if len(cells) < width or (surplus and not _STRAY_TIME.fullmatch(surplus)):
                    problem = f"malformed row: {len(cells)} cells where {width} are expected"
                cells = (cells + [""] * width)[:width]
            yield line, size, cells, problem

    def keeps_blanks(self, request: Request) -> bool:
        """In a single column, a blank row is an empty text, and its prediction needs a place."""
        return len(self.names) == 1 and not request.labels

    def sample(self, head: list[GridRow]) -> Sample:
        rows = [cells for _, _, cells, problem in self.fit(head) if not problem]
        return {name: [cells[i] for cells in rows] for i, name in enumerate(self.names)}


def find_layout(head: list[GridRow], request: Request) -> Layout:
    """The layout of a table, from its first rows."""
    rows = [cells for _, _, cells in head]
    if not rows:
        return Layout(["1"], None, 0)
    at = None if request.options.header is False else named_header(rows, request)
    if at is None:
        # A title is a lone cell above a table of several columns.
        several = 2 * sum(_filled(cells) > 1 for cells in rows) > len(rows)
        start = next(i for i, cells in enumerate(rows) if not several or _filled(cells) > 1)
        header = request.options.header
        if not (_starts_with_header(rows[start:]) if header is None else header):
            width = min(usual_width(rows[start:])[0], max(map(_extent, rows)))
            return Layout(_names([""] * width), None, 0)
        at = start
    width = min(len(rows[at]), max(map(_extent, rows[at:])))
    notes = (f"the header is on line {head[at][0]}; what is above it was left out",) if at else ()
    return Layout(_names(rows[at][:width]), rows[at], head[at][0] + 1, notes)


def named_header(rows: list[list[str]], request: Request) -> int | None:
    """The index of the row that names the most roles, among those above the first label."""
    best, best_score = None, (0, 0)
    for index, cells in enumerate(rows[:_TITLE_ROWS]):
        roles = roles_named(cells, request)
        if len(roles) < 2 and any(
            len(cell) < 40
            and is_sentiment(cell)
            and not _heads(cell, _column(rows[index + 1 :], i))
            for i, cell in enumerate(cells)
        ):
            break
        if len(roles) < 2 and any(map(_NUMBER.fullmatch, cells)):
            continue  # Data, or a note above the table such as "Date, 2024".
        if _filled(cells) == 1:
            wider = any(_filled(row) > 1 for row in rows[index + 1 : index + 20])
            if request.main_role not in roles or (index and wider) or index > 2:
                continue
        elif len(roles) < 2 and any(_filled(row) >= _filled(cells) for row in rows[:index]):
            continue  # Rows like it came before, so it is data that happens to say "review".
        if roles and (score := (len(roles), _filled(cells))) > best_score:
            best, best_score = index, score
    return best


def usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    width, count = Counter(map(len, rows)).most_common(1)[0]
    return width, count / len(rows)


def _starts_with_header(rows: list[list[str]]) -> bool:
    """Whether a first row without any usual name differs in kind from those below it."""
    first, below = rows[0], rows[1:]
    verdicts = set()
    for index, cell in enumerate(first):
        column = _column(below, index)
        if not cell.strip():
            continue
        if _heads(cell, column):
            verdicts.add(True)
        elif is_label(cell) or _NUMBER.fullmatch(cell) or cell in column:
            verdicts.add(False)
        elif mostly(lambda value: is_label(value) or _NUMBER.fullmatch(value), column):
            verdicts.add(True)
    if not verdicts and _filled(first) == 1 and (not below or len(" ".join(first).split()) > 1):
        return False
    if len(verdicts) != 1:
        raise SnasaError(
            f"starts with {' | '.join(first)[:100]!r}, which could be column names or data. "
            "Say which with --header or --no-header."
        )
    return verdicts.pop()


def _heads(cell: str, column: list[str]) -> bool:
    """Whether a word, even one like `positive`, is the name of the flags or scores under it."""

    def is_value(value: str) -> bool:
        return is_yes_or_no(value) or _NUMBER.fullmatch(value) is not None

    return not is_value(cell) and mostly(is_value, column) and not any(map(is_sentiment, column))


def _column(rows: list[list[str]], index: int) -> list[str]:
    return [cells[index] for cells in rows if index < len(cells)]


def _names(header: list[str]) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise SnasaError(f"has more than {MAX_COLUMNS:,} columns. Save only those you need.")
    names: list[str] = []
    for position, cell in enumerate(header, 1):
        name = cell.strip() or str(position)
        while name in names:
            name += f" ({position})"
        names.append(name)
    return names


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _extent(cells: list[str]) -> int:
    return max(position for position, cell in enumerate(cells, 1) if cell.strip())
