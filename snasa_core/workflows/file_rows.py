"""The rows of some files, as they are understood or as a model scores them."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.progress import progress
from snasa_core.readers.ids import made_up_ids
from snasa_core.readers.reading import ROWS, Reading

if TYPE_CHECKING:
    from snasa_core.models.model import Model
    from snasa_core.models.routing import Router

_LISTED = 20
log = logging.getLogger(__name__)


def understood(readings: dict[Path, Reading], *, carry: bool = False) -> Iterator[pa.Table]:
    """The usable rows. The others are logged. `carry` adds their place and `extra` columns."""
    rejected = 0
    for path, rows in _numbered(readings):
        bad = rows.filter(rows["problem"].is_valid())
        for row in bad[: max(_LISTED - rejected, 0)].to_pylist():
            log.warning("%s, line %s is left out: %s", path.name, row["line"], row["problem"])
        rejected += len(bad)
        rows = rows.filter(rows["problem"].is_null())
        rows = rows.append_column("file", pa.repeat(str(path), len(rows)))
        yield rows.select(["id", "text", "label", *(["file", "line", "extra"] if carry else [])])
    if rejected > _LISTED:
        log.warning("%s rows are left out in all.", f"{rejected:,}")


def scored(
    model: "Model | Router", readings: dict[Path, Reading], *, carry: bool, typed: bool = False
) -> Iterator[pa.Table]:
    """A row for each post, in order. One that cannot be scored has no label, and says why.

    Carried columns are text. If `typed`, those that all the files store in one type keep it.
    """
    extra = dict.fromkeys(name for one in readings.values() for name in one.extra_columns)
    with_types = [name for name in extra if typed and _has_one_type(name, readings)]
    dropped = Counter[str]()
    unscored = Counter[str]()
    routed = Counter[str]()
    out_of_scope = 0
    for path, rows in _numbered(readings, with_types):
        dropped.update(rows["problem"].filter(rows["dropped"]).to_pylist())
        rows = rows.filter(pc.invert(rows["dropped"]))
        unscored.update(rows["problem"].drop_null().to_pylist())
        scores = model.predict_table(pc.if_else(rows["problem"].is_null(), rows["text"], None))
        out_of_scope += scores["in_scope"].combine_chunks().false_count
        if "model" in scores.column_names:
            routed.update(scores["model"].drop_null().to_pylist())
        columns = {"id": rows["id"], "text": rows["text"]}
        columns |= dict(zip(scores.column_names, scores.columns, strict=True))
        columns["problem"] = rows["problem"]
        if len(readings) > 1:
            columns["file"] = pa.repeat(str(path), len(rows))
        for name in extra if carry else []:
            free = free_name(name, columns)
            if f"extra.{name}" in rows.column_names:
                columns[free] = rows[f"extra.{name}"]
            else:
                columns[free] = pc.map_lookup(rows["extra"], name, "first")
        yield pa.table(columns)
    for name, count in routed.most_common():
        log.info("%s rows went to %s.", f"{count:,}", name)
    if out_of_scope:
        log.warning("%s rows are out of the model's scope: see `in_scope`.", f"{out_of_scope:,}")
    for reason, count in unscored.most_common(_LISTED):
        log.warning("%s rows have no label: %s", f"{count:,}", reason)
    for reason, count in dropped.most_common(_LISTED):
        log.warning("%s records are left out: %s", f"{count:,}", reason)


def free_name(name: str, taken: Collection[str]) -> str:
    """A user's column gives way to one of ours with the same name."""
    while name in taken:
        name = f"input_{name}"
    return name


def _has_one_type(name: str, readings: dict[Path, Reading]) -> bool:
    types = {reading.extra_types.get(name) for reading in readings.values()}
    return len(types) == 1 and None not in types


def _numbered(
    readings: dict[Path, Reading], typed: Collection[str] = ()
) -> Iterator[tuple[Path, pa.Table]]:
    """A row with no id of its own is named by its position, from 1. There is always a batch."""
    count = 0
    for path, reading in readings.items():
        for rows in progress(reading.batches(typed), path.name):
            prefix = "row-" if "id" in reading.columns else ""  # it must not pass for another's id
            positions = made_up_ids(count, len(rows), prefix)
            count += len(rows)
            yield (
                path,
                rows.set_column(ROWS.names.index("id"), "id", pc.coalesce(rows["id"], positions)),
            )
    if not count:
        yield Path(), ROWS.empty_table()
