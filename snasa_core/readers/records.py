"""What every format hands to the reader: named columns of strings, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits

# A problem that starts like this marks a record that is no post, rather than a damaged one.
NOT_A_POST = "not a post: "
# This stands for a workbook's formula that has no stored result.
UNCALCULATED = "#UNCALCULATED!"

Cells = Sequence[str | None]
# A row is the line on which it starts, its size in characters, a cell per column, and its problem.
# It is a plain tuple, because one is made for every record of a file.
Row = tuple[int, int, Cells, str | None]
Sample = dict[str, list[str | None]]


class NoPosts(SnasaError):
    """The file holds no posts at all, so nothing is lost if an archive is read without it."""


@dataclass(frozen=True)
class Chunk:
    """Some records, by column. `problems` is null for each record that is sound."""

    lines: pa.Array
    cells: dict[str, pa.Array]
    problems: pa.Array
    # Where a format has types, these are the same columns as they are stored.
    typed: dict[str, pa.Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Records:
    """A file as its format's reader has opened it. Each call of `chunks` starts from the top."""

    format: str
    names: list[str]
    chunks: Callable[[], Iterator[Chunk]]
    # Which column plays which role. Unless the format settles that, it is filled in later.
    roles: dict[str, str] = field(default_factory=dict)
    # Whether it is a table whose columns have numbers for names.
    headerless: bool = False
    # What the format's own labels mean, unless the user says otherwise.
    label_map: dict[str, str] = field(default_factory=dict)
    # For a column of numbers, the column with the names that the file's metadata gives them.
    class_names: dict[str, str] = field(default_factory=dict)
    # The type of each column that chunks also have as `typed`.
    types: dict[str, pa.DataType] = field(default_factory=dict)
    # The type of the values behind each column's cells, where the format shows it.
    value_types: dict[str, pa.DataType] = field(default_factory=dict)
    # The column that says which sheet or file a row is from.
    part_column: str | None = None
    notes: list[str] = field(default_factory=list)
    # These are said only if no labels are found.
    unlabelled_notes: list[str] = field(default_factory=list)

    @cached_property
    def sample(self) -> Sample:
        """The first of the rows that have no problem, by column."""
        sample: Sample = {name: [] for name in self.names}
        wanted = limits.SAMPLE_ROWS
        chars = 0
        for chunk in self.chunks():
            for name, cells in chunk.cells.items():
                first = cells.filter(chunk.problems.is_null())[:wanted].to_pylist()
                sample[name] += first
                chars += sum(map(len, filter(None, first)))
            wanted -= chunk.problems.null_count
            if wanted <= 0 or chars > limits.SAMPLE_CHARS:
                break
        return sample

    def with_roles(self, roles: dict[str, str]) -> "Records":
        """The same records with these roles. The sample is not read again."""
        records = replace(self, roles=roles)
        vars(records)["sample"] = self.sample
        return records


def fixed_records(file_format: str, roles: list[str], rows: Callable[[], Iterable[Row]]) -> Records:
    """The records of a format that always has the same columns, each named after its role."""
    return Records(
        file_format, roles, lambda: chunked(roles, rows()), {role: role for role in roles}
    )


def with_blanks(rows: Iterable[Row], first_line: int = 1, spanning: bool = False) -> Iterator[Row]:
    """Rows of one column, and an empty one for each line that was skipped before any of them.

    If `spanning`, a line feed in a cell takes up a line of the file.
    """
    expected = max(first_line, 1)
    for row in rows:
        line, _, cells, _ = row
        for blank in range(expected, line):
            yield blank, 0, [""], None
        yield row
        expected = line + 1
        if spanning and cells[0]:
            expected += cells[0].count("\n")


def chunked(names: Sequence[str], rows: Iterable[Row]) -> Iterator[Chunk]:
    """Gather rows into chunks of bounded size."""
    # The cells are in one flat list, because a list per row would keep the garbage collector busy.
    lines: list[int] = []
    cells: list[str | None] = []
    problems: list[str | None] = []
    size = 0

    def chunk() -> Chunk:
        width = len(names)
        columns = {name: pa.array(cells[i::width], pa.string()) for i, name in enumerate(names)}
        return Chunk(pa.array(lines, pa.int64()), columns, pa.array(problems, pa.string()))

    for line, chars, row, problem in rows:
        lines.append(line)
        cells += row
        problems.append(problem)
        size += chars + 8 * len(row)
        if size >= limits.BATCH_CHARS or len(lines) >= limits.BATCH_ROWS:
            yield chunk()
            lines.clear()
            cells.clear()
            problems.clear()
            size = 0
    if lines:
        yield chunk()
