"""Tables and charts as Dagster metadata. Users' text goes in table cells, never in Markdown."""

from base64 import b64encode
from typing import Any

import dagster as dg
import pyarrow as pa
from pydantic import BaseModel

from snasa_core.project.lake import Lake, Manifest

PREVIEW_ROWS = 8
_CELL = 160


def table_metadata(lake: Lake, manifest: Manifest, name: str) -> dict[str, Any]:
    parts = manifest.tables[name]
    first = lake.read_part(parts[0])
    columns = [dg.TableColumn(field.name, str(field.type)) for field in first.schema]
    shown = [column for column in first.column_names if not column.endswith("_key")]
    return {
        "dagster/row_count": sum(part.rows for part in parts),
        "dagster/column_schema": dg.TableSchema(columns),
        "preview": records(first.select(shown), PREVIEW_ROWS),
        "manifest": dg.MetadataValue.path(lake.locate(f"{manifest.step}/manifest.json")),
    }


def records(rows: pa.Table | list[dict[str, Any]], most: int = 100) -> dg.MetadataValue:
    listed = rows[:most].to_pylist() if isinstance(rows, pa.Table) else rows[:most]
    if not listed:
        return dg.MetadataValue.text("none")
    names = list(dict.fromkeys(name for row in listed for name in row))
    return dg.MetadataValue.table(
        [dg.TableRecord({name: _cell(row.get(name)) for name in names}) for row in listed],
        dg.TableSchema([dg.TableColumn(name) for name in names]),
    )


def figures(facts: BaseModel) -> dict[str, Any]:
    """The facts that are single values. Dagster plots the numbers over time."""
    return {name: value for name, value in facts if isinstance(value, int | float | str)}


def balance(counts: dict[str, int]) -> dg.MetadataValue:
    total = sum(counts.values())
    return records([{"class": c, "rows": n, "share": n / total} for c, n in counts.items()])


def chart(svg: str) -> dg.MetadataValue:
    return dg.MetadataValue.md(f"![](data:image/svg+xml;base64,{b64encode(svg.encode()).decode()})")


def _cell(value: Any) -> str | int | float | bool:
    if isinstance(value, float):
        return round(value, 4)
    if isinstance(value, int):
        return value
    text = "" if value is None else str(value)
    return text if len(text) <= _CELL else f"{text[:_CELL]}…"
