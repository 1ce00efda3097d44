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
_SIDES = ("gained", "lost")

CHANGES = pa.schema(
    {
        "label": pa.string(),
        "before": _STRETCH,
        "after": _STRETCH,
        "earliest": pa.date32(),
        "latest": pa.date32(),
        "gradual": pa.bool_(),
        **dict.fromkeys(_SIDES, pa.string()),  # the classes
    }
)
# All that users wrote is in this table, which `snasa forget` empties. A row is a word or a post.
EVIDENCE_TABLE = "change_evidence"
EVIDENCE = pa.schema(
    {
        "change": pa.int64(),  # a row of the changes
        "side": pa.string(),
        "text": pa.string(),
        "before": pa.float64(),  # Only a word has this share and the next.
        "after": pa.float64(),
        "day": pa.date32(),  # Only a post has the last two.
        "copies": pa.int64(),
    }
)


def change_tables(changes: list[Change]) -> dict[str, list[dict[str, Any]]]:
    rows = [asdict(change) for change in changes]
    evidence = []
    for number, row in enumerate(rows):
        for side in _SIDES:
            found = [*row[side]["words"], *row[side]["posts"]]
            evidence += [{"change": number, "side": side} | one for one in found]
            row[side] = row[side]["label"]
    return {"changes": rows, EVIDENCE_TABLE: evidence}


def changes_in(changes: pa.Table, evidence: pa.Table) -> list[Change]:
    rows = changes.to_pylist(maps_as_pydicts="strict")
    for row in rows:
        for side in _SIDES:
            row[side] = {"label": row[side], "words": [], "posts": []}
    for one in evidence.to_pylist():
        rows[one["change"]][one["side"]]["posts" if one["day"] else "words"].append(one)
    return TypeAdapter(list[Change]).validate_python(rows)
