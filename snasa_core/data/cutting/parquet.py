"""Parquet files: the other rows keep their types, and the file its metadata and compression."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from snasa_core.data.cutting.rows import CannotCut, FileRows, Target
from snasa_core.readers.opening import open_bytes


def cut_parquet(
    rows: FileRows, doomed: np.ndarray, target: Target, path: Path
) -> np.ndarray | None:
    if not doomed.any():
        return None
    with open_bytes(rows.source.path) as file:
        parquet = pq.ParquetFile(pa.py_buffer(file.read()))
    table = parquet.read()
    if len(table) != len(doomed):
        raise CannotCut("its rows are not one post each")
    table = table.filter(~doomed)
    for position, field in enumerate(table.schema):
        # A column of categories would keep the values that no row has any more.
        if pa.types.is_dictionary(field.type):
            table = table.set_column(position, field, _with_used_categories(table[position]))
    codec = parquet.metadata.row_group(0).column(0).compression
    pq.write_table(table, path, compression={"UNCOMPRESSED": "NONE"}.get(codec, codec))
    return doomed


def _with_used_categories(column: pa.ChunkedArray) -> pa.DictionaryArray:
    whole = column.combine_chunks()
    used = np.unique(whole.indices.drop_null())
    indices = np.searchsorted(used, whole.indices.fill_null(0))
    missing = whole.is_null().to_numpy(zero_copy_only=False)
    return pa.DictionaryArray.from_arrays(
        pa.array(indices, whole.type.index_type, mask=missing),
        whole.dictionary.take(used),
        ordered=whole.type.ordered,
    )
