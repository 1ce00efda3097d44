"""Ways to measure a JSON object, and to make flat records of it."""

from collections.abc import Container, Sequence
from typing import Any

from snasa_core.readers import annotations
from snasa_core.readers.cells import is_phrase, word_count
from snasa_core.readers.columns import key
from snasa_core.readers.formats import tweets

type Record = dict[str, Any]
# These lead from one value to another inside it.
type Keys = tuple[str, ...]

# This many of a list's values show what it holds.
_JUDGED = 50


def dig(value: Any, keys: Sequence[str]) -> Any:
    """The value under these keys, or None. In a list, a key is a position, counted from 0."""
    for name in keys:
        if isinstance(value, dict):
            value = value.get(name)
        elif isinstance(value, list) and name.isdecimal() and int(name) < len(value):
            value = value[int(name)]
        else:
            return None
    return value


def words_in(value: Any) -> int:
    """About how many words the phrases in a value have, at any depth."""
    if isinstance(value, str):
        return word_count(value) if is_phrase(value) else 0
    if isinstance(value, dict):
        return sum(map(words_in, value.values()))
    return sum(map(words_in, value[:_JUDGED])) if isinstance(value, list) else 0


def own_words(record: Record) -> int:
    """How many words the longest of the object's own phrases has."""
    return max((words_in(item) for item in record.values() if isinstance(item, str)), default=0)


def with_plain_text(record: Record) -> Record:
    """The record with its text in one piece, where a service writes it in several."""
    pieces = record.get("text")
    # Telegram makes an object of each piece that is bold, a link or the like.
    if isinstance(pieces, list) and any(dig(piece, ["type"]) for piece in pieces):
        texts = [piece.get("text") if isinstance(piece, dict) else piece for piece in pieces]
        return record | {"text": "".join(text for text in texts if isinstance(text, str))}
    # On Reddit, a comment has a `body`, and the post that it is under has these two.
    if "selftext" in record and "body" not in record:
        texts = [record.get("title"), record["selftext"]]
        return record | {"body": "\n".join(str(text) for text in texts if text)}
    return record


def opened(record: Record, keys: Container[str]) -> Record:
    """The record with the fields of some of its objects as its own, named like `review.text`."""
    flat: Record = {}
    for name, item in record.items():
        if isinstance(item, dict) and key(name) in keys:
            flat |= {f"{name}.{field}": value for field, value in item.items()}
        else:
            flat[name] = item
    return flat


def flattened(record: Record) -> Record:
    """The record with all its objects opened, at every depth."""
    while objects := {key(name) for name, item in record.items() if isinstance(item, dict)}:
        record = opened(record, objects)
    return record


def lifted(record: Record, keys: Keys) -> Record:
    """The plain fields of each object on the way to a text, under their own names."""
    flat: Record = {}
    for end in range(len(keys) + 1):
        flat |= _plain_fields(with_plain_text(dig(record, keys[:end])))
    if "uri" in flat:
        flat.setdefault("id", flat["uri"])
    return flat


def under_data(value: Record) -> list[Any]:
    """The records under the key `data`, where X's API, Reddit, pandas and others put them."""
    records = list(tweets.on_page(value))
    names = value.get("columns")
    if isinstance(names, list):  # pandas writes this with orient="split".
        return [_named(names, row) for row in records]
    if isinstance(value["data"], dict):  # Fields beside it, such as a label, belong to it.
        beside = _plain_fields(value)
        beside.pop("message", None)  # This is a response's status.
        return [beside | records[0]]
    return records


def from_columns(columns: Record) -> list[Record | str]:
    """Rows from {"text": [...], "label": [...]}, or from pandas' objects keyed by row.

    There are none if the object is no such table.
    """
    if not all(isinstance(cells, dict | list) for cells in columns.values()):
        return []
    keyed = {
        name: cells if isinstance(cells, dict) else dict(enumerate(cells))
        for name, cells in columns.items()
    }
    # A lone object that holds further objects is a post, and no column.
    if len(keyed) == 1 and any(
        isinstance(cell, dict) for cells in keyed.values() for cell in cells.values()
    ):
        return []
    rows, *others = (column.keys() for column in keyed.values())
    if all(other == rows for other in others):
        return [{name: column[row] for name, column in keyed.items()} for row in rows]
    are_lists = all(isinstance(cells, list) for cells in columns.values())
    return ["columns of different lengths"] if are_lists else []


def _plain_fields(record: Record) -> Record:
    """The fields that are no lists or objects, and any annotations."""
    return {
        name: item
        for name, item in record.items()
        if name in annotations.FIELDS or not isinstance(item, dict | list)
    }


def _named(names: list[Any], row: Any) -> Any:
    fits = isinstance(row, list) and len(row) == len(names)
    return dict(zip(map(str, names), row, strict=True)) if fits else row
