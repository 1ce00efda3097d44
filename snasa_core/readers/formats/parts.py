"""The sheets of a workbook, or the files of a zip archive, as one table."""

from collections.abc import Iterator
from pathlib import PurePath

import pyarrow as pa

from snasa_core.readers.column_types import common_type
from snasa_core.readers.names import class_name_notes
from snasa_core.readers.records import Chunk, Records


def joined(file_format: str, kind: str, parts: dict[str, Records], notes: list[str]) -> Records:
    """With several parts, a column called `kind` has the name of each row's own."""
    # Columns take the name that the first part with the same role, or the same name, gave them.
    roles: dict[str, str] = {}
    own_names = {}  # for each part, what it calls each of the columns that it has
    class_names: dict[str, str] = {}
    label_map: dict[str, str] = {}
    for title, part in parts.items():
        roles = part.roles | roles
        renamed = {name: roles[role] for role, name in part.roles.items()}
        own_names[title] = {renamed.get(name, name): name for name in part.names}
        class_names |= part.class_names
        label_map |= part.label_map
        notes = [*notes, *(f"{kind} {title!r}: {note}" for note in part.notes)]
    names = list(dict.fromkeys(name for own in own_names.values() for name in own))
    names_its_parts = len(parts) > 1 and kind not in names

    def chunks() -> Iterator[Chunk]:
        for title, part in parts.items():
            own = own_names[title]
            for chunk in part.chunks():
                nothing = pa.nulls(len(chunk.lines), pa.string())
                cells = {name: chunk.cells[own[name]] if name in own else nothing for name in names}
                if names_its_parts:
                    cells[kind] = pa.repeat(title, len(chunk.lines))
                yield Chunk(chunk.lines, cells, chunk.problems)

    def value_type(name: str) -> pa.DataType:
        """It is unknown if any part that has the column shows none."""
        types = [
            part.value_types.get(own_names[title][name], pa.null())
            for title, part in parts.items()
            if name in own_names[title]
        ]
        return pa.null() if pa.null() in types else common_type(types)

    unlabelled = [title for title, part in parts.items() if "label" not in part.roles]
    return Records(
        file_format,
        [*names, kind] if names_its_parts else names,
        chunks,
        roles,
        label_map=label_map,
        class_names=class_names,
        value_types={name: value_type(name) for name in names},
        notes=notes,
        unlabelled_notes=class_name_notes(map(PurePath, unlabelled)),
        part_column=kind if names_its_parts else None,
    )
