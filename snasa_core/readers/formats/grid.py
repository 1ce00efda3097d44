"""What CSV files and worksheets share: finding the header, and fitting rows to it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.cells import NUMBER, is_label, is_value, mostly, word_count
from snasa_core.readers.columns import Request, roles_named
from snasa_core.readers.labels import is_sentiment, is_yes_or_no
from snasa_core.readers.limits import MAX_COLUMNS, MAX_LABEL_CHARS
from snasa_core.readers.records import NOT_A_POST, Chunk, Records, Row

# A row is the line on which it starts, its size in characters, and its cells. It is never blank.
GridRow = tuple[int, int, list[str]]

_TITLE_ROWS = 30
_TOTALS = {"Total", "TOTAL", "Grand Total"}
_WORD = re.compile(r"[^\W\d]{2}")
# SemEval's download script appends the time to a few rows.
STRAY_TIME = re.compile(r"\w{3} \w{3} \d\d [\d:]{8} \+0000 \d{4}")


@dataclass(frozen=True)
class Layout:
    """A table's columns, and the line on which its data starts."""

    names: list[str]
    # This is the header as written. Without one, the columns are named 1, 2, ...
    header: list[str] | None
    first_line: int
    notes: tuple[str, ...] = ()

    def fit(self, rows: Iterable[GridRow]) -> Iterator[Row]:
        """The rows of data, each with one cell for each name."""
        width = len(self.names)
        for line, size, cells in rows:
            if line < self.first_line:
                continue
            problem = None
            if cells == self.header:
                problem = f"{NOT_A_POST}the header again"
            elif cells[0] in _TOTALS and width > 1 and not _WORD.search("".join(cells[1:])):
                problem = f"{NOT_A_POST}a row of totals"
            if len(cells) != width:
                surplus = "".join(cells[width:]).strip()
                too_many = surplus and not STRAY_TIME.fullmatch(surplus)
                if len(cells) < width or too_many:
                    problem = f"malformed row: {len(cells)} cells where {width} are expected"
                cells = padded(cells, width)
            yield line, size, cells, problem

    def keeps_blanks(self, request: Request) -> bool:
        """In a single column, a blank row is an empty text, and its prediction needs a place."""
        return len(self.names) == 1 and not request.labels

    def records(self, file_format: str, chunks: Callable[[], Iterator[Chunk]]) -> Records:
        return Records(
            file_format, self.names, chunks, headerless=self.header is None, notes=list(self.notes)
        )


def first_rows(rows: Iterable[GridRow]) -> list[GridRow]:
    """The rows from which a table's layout is judged."""
    head = []
    chars = 0
    for row in islice(rows, limits.SAMPLE_ROWS):
        head.append(row)
        _, size, cells = row
        chars += size + 8 * len(cells)
        if chars > limits.SAMPLE_CHARS:
            break
    return head


def find_layout(head: list[GridRow], request: Request) -> Layout:
    """The layout of a table, from its first rows."""
    # One column over the limit is enough to have the table refused.
    rows = [cells[: MAX_COLUMNS + 1] for _, _, cells in head]
    if not rows:
        return Layout(["1"], None, 0)
    has_header = request.options.header
    header_at = None if has_header is False else named_header(rows, request)
    if header_at is None:
        start = _first_below_title(rows)
        if has_header is None:
            has_header = _starts_with_header(rows[start:])
        if not has_header:
            width, _ = usual_width(rows[start:])
            width = min(width, max(_extent(cells) for cells in rows if len(cells) == width))
            return Layout(_names([""] * width), None, 0)
        header_at = start

    line, _, header = head[header_at]
    width = max(_extent(cells) for cells in rows[header_at:] if len(cells) <= len(header))
    notes: tuple[str, ...] = ()
    if header_at > 0:
        notes = (f"the header is on line {line}; what is above it was left out",)
    return Layout(_names(header[:width]), header, line + 1, notes)


def named_header(rows: list[list[str]], request: Request) -> int | None:
    """The index of the row that names the most roles, among those above the first label."""
    best = None
    best_score = (0, 0)
    for index, cells in enumerate(rows[:_TITLE_ROWS]):
        roles = roles_named(cells, request)
        # A row that names two roles is no data, whatever else is in it.
        may_be_data = len(roles) < 2
        if may_be_data and _has_label(rows, index):
            break
        if may_be_data and any(map(NUMBER.fullmatch, cells)):
            continue  # This is data, or a note above the table such as "Date, 2024".
        if _filled(cells) == 1:
            above_wider_rows = any(_filled(row) > 1 for row in rows[index + 1 : index + 20])
            near_the_top = index == 0 or (index <= 2 and not above_wider_rows)
            if request.main_role not in roles or not near_the_top:
                continue
        elif may_be_data and any(_filled(row) >= _filled(cells) for row in rows[:index]):
            continue  # Rows like it came before, so it is data that happens to say "review".
        score = (len(roles), _filled(cells))
        if roles and score > best_score:
            best = index
            best_score = score
    return best


def usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    width, count = Counter(map(len, rows)).most_common(1)[0]
    return width, count / len(rows)


def padded(cells: list[str], width: int) -> list[str]:
    """Exactly `width` cells: empty ones are added, or the last ones are cut off."""
    return (cells + [""] * width)[:width]


def _first_below_title(rows: list[list[str]]) -> int:
    """The index of a table's first row. A title is a lone cell above several columns."""
    wide = [index for index, cells in enumerate(rows) if _filled(cells) > 1]
    return wide[0] if len(wide) > len(rows) / 2 else 0


def _has_label(rows: list[list[str]], index: int) -> bool:
    """Whether a row has a sentiment that is a label, and not the name of a column."""
    return any(
        len(cell) < MAX_LABEL_CHARS
        and is_sentiment(cell)
        and not _heads(cell, _column(rows[index + 1 :], position))
        for position, cell in enumerate(rows[index])
    )


def _starts_with_header(rows: list[list[str]]) -> bool:
    """Whether a first row without any usual name differs in kind from those below it."""
    first, *below = rows
    like_header = False
    like_data = False
    for index, cell in enumerate(first):
        column = _column(below, index)
        if not cell.strip():
            continue
        if _heads(cell, column):
            like_header = True
        elif is_label(cell) or NUMBER.fullmatch(cell) or cell in column:
            like_data = True
        elif _is_name_above(cell, column, is_alone=len(first) == 1):
            like_header = True
    if like_header != like_data:
        return like_header
    is_lone_text = _filled(first) == 1 and (not below or len(" ".join(first).split()) > 1)
    if is_lone_text and not like_header:
        return False
    raise SnasaError(
        f"starts with {' | '.join(first)[:100]!r}, which could be column names or data. "
        "Say which with --header or --no-header."
    )


def _is_name_above(cell: str, column: list[str], is_alone: bool) -> bool:
    """Whether a cell stands above labels or numbers, or is one word above dates or sentences."""
    if mostly(lambda value: is_label(value) or NUMBER.fullmatch(value), column):
        return True
    if is_alone or is_value(cell) or word_count(cell) > 1:
        return False
    are_sentences = len(column) > 2 and all(word_count(value) > 2 for value in column)
    return are_sentences or mostly(is_value, column)


def _heads(cell: str, column: list[str]) -> bool:
    """Whether a word, even one like `positive`, is the name of the flags or scores under it."""

    def is_figure(value: str) -> bool:
        return is_yes_or_no(value) or NUMBER.fullmatch(value) is not None

    return not is_figure(cell) and mostly(is_figure, column) and not any(map(is_sentiment, column))


def _column(rows: list[list[str]], index: int) -> list[str]:
    return [cells[index] for cells in rows if index < len(cells)]


def _names(header: list[str]) -> list[str]:
    """A distinct name for each column. An empty or repeated one gets its position."""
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
    """How many cells are not blank."""
    return len([cell for cell in cells if cell.strip()])


def _extent(cells: list[str]) -> int:
    """How many cells there are up to the last one that is not blank."""
    return max((position for position, cell in enumerate(cells, 1) if cell.strip()), default=1)
