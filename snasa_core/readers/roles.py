"""Give a format's records their roles, with labels from annotations, a name or `--label`."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from snasa_core.readers.annotations import accepted_column, with_votes
from snasa_core.readers.choosing import find_columns
from snasa_core.readers.columns import Request
from snasa_core.readers.records import Chunk, Records

# This column has the label that the name of a file, a folder or a sheet gives.
NAME_COLUMN = "(from the name)"


def with_roles(records: Records, request: Request, label_in_name: str | None = None) -> Records:
    """The records with their `roles`. A label in a name counts if they have none of their own."""
    if not records.roles:
        judged: list[str] = []
        if request.wants_own_labels:
            records, judged = with_votes(records)
            judged += accepted_column(records.sample)
        roles = find_columns(records.sample, request, records.headerless, judged)
        records = records.with_roles(roles)

    takes_labels = request.labels and request.texts and not request.source.labels
    if takes_labels and label_in_name and request.named("label") != "none":
        has_own_labels = "label" in records.roles and any(records.sample[records.roles["label"]])
        if not has_own_labels:
            return with_label(records, NAME_COLUMN, label_in_name)
    return records


def with_label(records: Records, column: str, label: str) -> Records:
    """The records with one label for all of them, in a new column."""

    def chunks() -> Iterator[Chunk]:
        for chunk in records.chunks():
            yield replace(chunk, cells=chunk.cells | {column: pa.repeat(label, len(chunk.lines))})

    roles = records.roles | {"label": column}
    return replace(records, names=[*records.names, column], chunks=chunks, roles=roles)
