"""The marked changes of a model's trend, as two tables of `predictions`, and back."""

from dataclasses import asdict
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter

from snasa_core.evaluation.timeline import Change

_STRETCH = pa.struct(
    {
        "first": pa.date32(),
        "last": pa.date32(),
        "n": pa.int64(),
        **dict.fromkeys(["shares", "low", "high"], pa.map_(pa.string(), pa.float64())),
    }
)
_WORD = pa.struct({"word": pa.string(), "before": pa.float64(), "after": pa.float64()})
_EVIDENCE = pa.struct({"label": pa.string(), "words": pa.list_(_WORD)})
_SIDES = ("gained", "lost")

CHANGES = pa.schema(
    {
        "label": pa.string(),
        "before": _STRETCH,
        "after": _STRETCH,
        "earliest": pa.date32(),
        "latest": pa.date32(),
        "gradual": pa.bool_(),
        **dict.fromkeys(_SIDES, _EVIDENCE),
    }
)
# The posts are apart, in a column `text`, so that `snasa forget` finds them.
CHANGE_POSTS = pa.schema(
    {
        "change": pa.int64(),  # a row of the changes
        "side": pa.string(),
        "text": pa.string(),
        "day": pa.date32(),
        "copies": pa.int64(),
    }
)


def change_tables(changes: list[Change]) -> dict[str, list[dict[str, Any]]]:
    rows = [asdict(change) for change in changes]
    posts = [
        {"change": number, "side": side} | post
        for number, row in enumerate(rows)
        for side in _SIDES
        for post in row[side].pop("posts")
    ]
    return {"changes": rows, "change_posts": posts}


def changes_in(changes: pa.Table, posts: pa.Table) -> list[Change]:
    rows = changes.to_pylist(maps_as_pydicts="strict")
    for row in rows:
        for side in _SIDES:
            row[side]["posts"] = []
    for post in posts.to_pylist():
        rows[post["change"]][post["side"]]["posts"].append(post)
    return TypeAdapter(list[Change]).validate_python(rows)
