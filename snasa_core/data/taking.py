"""Picking and ordering rows of any size.

Arrow's own `take` and `sort_by` first join a column's chunks, and so fail above 2 GB of text, even
for one row.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MOST_BYTES = 2**30  # that Arrow is given at once


def take(rows: pa.Table, positions: np.ndarray | pa.Array | pa.ChunkedArray) -> pa.Table:
    """The rows at these positions, in that order."""
    if rows.nbytes <= MOST_BYTES or len(rows) == 1:
        return rows.take(positions)
    positions = np.asarray(positions, np.int64)
    wanted = np.zeros(len(rows), bool)
    wanted[positions] = True
    if not wanted.all():
        return take(rows.filter(wanted), wanted.cumsum()[positions] - 1)
    return pa.concat_tables(take(rows, half) for half in np.array_split(positions, 2))


def sort_by(rows: pa.Table, order: list[tuple[str, str]]) -> pa.Table:
    """`order` has columns, each with "ascending" or "descending"."""
    return take(rows, pc.sort_indices(rows, order))
