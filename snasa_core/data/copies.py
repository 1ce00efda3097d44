"""Copies of a post, in one file or several, become one post that has the columns of them all."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.posts import with_column
from snasa_core.data.taking import take


def merge_copies(copies: pa.Table) -> pa.Table:
    """One row per `row_key`: its earliest copy, with the `extra` columns of all its copies.

    Where copies disagree, values decide and the order of rows does not: the earliest time wins, and
    in each other column the value of the earliest copy that has one.
    """
    if not len(copies):
        return copies
    extra = copies["extra"].combine_chunks()
    ranks = copies.select(["row_key", "time"])
    ranks = ranks.append_column("cell_count", pa.array(np.diff(extra.offsets)))
    best_first = [("row_key", "ascending"), ("time", "ascending"), ("cell_count", "descending")]
    order = pc.sort_indices(ranks, best_first).to_numpy()
    row_keys, first = np.unique(copies["row_key"].to_numpy()[order], return_index=True)
    merged = take(copies, order[first])

    cells = _best_cells(copies, extra)
    offsets = np.append(np.searchsorted(cells["row_key"], row_keys), len(cells)).astype(np.int32)
    names = cells["name_first"].combine_chunks()
    values = cells["value_first"].combine_chunks()
    return with_column(merged, "extra", pa.MapArray.from_arrays(offsets, names, values))


def _best_cells(copies: pa.Table, extra: pa.MapArray) -> pa.Table:
    """A row for each post and each of its extra columns, whose names are compared without case."""
    copy_of_cell = np.repeat(np.arange(len(copies)), np.diff(extra.offsets))
    pairs = extra.values[extra.offsets[0].as_py() : extra.offsets[-1].as_py()]
    names, values = pairs.flatten()
    cells = copies.select(["row_key", "time"]).take(copy_of_cell)
    cells = cells.append_column("name", names)
    cells = cells.append_column("value", values)
    cells = cells.append_column("column", pc.utf8_lower(names))
    cells = cells.append_column("blank", pc.equal(pc.utf8_trim_whitespace(values), ""))
    best_first = ["row_key", "column", "blank", "time", "value", "name"]
    cells = cells.sort_by([(name, "ascending") for name in best_first])
    # With several threads, "first" would not keep the order.
    groups = cells.group_by(["row_key", "column"], use_threads=False)
    best = groups.aggregate([("name", "first"), ("value", "first")])
    return best.sort_by([("row_key", "ascending"), ("column", "ascending")])


def agreed_labels(copies: pa.Table) -> pa.Table:
    """The `label` of each `row_key` whose labelled copies all say the same."""
    labelled = copies.select(["row_key", "label"]).drop_null()
    found = labelled.group_by("row_key").aggregate([("label", "min"), ("label", "max")])
    found = found.filter(pc.field("label_min") == pc.field("label_max"))
    return pa.table({"row_key": found["row_key"], "label": found["label_min"]})


def look_up(table: pa.Table, key: str, column: str, wanted: pa.ChunkedArray) -> pa.ChunkedArray:
    """The table's `column` for each wanted value of its `key`, or null where it has no such row."""
    return table[column].take(pc.index_in(wanted, table[key].combine_chunks()))
