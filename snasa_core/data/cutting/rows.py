"""A file's rows as the reader gives them, and which of them are to be forgotten."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.data.marks import Marks, cells_of, column_key, column_of
from snasa_core.data.sheets import SUFFIXES, TICKET, keys_in_ticket
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import ROWS, Reading, read


class CannotCut(SnasaError):
    """A file cannot be rewritten without the forgotten posts and otherwise as it is."""


@dataclass(frozen=True)
class Target:
    """What to cut out of files."""

    marks: Marks
    # Where a sheet does not say whose a row is, a text of any length is known by its ticket.
    text_keys: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Cut:
    """A file without the forgotten posts."""

    path: Path
    labels: Path | None  # its file of labels, if that had to change too
    removed: pa.Table  # the rows that it lost
    is_spent: bool  # whether it is left without a post, or a sheet without an answer

    def count_own(self, marks: Marks) -> int:
        return int(marks.own(self.removed).sum())


@dataclass(frozen=True)
class FileRows:
    """Every record of a file, with each of its cells under `id`, `text` or `extra`."""

    source: Source
    reading: Reading

    @classmethod
    def open(cls, source: Source) -> "FileRows":
        """A sheet is read without the options of its corpus, as it is everywhere."""
        source = replace(source, labels=None)
        sheet = cls.open_sheet(source)
        return sheet or cls(source, read(source, labels=False, strict_columns=False))

    @classmethod
    def open_sheet(cls, source: Source) -> "FileRows | None":
        if source.path.suffix.lower() not in (*SUFFIXES, ".txt"):
            return None
        source = Source(source.path, ReadOptions(sheet=source.options.sheet))
        try:
            rows = cls(source, read(source, labels=False, strict_columns=False))
        except SnasaError:
            return None
        return rows if rows.is_sheet else None

    @property
    def is_sheet(self) -> bool:
        return TICKET in map(column_key, self.reading.extra_columns)

    @cached_property
    def table(self) -> pa.Table:
        return table_of(self.reading)

    @cached_property
    def times(self) -> list[datetime | None]:
        """When each row was posted, as far as that can be read."""
        with suppress(SnasaError):
            times = table_of(read(self.source, strict_columns=False))["time"]
            if len(times) == len(self.table):
                return times.to_pylist()
        return [None] * len(self.table)

    def own(self, marks: Marks) -> np.ndarray:
        """A mask of the rows that have the value itself."""
        return np.concatenate([np.zeros(0, bool), *(marks.own(rows) for rows in self._batches())])

    def doomed(self, target: Target) -> np.ndarray:
        """A mask of the rows to cut."""
        any_key = target.text_keys | target.marks.posts
        masks = [np.zeros(0, bool)]
        for rows in self._batches():
            found = target.marks.found_in(rows)
            positions, tickets = column_of(rows, TICKET)
            of_others = target.marks.of_others(rows)
            for position, ticket in zip(positions, tickets.to_pylist(), strict=True):
                known = target.marks.posts if of_others[position] else any_key
                found[position] |= not known.isdisjoint(keys_in_ticket(ticket))
            masks.append(found)
        return np.concatenate(masks)

    def with_roles_as_cells(self, rows: pa.Table) -> pa.Table:
        """The rows, with the id and the text also under the names that the file gives them."""
        roles = {role: self.reading.columns.get(role) for role in ("id", "text")}
        named = {name: role for role, name in roles.items() if name and column_key(name) != role}
        return _with_cells(rows, named)

    def _batches(self) -> Iterator[pa.Table]:
        for batch in self.table.to_batches():
            yield self.with_roles_as_cells(pa.Table.from_batches([batch]))


def table_of(reading: Reading) -> pa.Table:
    return pa.concat_tables([ROWS.empty_table(), *reading.batches()])


def _with_cells(rows: pa.Table, columns: dict[str, str]) -> pa.Table:
    """The rows with more cells in `extra`: under each key, those of the column that it maps to."""
    row_of_cell, names, values = cells_of(rows)
    for name, column in columns.items():
        row_of_cell = np.concatenate([row_of_cell, np.arange(len(rows))])
        names = pa.concat_arrays([names, pa.repeat(name, len(rows))])
        values = pa.concat_arrays([values, rows[column].combine_chunks().fill_null("")])
    order = np.argsort(row_of_cell, kind="stable")
    offsets = np.searchsorted(row_of_cell[order], np.arange(len(rows) + 1)).astype(np.int32)
    extra = pa.MapArray.from_arrays(offsets, names.take(order), values.take(order))
    return rows.drop_columns("extra").append_column("extra", extra)
