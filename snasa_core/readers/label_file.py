"""Labels kept in a file of their own: one on each line, or a table of ids and labels."""

from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.readers.columns import Request, find_columns, roles_named
from snasa_core.readers.formats import open_records
from snasa_core.readers.ids import tidy_ids
from snasa_core.readers.labels import fold
from snasa_core.readers.options import ReadOptions, Source


@dataclass(frozen=True)
class LabelFile:
    name: str
    labels: pa.Array
    # None if the labels go with the texts by position.
    ids: pa.Array | None

    def labels_for(self, ids: pa.Array, start: int) -> pa.Array:
        """The labels of the rows from `start` on, which have these ids; null if missing."""
        if self.ids is not None:
            return self.labels.take(pc.index_in(ids, self.ids, skip_nulls=True))
        labels = self.labels[start : start + len(ids)]
        return pa.concat_arrays([labels, pa.nulls(len(ids) - len(labels), pa.string())])

    def check(self, rows: int, matched: int) -> None:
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
    request = Request(Source(source.labels, wanted, source.labels), True, False, texts=False)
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
    roles = records.roles or find_columns(records.sample(), request)
    others = [name for name in records.names if name != roles.get("id")]
    if (column := roles.get("label", others[0] if len(others) == 1 else None)) is None:
        raise SnasaError("has no column of labels that is recognized. Use --label-column.")

    if "id" not in roles and len(records.names) > 1:
        if len(records.names) > 2:
            raise SnasaError("has no column of ids that is recognized. Use --id-column.")
        roles = roles | {"id": next(name for name in records.names if name != column)}

    labels: list[str] = []
    by_id: dict[str, str] = {}
    for chunk in records.chunks():
        for line, problem in zip(chunk.lines.to_pylist(), chunk.problems.to_pylist(), strict=True):
            if problem:
                raise SnasaError(f"cannot be read at line {line}: {problem}. Correct that line.")
        found = chunk.cells[column].fill_null("").to_pylist()
        if "id" not in roles:
            labels += found
            continue
        for name, label in zip(tidy_ids(chunk.cells[roles["id"]]).to_pylist(), found, strict=True):
            if (other := by_id.setdefault(name, label)) != label and fold(other) != fold(label):
                raise SnasaError(f"labels id {name} both {other!r} and {label!r}. Keep one.")
    if "id" in roles:
        return pa.array(list(by_id), pa.string()), pa.array(list(by_id.values()), pa.string())
    headed = records.format == "lines" and "label" in roles_named(labels[:1], request)
    return None, pa.array(labels[headed:], pa.string())
