"""Chunks kept in a temporary file, for formats that are too slow to parse twice."""

import tempfile
import weakref
from collections.abc import Iterator

import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.records import Chunk

_IN_MEMORY = 16_000_000  # bytes


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # For each chunk, this has where it starts in the file, its size in bytes and its schema.
        self._places: list[tuple[int, int, pa.Schema]] = []

    def add(self, chunk: Chunk) -> None:
        columns = [chunk.lines, chunk.problems, *chunk.cells.values()]
        batch = pa.record_batch(columns, names=["", "", *chunk.cells])
        try:
            start = self._file.tell()
            size = self._file.write(batch.serialize())
        except OSError as error:
            raise SnasaError(
                f"needs room in the temporary folder: {error.strerror}. Set TMPDIR to a larger one."
            ) from error
        self._places.append((start, size, batch.schema))

    def chunks(self, names: list[str]) -> Iterator[Chunk]:
        """All rows, in chunks of the usual size. A column is null where it was not yet known."""
        pending: list[list[pa.Array]] = []
        pending_rows = 0
        pending_bytes = 0

        def joined() -> Chunk:
            lines, problems, *columns = map(pa.concat_arrays, zip(*pending, strict=True))
            return Chunk(lines, dict(zip(names, columns, strict=True)), problems)

        for start, size, schema in self._places:
            self._file.seek(start)
            batch = pa.ipc.read_record_batch(pa.py_buffer(self._file.read(size)), schema)
            too_many_rows = pending_rows + len(batch) > limits.BATCH_ROWS
            if pending and (too_many_rows or pending_bytes >= limits.BATCH_CHARS):
                yield joined()
                pending = []
                pending_rows = 0
                pending_bytes = 0
            # Names are only ever added at the end. The first two columns are lines and problems.
            missing = len(names) + 2 - batch.num_columns
            pending.append(batch.columns + [pa.nulls(len(batch), pa.string())] * missing)
            pending_rows += len(batch)
            pending_bytes += size
        if pending:
            yield joined()
