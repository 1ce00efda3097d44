"""What every format hands to the reader: named columns of strings, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from snasa_core.readers import limits

# A problem that starts like this marks a record that is no post, rather than a damaged one.
NOT_A_POST = "not a post: "

Cells = Sequence[str | None]
# A row is the line on which it starts, its size in characters, a cell per column, and its problem.
# It is a plain tuple, because one is made for every record of a file.
Row = tuple[int, int, Cells, str | None]
Sample = dict[str, list[str | None]]


@dataclass(frozen=True)
class Chunk:
    """Some records, by column. `problems` is null for each record that is sound."""

    lines: pa.Array
    cells: dict[str, pa.Array]
    problems: pa.Array


@dataclass(frozen=True)
class Records:
    """A file as its format's reader has opened it. Each call of `chunks` starts from the top."""

    format: str
    names: list[str]
    chunks: Callable[[], Iterator[Chunk]]
    # Which column plays which role, where the format settles that.
    roles: dict[str, str] | None = None
    # What the format's own labels mean, unless the user says otherwise.
    label_map: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def sample(self) -> Sample:
        """The first of the rows that have no problem, by column."""
        sample: Sample = {name: [] for name in self.names}
        wanted = limits.SAMPLE_ROWS
        for chunk in self.chunks():
            for name, cells in chunk.cells.items():
                sample[name] += cells.filter(chunk.problems.is_null())[:wanted].to_pylist()
            wanted -= chunk.problems.null_count
            if wanted <= 0:
                break
        return sample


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
