"""JSON and JSON Lines: objects become rows, and their keys columns."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pydantic_core import from_json, to_json

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.column_types import common_type, json_type
from snasa_core.readers.columns import Request, key
from snasa_core.readers.formats.json_posts import Finder, Item
from snasa_core.readers.formats.json_values import (
    TOO_DEEP,
    document_values,
    line_values,
    without_half_pairs,
)
from snasa_core.readers.formats.spool import Spool
from snasa_core.readers.records import Chunk, Records

# A block is some items, with the line on which each starts.
Block = tuple[list[int], list[Item]]

# So few parsed objects stay in the processor's cache.
_BLOCK_ROWS = 2_000


def read_json(request: Request, head: list[str], per_line: bool = False) -> Records:
    # Any record can add a key, so the columns are known only once the whole file is parsed.
    spellings: dict[str, list[str]] = {}  # the keys that each column is found under
    types: dict[str, pa.DataType] = {}
    spool = Spool()
    for lines, items in _blocks(request, line_values if per_line else document_values):
        records = [item if type(item) is dict else {} for item in items]
        problems = [item if type(item) is str else None for item in items]
        # Most records have the same keys, so each list of keys is looked at once.
        for record_keys in dict.fromkeys(map(tuple, records)):
            _add_keys(record_keys, spellings)
        cells = {}
        for name, keys in spellings.items():
            values = _column(records, keys)
            cells[name] = strings(values)
            types[name] = common_type([types.get(name, pa.null()), json_type(values)])
        spool.add(Chunk(pa.array(lines, pa.int64()), cells, pa.array(problems, pa.string())))
    names = list(spellings) or ["text"]
    file_format = "jsonl" if per_line else "json"
    return Records(file_format, names, partial(spool.chunks, names), value_types=types)


def strings(values: list[Any]) -> pa.Array:
    """Strings as they are, null and NaN as null, and anything else as JSON."""
    try:
        return pa.array(values, pa.string())
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return pa.array([_string(value) for value in values], pa.string())


def _string(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    if type(value) is int:
        return str(value)
    if value != value:  # Only NaN differs from itself.
        return None
    return to_json(value, bytes_mode="base64", fallback=str).decode()


def _add_keys(record_keys: tuple[str, ...], spellings: dict[str, list[str]]) -> None:
    """`Text` in one record and `text` in another are one column; in the same record, two."""
    for name in record_keys:
        if name not in spellings and not any(name in names for names in spellings.values()):
            alike = (one for one in spellings if key(one) == key(name) and one not in record_keys)
            spellings.setdefault(next(alike, name), []).append(name)
        if len(spellings) > limits.MAX_COLUMNS:
            raise SnasaError(
                f"has more than {limits.MAX_COLUMNS:,} different keys. Save it as one object for "
                'each text, like {"text": ..., "label": ...}.'
            )


def _column(records: list[dict[str, Any]], keys: list[str]) -> list[Any]:
    values = [record.get(keys[0]) for record in records]
    for name in keys[1:]:
        values = [record.get(name, value) for record, value in zip(records, values, strict=True)]
    return values


def _blocks(request: Request, values: Callable[..., Iterator[tuple[int, str]]]) -> Iterator[Block]:
    """Parse the file's top-level values, and gather the items in them into small blocks."""
    lines: list[int] = []
    items: list[Item] = []
    size = 0
    step = min(_BLOCK_ROWS, limits.BATCH_ROWS)
    finder = Finder(request)
    for line, text in values(request.source):
        if text.isspace():
            continue
        try:
            try:
                value = from_json(text, cache_strings="keys")
            except ValueError:
                value = from_json(without_half_pairs(text))
        except ValueError as error:
            deep = "recursion limit" in str(error)
            items.append(TOO_DEEP if deep else f"invalid JSON: {error}".replace("line 1 ", ""))
            lines.append(line)
        else:
            if finder.is_plain(value):
                items.append(value)
                lines.append(line)
            else:
                items += finder.items(value)
                lines += [line] * (len(items) - len(lines))
        size += len(text)
        if size >= limits.BATCH_CHARS or len(items) >= step:
            for start in range(0, len(items), step):
                yield lines[start : start + step], items[start : start + step]
            lines = []
            items = []
            size = 0
    if items:
        yield lines, items
