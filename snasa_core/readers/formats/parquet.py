"""Parquet, with every column turned into strings."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.cells import NUMBER
from snasa_core.readers.columns import Request
from snasa_core.readers.formats.json_objects import dig
from snasa_core.readers.formats.json_records import strings
from snasa_core.readers.opening import open_bytes
from snasa_core.readers.records import Chunk, Records


def read_parquet(request: Request, head: list[str]) -> Records:
    with _open(request) as file:
        schema = file.schema_arrow
    stored = [name for name in schema.names if not name.startswith("__index_level_")]
    if len(set(stored)) < len(stored):
        raise SnasaError("has two columns of the same name. Rename one.")
    paths = [
        path for path in request.dotted_names if path not in stored and path.split(".")[0] in stored
    ]
    classes = _class_labels(schema, request) if request.labels else {}
    class_names = {column: f"{column} (names)" for column in classes}
    types = {name: schema.field(name).type for name in stored}

    def chunks() -> Iterator[Chunk]:
        with _open(request) as file:
            line = 1
            for batch in file.iter_batches(_batch_rows(file), columns=stored, use_threads=False):
                typed = {name: batch[name] for name in stored}
                cells = {name: _strings(column) for name, column in typed.items()}
                for path in paths:
                    column, *keys = path.split(".")
                    cells[path] = strings([dig(value, keys) for value in typed[column].to_pylist()])
                for column, names in classes.items():
                    numbers = pa.arange(0, len(names)).cast(pa.string())
                    cells[class_names[column]] = names.take(pc.index_in(cells[column], numbers))
                lines = pa.arange(line, line + len(batch))
                yield Chunk(lines, cells, pa.nulls(len(batch), pa.string()), typed)
                line += len(batch)

    return Records(
        "parquet",
        [*stored, *paths, *class_names.values()],
        chunks,
        class_names=class_names,
        types=types,
        value_types=types,
    )


def _class_labels(schema: pa.Schema, request: Request) -> dict[str, pa.Array]:
    """For each column that Hugging Face's metadata calls a ClassLabel, the names of its numbers."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            name: _class_names(list(map(str, feature["names"])), request)
            for name, feature in features.items()
            if name in schema.names and dig(feature, ["_type"]) == "ClassLabel"
        }
    except (TypeError, KeyError, ValueError, AttributeError):
        return {}


def _class_names(names: list[str], request: Request) -> pa.Array:
    """A label map speaks of the stored numbers, so names like "1" and "2" must not hide those."""
    have_a_meaning = request.options.stars or "-1" in names
    if all(map(NUMBER.fullmatch, names)) and not have_a_meaning:
        names = list(map(str, range(len(names))))
    return pa.array(names, pa.string())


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
