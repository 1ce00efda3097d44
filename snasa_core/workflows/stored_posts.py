"""`snasa posts`: a model's stored predictions, with the user's columns as plain columns."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import NotBuiltError
from snasa_core.project import Project
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.workflows.file_rows import free_name

_INTERNAL = ("extra", "text_key", "near_key")
# The lake keeps users' values as text. A column gets a type if all its values are written so. With
# a leading zero a number is a code, and with over 15 digits an id that a spreadsheet would round.
_WHOLE = r"(0|-?[1-9]\d{0,14})"
_TYPES = {
    rf"^{_WHOLE}$": pa.int64(),
    rf"^({_WHOLE}|-0)(\.\d+)?$": pa.float64(),
    r"^(?i:true|false)$": pa.bool_(),
}


def stored_posts(project: Project, name: str) -> Iterator[pa.Table]:
    """A row for each post, part by part."""
    project.model(name)  # This refuses an unknown name.
    stored = PREDICTIONS.stored(project.lake, name)
    if stored is None:
        raise NotBuiltError(f"The posts of {name} have not been scored.")
    parts = stored.tables["posts"]
    types = _types_of(project.lake.read_part(part, ["extra"])["extra"] for part in parts)
    for part in parts:
        posts = project.lake.read_part(part)
        columns = {one: posts[one] for one in posts.column_names if one not in _INTERNAL}
        for column, kind in types.items():
            columns[free_name(column, columns)] = _values(posts["extra"], column).cast(kind)
        yield pa.table(columns)


def _types_of(parts: Iterator[pa.ChunkedArray]) -> dict[str, pa.DataType]:
    """The type of each of the user's columns, in the order in which they first occur."""
    possible: dict[str, list[str]] = {}  # the patterns that all its values have matched so far
    for extra in parts:
        for column in (key for chunk in extra.chunks for key in chunk.keys.unique().to_pylist()):
            values = _values(extra, column)
            possible[column] = [
                pattern
                for pattern in possible.get(column, _TYPES)
                if pc.all(pc.match_substring_regex(values, pattern), min_count=0).as_py()
            ]
    return {
        column: _TYPES[patterns[0]] if patterns else pa.string()
        for column, patterns in possible.items()
    }


def _values(extra: pa.ChunkedArray, column: str) -> pa.ChunkedArray:
    values = pc.map_lookup(extra, column, "first")
    return pc.if_else(pc.equal(values, ""), None, values)
