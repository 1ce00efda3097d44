"""Give a format's records their roles, with labels from annotations, a name or `--label`."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.readers.annotations import accepted_column, with_votes
from snasa_core.readers.choosing import find_columns
from snasa_core.readers.columns import Request, roles_named
from snasa_core.readers.labels import SENTIMENTS, fold, mentioned_labels
from snasa_core.readers.meanings import check_spelling
from snasa_core.readers.records import Chunk, Records

# This column has the label that the name of a file, a folder or a sheet gives.
_NAME_COLUMN = "(from the name)"
# This one has the label from the option.
GIVEN_LABEL = "--label"


def with_roles(records: Records, request: Request, label_in_name: str | None = None) -> Records:
    """The records with their `roles`. A label in a name counts if they have none of their own."""
    if not records.roles:
        judged: list[str] = []
        if request.wants_own_labels:
            has_labels = "label" in roles_named(records.names, request)
            records, judged = with_votes(records, has_labels)
            judged += accepted_column(records.sample)
        roles = find_columns(records.sample, request, records.headerless, judged)
        records = records.with_roles(roles)

    takes_labels = request.labels and request.texts and not request.source.labels
    if takes_labels and label_in_name and request.named("label") != "none":
        has_own_labels = "label" in records.roles and any(records.sample[records.roles["label"]])
        if not has_own_labels:
            return _with_label(records, _NAME_COLUMN, label_in_name)
    return records


def with_given_label(records: Records, request: Request) -> Records:
    """The records with the label of --label. Any column of labels becomes an extra one."""
    options = request.options
    if not options.label or not request.labels:
        return records
    if request.source.labels:
        raise SnasaError("cannot take both --label and --labels. Leave one out.")
    if fold(options.label) not in mentioned_labels(options):
        check_spelling(options.label, "--label names", SENTIMENTS)
    own = records.roles.get("label")
    if own in records.sample and own != _NAME_COLUMN and any(records.sample[own]):
        note = f"--label takes the place of the labels in {own!r}"
        records = replace(records, notes=[*records.notes, note])
    return _with_label(records, GIVEN_LABEL, options.label)


def _with_label(records: Records, column: str, label: str) -> Records:
    """The records with one label for all of them, in a new column."""

    def chunks() -> Iterator[Chunk]:
        for chunk in records.chunks():
            yield replace(chunk, cells=chunk.cells | {column: pa.repeat(label, len(chunk.lines))})

    roles = records.roles | {"label": column}
    return replace(records, names=[*records.names, column], chunks=chunks, roles=roles)
