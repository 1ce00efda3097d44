"""Chunks kept in a temporary file, for formats that are too slow to parse twice."""

import tempfile
import weakref
from collections.abc import Iterator

import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.records import Chunk

_IN_MEMORY = 16_000_000


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[tuple[int, int, pa.Schema]] = []

    def add(self, chunk: Chunk) -> None:
        columns = [chunk.lines, chunk.problems, *chunk.cells.values()]
        batch = pa.record_batch(columns, names=["", "", *chunk.cells])
        try:
            self._places.append(
                (self._file.tell(), self._file.write(batch.serialize()), batch.schema)
            )
        except OSError as error:
            raise SnasaError(
                f"needs room in the temporary folder: {error.strerror}. Set TMPDIR to a larger one."
            ) from error

    def chunks(self, names: list[str]) -> Iterator[Chunk]:
        """All rows, in chunks of the usual size. A column is null where it was not yet known."""
        held: list[list[pa.Array]] = []
        rows = held_size = 0

        def joined() -> Chunk:
            lines, problems, *columns = map(pa.concat_arrays, zip(*held, strict=True))
            return Chunk(lines, dict(zip(names, columns, strict=True)), problems)

        for start, size, schema in self._places:
            self._file.seek(start)
            batch = pa.ipc.read_record_batch(pa.py_buffer(self._file.read(size)), schema)
            if held and (rows + len(batch) > limits.BATCH_ROWS or held_size >= limits.BATCH_CHARS):
                yield joined()
                held, rows, held_size = [], 0, 0
            # Names are only ever added at the end.
            missing = len(names) + 2 - batch.num_columns
            held.append(batch.columns + [pa.nulls(len(batch), pa.string())] * missing)
            rows, held_size = rows + len(batch), held_size + size
        if held:
            yield joined()
