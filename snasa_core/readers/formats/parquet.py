"""Parquet, with every column turned into strings."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.columns import Request
from snasa_core.readers.formats.json_records import strings
from snasa_core.readers.opening import open_bytes
from snasa_core.readers.records import Chunk, Records


def read_parquet(request: Request, head: list[str]) -> Records:
    with _open(request) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    if len(set(names)) < len(names):
        raise SnasaError("has two columns of the same name. Rename one.")

    def chunks() -> Iterator[Chunk]:
        with _open(request) as file:
            line = 1
            for batch in file.iter_batches(_batch_rows(file), columns=names, use_threads=False):
                cells = {name: _strings(batch[name]) for name in names}
                lines = pa.arange(line, line + len(batch))
                yield Chunk(lines, cells, pa.nulls(len(batch), pa.string()))
                line += len(batch)

    return Records("parquet", names, chunks)


def _batch_rows(file: pq.ParquetFile) -> int:
    """How many rows keep a batch within the limits, even where the rows are largest."""
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    row_bytes = [group.total_byte_size // max(group.num_rows, 1) for group in groups]
    largest = max(row_bytes, default=0)
    return min(limits.BATCH_ROWS, limits.BATCH_CHARS // (largest + 1) + 1)


@contextmanager
def _open(request: Request) -> Iterator[pq.ParquetFile]:
    with open_bytes(request.source.path) as file:
        try:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise SnasaError(f"is not readable Parquet ({error}). Export it again.") from error


def _strings(column: pa.Array) -> pa.Array:
    try:
        text = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        # Arrow cannot cast lists, structs or raw bytes, so they are written as JSON.
        return strings(column.to_pylist())
    text.validate(full=True)
    return text
