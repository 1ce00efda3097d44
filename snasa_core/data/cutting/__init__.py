"""Rewrite a user's file without the forgotten posts, and otherwise as it is.

Each format has a cutter. What it writes is read again, and counts only if it gives exactly the
other rows, with the same labels and times. Anything else raises CannotCut.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.cutting.archive import cut_archive, has_files
from snasa_core.data.cutting.json_text import cut_json
from snasa_core.data.cutting.labels import cut_labels
from snasa_core.data.cutting.parquet import cut_parquet
from snasa_core.data.cutting.plain import cut_lines, cut_tass
from snasa_core.data.cutting.rows import CannotCut, Cut, FileRows, Target, table_of
from snasa_core.data.cutting.workbook import cut_workbook, has_several_worksheets
from snasa_core.data.marks import Marks, cells_of, column_of
from snasa_core.data.sheets import ANSWER
from snasa_core.readers.names import surroundings_on_disk
from snasa_core.readers.opening import open_bytes
from snasa_core.readers.options import Source
from snasa_core.readers.reading import read

# A cutter writes the new file to the path, and gives the mask of the rows that it left out. It
# gives None if the file can stay as it is.
type Cutter = Callable[[FileRows, np.ndarray, Target, Path], np.ndarray | None]

_BY_LINES = ["csv", "tsv", "conll", "fasttext", "label-first", "label-last", "lines", "document"]
CUTTERS: dict[str, Cutter] = dict.fromkeys(_BY_LINES, cut_lines) | {
    "json": cut_json,
    "jsonl": cut_json,
    "parquet": cut_parquet,
    "tass": cut_tass,
    "xlsx": cut_workbook,
}
# The reader adds these columns only while a workbook or archive has several parts.
_NAMES_OF_PARTS = ("sheet", "file")
# Files that start like this are compressed or encoded, so a search of their bytes finds nothing.
_OPAQUE = (b"PK\x03\x04", b"PAR1", b"%PDF-", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc")


def cut(source: Source, target: Target, folder: Path) -> Cut | None:
    """Write the new file into an empty folder, under its own name. None if it needs no change."""
    # The new file is read as if it lay in the old one's place.
    surroundings = source.surroundings or surroundings_on_disk(source.path, source.options)
    source = replace(source, surroundings=surroundings, fields=target.marks.nested_fields)
    try:
        rows = FileRows.open(source)
        doomed = rows.doomed(target)
    except SnasaError as error:
        reason = str(error).removeprefix(f"{source.path}: ").rstrip(".")
        if may_hold(source.path, target.marks):
            raise CannotCut(f"it may have the posts, and cannot be read ({reason})") from None
        return None
    cutters = CUTTERS | {"zip": partial(cut_archive, cut_file=cut)}
    cutter = cutters.get(rows.reading.format, _refuse)
    path = folder / source.path.name
    removed = cutter(rows, doomed, target, path)
    if removed is None:
        return None

    new = replace(source, path=path)
    labels = None
    others = _cells(rows.table.filter(~removed))
    if others:
        _require_same(others, lambda: _cells(FileRows.open(new).table))
    if others and not rows.is_sheet:
        labels = _check_labels(source, new, rows.table, removed)
    if not others and _has_more_parts(rows, path):
        raise CannotCut("all its posts are to be forgotten, but it has other parts too")
    is_spent = not others or _loses_its_answers(rows.table, removed)
    return Cut(path, labels, rows.with_roles_as_cells(rows.table.filter(removed)), is_spent)


def may_hold(path: Path, marks: Marks) -> bool:
    """Whether a file that is not read as rows has the value or a text, or could be hiding them."""
    try:
        with open_bytes(path) as file:
            content = file.read()
    except SnasaError:
        return True
    if content.startswith(_OPAQUE):
        return True
    for encoding in ("utf-8", "cp1252", "utf-16-le", "utf-16-be"):
        lines = content.decode(encoding, "ignore").splitlines()
        cells = [cell for line in lines for cell in re.split(r'[\x00-\x1f,;|"<>]', line)]
        if marks.traced_in(pa.array(lines, pa.string())).any():
            return True
        if marks.is_value(pa.array(cells, pa.string())).any():
            return True
    return False


def _refuse(rows: FileRows, doomed: np.ndarray, target: Target, path: Path) -> None:
    if doomed.any():
        raise CannotCut(f"snasa does not write its format, {rows.reading.format}")


def _has_more_parts(rows: FileRows, path: Path) -> bool:
    """Whether the new file has worksheets or members that would be lost if it were deleted."""
    if rows.reading.format == "zip":
        return has_files(path)
    return rows.reading.format == "xlsx" and has_several_worksheets(path)


def _loses_its_answers(rows: pa.Table, removed: np.ndarray) -> bool:
    positions, answers = column_of(rows, ANSWER)
    answered = positions[pc.not_equal(answers, "").to_numpy(zero_copy_only=False)]
    return bool(len(answered) and removed[answered].all())


def _is_filled(rows: pa.Table) -> np.ndarray:
    filled = pc.not_equal(rows["text"], "").to_numpy().copy()
    row_of_cell, _, values = cells_of(rows)
    filled[row_of_cell[pc.not_equal(values, "").to_numpy(zero_copy_only=False)]] = True
    return filled


def _cells(rows: pa.Table) -> list[tuple]:
    """Each row's content. Blank rows do not count, since a workbook keeps the emptied ones."""
    rows = rows.filter(_is_filled(rows))
    columns = (rows[name].to_pylist() for name in ("id", "text", "extra"))
    return [
        (id, text, {name: cell for name, cell in extra if name not in _NAMES_OF_PARTS})
        for id, text, extra in zip(*columns, strict=True)
    ]


def _check_labels(old: Source, new: Source, rows: pa.Table, removed: np.ndarray) -> Path | None:
    """See that the other rows keep their labels and times. Gives the new file of labels, if any."""
    try:
        before = table_of(read(old, strict_columns=False))
    except SnasaError:
        if old.labels:
            raise CannotCut(f"it does not fit its labels in {old.labels.name}") from None
        return None  # The file was set aside for its labels, and so it will be again.
    if len(before) != len(rows):
        # Blank lines are rows only when a file is read without its labels.
        removed = np.isin(before["line"], rows["line"].filter(removed))
    labels = None
    if old.labels:
        labels = new.path.parent / "labels" / old.labels.name
        labels.parent.mkdir()
        ids = set(before["id"].filter(removed).to_pylist())
        ids -= set(before["id"].filter(~removed).to_pylist())
        if not cut_labels(old, removed, ids, labels):
            labels = None
    new = replace(new, labels=labels or old.labels)

    def meanings(table: pa.Table) -> list[dict]:
        usable = table.filter(table["problem"].is_null())
        return usable.select(["text", "label", "time"]).to_pylist()

    expected = meanings(before.filter(~removed))
    _require_same(expected, lambda: meanings(table_of(read(new, strict_columns=False))))
    return labels


def _require_same(expected: list, read_again: Callable[[], list]) -> None:
    try:
        is_same = read_again() == expected
    except SnasaError as error:
        reason = str(error).partition(": ")[2].rstrip(".")
        raise CannotCut(f"without those rows it could not be read ({reason})") from None
    if not is_same:
        raise CannotCut("without those rows, its others would be read differently")
