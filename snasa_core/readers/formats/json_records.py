"""JSON and JSON Lines: objects become rows, and their keys columns."""

from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pydantic_core import from_json, to_json

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.columns import Request, key, roles_named
from snasa_core.readers.formats import tweets
from snasa_core.readers.formats.json_values import (
    TOO_DEEP,
    document_values,
    line_values,
    without_half_pairs,
)
from snasa_core.readers.formats.spool import Spool
from snasa_core.readers.records import NOT_A_POST, Chunk, Records

# An item is a record, or else the reason why a value is not one.
Item = dict[str, Any] | str
# A block is some items, with the line on which each starts.
Block = tuple[list[int], list[Item]]

# So few parsed objects stay in the processor's cache.
_BLOCK_ROWS = 2_000


def read_json(request: Request, head: list[str], per_line: bool = False) -> Records:
    # Any record can add a key, so the columns are known only once the whole file is parsed.
    spellings: dict[str, list[str]] = {}  # the keys that each column is found under
    spool = Spool()
    # An option like `--text-column review.body` reaches into the object `review`.
    named = "+".join(request.named(role) or "" for role in ("text", "label", "id", "time"))
    reached = {key(name.partition(".")[0]) for name in named.split("+") if "." in name}
    for lines, items in _blocks(request, line_values if per_line else document_values):
        records = [item if type(item) is dict else {} for item in items]
        if reached:
            records = [_opened(record, reached) for record in records]
        problems = [item if type(item) is str else None for item in items]
        # Most records have the same keys, so each list of keys is looked at once.
        for record_keys in dict.fromkeys(map(tuple, records)):
            _add_keys(record_keys, spellings)
        cells = {name: _column(records, keys) for name, keys in spellings.items()}
        spool.add(Chunk(pa.array(lines, pa.int64()), cells, pa.array(problems, pa.string())))
    names = list(spellings) or ["text"]
    return Records("jsonl" if per_line else "json", names, partial(spool.chunks, names))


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


def _column(records: list[dict[str, Any]], keys: list[str]) -> pa.Array:
    values = [record.get(keys[0]) for record in records]
    for name in keys[1:]:
        values = [record.get(name, value) for record, value in zip(records, values, strict=True)]
    return strings(values)


def _blocks(request: Request, values: Callable[..., Iterator[tuple[int, str]]]) -> Iterator[Block]:
    """Parse the file's top-level values, and gather the items in them into small blocks."""
    lines: list[int] = []
    items: list[Item] = []
    size = 0
    step = min(_BLOCK_ROWS, limits.BATCH_ROWS)
    is_no_tweet = tweets.KEYS.isdisjoint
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
            if type(value) is dict and type(value.get("text")) is str and is_no_tweet(value):
                items.append(value)  # The usual record is spared the slower unwrapping.
                lines.append(line)
            else:
                items += _unwrap(value, request)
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


def _unwrap(value: Any, request: Request) -> list[Item]:
    """The records in a value, through whatever wraps them."""
    if isinstance(value, list):
        if all(isinstance(item, dict) for item in value):
            return _unwrap_each(value, request)
        return ['a list where an object like {"text": ...} is expected']
    if isinstance(value, str):
        return [{"text": value}]
    if not isinstance(value, dict):
        return ["not a JSON object"]
    if kind := tweets.notice(value):
        return [NOT_A_POST + kind]
    if not tweets.KEYS.isdisjoint(value):
        return [tweets.flatten(value, {})]

    nested = {name: item for name, item in value.items() if isinstance(item, dict | list)}
    if not nested or "text" in roles_named(value.keys() - nested.keys(), request):
        return [value]
    if "data" in nested:
        return _unwrap_each(_under_data(value), request)
    if len(value) == 1 and isinstance(value.get("tweet"), dict):
        return _unwrap(value["tweet"], request)
    record_lists = _lists_of_records(nested, alone=len(value) == 1, request=request)
    if len(record_lists) == 1:
        return _unwrap_each(record_lists[0], request)
    with_text = {key(name) for name, item in nested.items() if _has_text(name, item, request)}
    if with_text:
        return [_opened(value, with_text)]
    if len(nested) == len(value) and "text" in roles_named(value, request):
        return _from_columns(nested)
    return [value]


def _unwrap_each(values: list[Any], request: Request) -> list[Item]:
    return [item for value in values for item in _unwrap(value, request)]


def _under_data(value: dict[str, Any]) -> list[Any]:
    """The records under the key `data`, where Twitter's API, pandas and others put them."""
    records = list(tweets.on_page(value))
    names = value.get("columns")
    if isinstance(names, list):  # pandas writes this with orient="split".
        return [_named(names, row) for row in records]
    if isinstance(value["data"], dict):  # Fields beside it, such as a label, belong to it.
        beside = {name: item for name, item in value.items() if not isinstance(item, dict | list)}
        return [beside | records[0]]
    return records


def _lists_of_records(nested: dict[str, Any], alone: bool, request: Request) -> list[list[Any]]:
    """The lists of objects that have texts. A list that is `alone` in its object need not."""
    found = []
    for item in nested.values():
        holds_objects = isinstance(item, list) and item and isinstance(item[0], dict)
        if holds_objects and (alone or "text" in roles_named(item[0], request)):
            found.append(item)
    return found


def _has_text(name: str, item: Any, request: Request) -> bool:
    """Whether the item is an object with a field that is named like a column of texts."""
    if not isinstance(item, dict):
        return False
    fields = [field for field, value in item.items() if isinstance(value, str)]
    return "text" in roles_named([*fields, *(f"{name}.{field}" for field in fields)], request)


def _opened(record: dict[str, Any], keys: Container[str]) -> dict[str, Any]:
    """The record with the fields of some of its objects as its own, named like `review.text`."""
    flat: dict[str, Any] = {}
    for name, item in record.items():
        if isinstance(item, dict) and key(name) in keys:
            flat |= {f"{name}.{field}": value for field, value in item.items()}
        else:
            flat[name] = item
    return flat


def _named(names: list[Any], row: Any) -> Any:
    fits = isinstance(row, list) and len(row) == len(names)
    return dict(zip(map(str, names), row, strict=True)) if fits else row


def _from_columns(columns: dict[str, Any]) -> list[Item]:
    """Rows from {"text": [...], "label": [...]}, or from pandas' objects keyed by row."""
    keyed = {
        name: cells if isinstance(cells, dict) else dict(enumerate(cells))
        for name, cells in columns.items()
    }
    rows, *others = (column.keys() for column in keyed.values())
    if any(other != rows for other in others):
        return ["columns of different lengths"]
    return [{name: column[row] for name, column in keyed.items()} for row in rows]
