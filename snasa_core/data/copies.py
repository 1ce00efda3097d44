"""Copies of a post, in one file or several, become one post that has the columns of them all."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def merge_copies(copies: pa.Table) -> pa.Table:
    """One row per `row_key`: its fullest copy, with the `time` and `extra` of all its copies.

    Where copies disagree, values decide and the order of rows does not: the earliest time wins, and
    in each other column the value of the earliest copy that has one.
    """
    if not len(copies):
        return copies
    extra = copies["extra"].combine_chunks()
    widths = np.diff(extra.offsets)
    ranks = copies.select(["row_key", "time"]).append_column("narrowness", pa.array(-widths))
    order = pc.sort_indices(ranks, [(name, "ascending") for name in ranks.column_names]).to_numpy()
    keys, first = np.unique(copies["row_key"].to_numpy()[order], return_index=True)
    merged = copies.take(order[first])

    cells = copies.select(["row_key", "time"]).take(np.repeat(np.arange(len(copies)), widths))
    pairs = extra.values[extra.offsets[0].as_py() : extra.offsets[-1].as_py()]
    names, values = pairs.flatten()
    cells = cells.append_column("name", names).append_column("value", values)
    cells = cells.append_column("column", pc.utf8_lower(names))
    cells = cells.append_column("blank", pc.equal(pc.utf8_trim_whitespace(values), ""))
    by = ["row_key", "column", "blank", "time", "value", "name"]
    cells = cells.sort_by([(name, "ascending") for name in by])
    cells = cells.group_by(["row_key", "column"], use_threads=False).aggregate(
        [("name", "first"), ("value", "first")]
    )
    cells = cells.sort_by([("row_key", "ascending"), ("column", "ascending")])
    offsets = np.append(np.searchsorted(cells["row_key"], keys), len(cells)).astype(np.int32)
    columns = (cells[name].combine_chunks() for name in ("name_first", "value_first"))
    united = pa.MapArray.from_arrays(offsets, *columns)
    return merged.set_column(merged.column_names.index("extra"), "extra", united)


def agreed_labels(copies: pa.Table) -> pa.Table:
    """The `label` of each `row_key` whose labelled copies all say the same."""
    labelled = copies.select(["row_key", "label"]).drop_null()
    found = labelled.group_by("row_key").aggregate([("label", "min"), ("label", "max")])
    found = found.filter(pc.field("label_min") == pc.field("label_max"))
    return pa.table({"row_key": found["row_key"], "label": found["label_min"]})


def look_up(table: pa.Table, key: str, column: str, wanted: pa.ChunkedArray) -> pa.ChunkedArray:
    """The table's `column` for each wanted value of its `key`, or null where it has no such row."""
    return table[column].take(pc.index_in(wanted, table[key].combine_chunks()))
