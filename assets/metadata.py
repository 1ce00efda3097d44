"""Tables and charts as Dagster metadata. Users' text goes in table cells, never in Markdown."""

from base64 import b64encode
from typing import Any

import dagster as dg
import pyarrow as pa
from pydantic import BaseModel

from snasa_core.data.splits import SPLITS
from snasa_core.reports.pages import percent

PREVIEW_ROWS = 8
_CELL = 160  # characters
_DIGITS = 4
_HASH_SHOWN = 10  # characters, as of a version's id


def records(
    rows: pa.Table | list[dict[str, Any]], most: int = 100, total: int | None = None
) -> dg.MetadataValue:
    """A table of the first rows. If there are more, here or in `total`, its last row says so."""
    listed = rows[:most].to_pylist() if isinstance(rows, pa.Table) else rows[:most]
    if not listed:
        return dg.MetadataValue.text("none")
    names = list(dict.fromkeys(name for row in listed for name in row))
    left_out = (total or len(rows)) - len(listed)
    if left_out:
        listed = [*listed, {names[0]: f"… and {left_out:,} more"}]
    return dg.MetadataValue.table(
        [dg.TableRecord({name: _cell(row.get(name)) for name in names}) for row in listed],
        dg.TableSchema([dg.TableColumn(name) for name in names]),
    )


def warnings(messages: list[str]) -> dict[str, Any]:
    """An entry with these messages, whole, or no entry if there are none."""
    if not messages:
        return {}
    return {"warnings": dg.MetadataValue.text(" ".join(f"⚠ {message}" for message in messages))}


def figures(facts: BaseModel) -> dict[str, Any]:
    """The facts that are single values. Dagster plots the numbers over time."""
    return {
        name: round(value, _DIGITS) if isinstance(value, float) else value
        for name, value in facts
        if isinstance(value, int | float | str)
    }


def in_percent(share: float | None) -> str:
    return "-" if share is None else f"{percent(share)}%"


def with_interval(row: dict[str, Any], measure: str) -> str:
    """A score in points, with the ends of its interval."""
    if row[measure] is None:
        return "-"
    low = percent(row[f"{measure}_low"])
    high = percent(row[f"{measure}_high"])
    # If the cell is narrow, the interval goes under the score in one piece.
    interval = "\N{NO-BREAK SPACE}".join([low, "to", high])
    return f"{percent(row[measure])} ({interval})"


def balance(counts: dict[str, int]) -> dg.MetadataValue:
    total = sum(counts.values())
    return records(
        [{"class": name, "rows": n, "share": in_percent(n / total)} for name, n in counts.items()]
    )


def tally(counts: dict[str, int]) -> str:
    """Counts in one cell, so that a table is no wider for having many classes."""
    return ", ".join(f"{count:,}\N{NO-BREAK SPACE}{name}" for name, count in counts.items())


def input_files(files: list[dict[str, Any]]) -> dg.MetadataValue:
    """The files behind a model, with the rows that each gave to the splits."""
    rows = [
        {
            "corpus": file["corpus"],
            "file": file["file"],
            "rows": tally({split: file[split] for split in SPLITS if file[split]}),
            "sha256": file["sha256"][:_HASH_SHOWN],
        }
        for file in files
    ]
    return records(rows, 1000)


def chart(svg: str) -> dg.MetadataValue:
    return dg.MetadataValue.md(f"![](data:image/svg+xml;base64,{b64encode(svg.encode()).decode()})")


def _cell(value: Any) -> str | int | float | bool:
    if isinstance(value, float):
        return round(value, _DIGITS)
    if isinstance(value, int):
        return value
    text = "" if value is None else str(value)
    return text if len(text) <= _CELL else f"{text[:_CELL]}…"
