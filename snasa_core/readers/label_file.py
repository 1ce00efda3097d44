"""Labels kept in a file of their own: one on each line, or a table of ids and labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.readers.columns import Request, roles_named
from snasa_core.readers.formats import open_records
from snasa_core.readers.ids import tidy_ids
from snasa_core.readers.labels import fold
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.records import Chunk, Records


@dataclass(frozen=True)
class LabelFile:
    name: str
    labels: pa.Array
    # Without ids, the labels go with the texts by position.
    ids: pa.Array | None

    def labels_for(self, ids: pa.Array, start: int) -> pa.Array:
        """The labels of the rows from `start` on, which have these ids; null if missing."""
        if self.ids is not None:
            return self.labels.take(pc.index_in(ids, self.ids, skip_nulls=True))
        labels = self.labels[start : start + len(ids)]
        return pa.concat_arrays([labels, pa.nulls(len(ids) - len(labels), pa.string())])

    def check(self, rows: int, matched: int) -> None:
        """Refuse labels that do not fit a file of `rows` texts, `matched` of which got one."""
        if self.ids is None and rows != len(self.labels):
            raise SnasaError(
                f"has {rows:,} texts, but {self.name} has {len(self.labels):,} labels. "
                "Pass the --labels file that has one line for each text."
            )
        if self.ids is not None and rows and not matched:
            raise SnasaError(
                f"shares no id with {self.name}. Pass the --labels file that belongs to it, "
                "or name its ids with --id-column."
            )


def read_label_file(source: Source) -> LabelFile:
    assert source.labels is not None
    shared = {"label_column", "id_column", "label_map", "encoding"}
    wanted = ReadOptions(**source.options.model_dump(include=shared))
    # The file is given as its own labels so that, as lines, it keeps its blank ones.
    own_source = Source(source.labels, wanted, labels=source.labels)
    request = Request(own_source, strict_columns=False, texts=False)
    try:
        ids, labels = _ids_and_labels(request)
    except SnasaError as error:
        raise SnasaError(f"its labels file {source.labels} {error}") from error
    return LabelFile(source.labels.name, labels, ids)


def _ids_and_labels(request: Request) -> tuple[pa.Array | None, pa.Array]:
    records = open_records(request)
    if len(records.names) == 1 and records.format == "csv":
        as_lines = request.options.model_copy(update={"format": "lines"})
        records = open_records(replace(request, source=replace(request.source, options=as_lines)))
    id_column, label_column = _id_and_label_columns(records, request)

    if id_column is None:
        labels: list[str] = []
        for chunk in _checked_chunks(records):
            labels += chunk.cells[label_column].fill_null("").to_pylist()
        starts_with_heading = records.format == "lines" and "label" in roles_named(
            labels[:1], request
        )
        if starts_with_heading:
            del labels[0]
        return None, pa.array(labels, pa.string())

    by_id: dict[str, str] = {}
    for chunk in _checked_chunks(records):
        ids = tidy_ids(chunk.cells[id_column]).to_pylist()
        labels = chunk.cells[label_column].fill_null("").to_pylist()
        for row_id, label in zip(ids, labels, strict=True):
            first = by_id.setdefault(row_id, label)
            if first != label and fold(first) != fold(label):
                raise SnasaError(f"labels id {row_id} both {first!r} and {label!r}. Keep one.")
    return pa.array(list(by_id), pa.string()), pa.array(list(by_id.values()), pa.string())


def _id_and_label_columns(records: Records, request: Request) -> tuple[str | None, str]:
    """Of two columns, it is enough that one is recognized. A single column has no ids."""
    roles = records.roles
    id_column = roles.get("id")
    label_column = roles.get("label")
    if label_column is None:
        others = [name for name in records.names if name != id_column]
        if len(others) != 1:
            raise SnasaError("has no column of labels that is recognized. Use --label-column.")
        label_column = others[0]
    if id_column is None and len(records.names) > 2:
        raise SnasaError("has no column of ids that is recognized. Use --id-column.")
    if id_column is None and len(records.names) == 2:
        id_column = next(name for name in records.names if name != label_column)
    return id_column, label_column


def _checked_chunks(records: Records) -> Iterator[Chunk]:
    """One damaged line could shift every later label to another text, so none is allowed."""
    for chunk in records.chunks():
        for line, problem in zip(chunk.lines.to_pylist(), chunk.problems.to_pylist(), strict=True):
            if problem:
                raise SnasaError(f"cannot be read at line {line}: {problem}. Correct that line.")
        yield chunk
