"""What Dagster shows of a step's output, and in which order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from assets.metadata import PREVIEW_ROWS, figures, records
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Output
from snasa_core.project.lake import Manifest, Part

type Metadata = dict[str, Any]


@dataclass(frozen=True)
class Outcome(Output):
    """A step's output, beside the one that it had before this run."""

    earlier: Manifest | None

    def parts(self, table: str) -> list[Part]:
        """The parts of a table that have rows."""
        return [part for part in self.manifest.tables[table] if part.rows]

    def new_parts(self, table: str) -> list[Part]:
        """Those of them that this run has added."""
        known = set(self.earlier.paths()) if self.earlier else set()
        return [part for part in self.parts(table) if part.path not in known]


@dataclass(frozen=True)
class View:
    """What Dagster shows of a stage besides its description and its facts.

    Keep tables to a few short columns: one wide table pushes all the other values off the page.
    """

    summary: Callable[[Outcome], Metadata] | None = None  # what a reader came for
    details: Callable[[Outcome], Metadata] = lambda outcome: {}
    # Unless the summary has a `preview` of its own, these columns of the main table are shown.
    columns: Sequence[str] | None = None


def metadata_of(stage: Stage, view: View, outcome: Outcome) -> Metadata:
    """The summary, the details, the facts, and last where and how the main table is stored."""
    manifest = outcome.manifest
    shown = view.summary(outcome) if view.summary else {}
    table = next(iter(stage.tables), None)
    if table and "preview" not in shown:
        shown["preview"] = _preview(outcome, table, view.columns)
    shown |= view.details(outcome) | figures(stage.facts_in(manifest.facts))
    if table:
        lake = outcome.project.lake
        parts = manifest.tables[table]
        fields = lake.read_part(min(parts, key=lambda part: part.rows)).schema
        schema = dg.TableSchema([dg.TableColumn(field.name, str(field.type)) for field in fields])
        # Under its own key, Dagster lists every column at the top of the page, above any summary.
        shown["schema" if view.summary else "dagster/column_schema"] = schema
        shown["dagster/row_count"] = sum(part.rows for part in parts)
        # This is its path within the lake. The full one would be too wide for the page.
        shown["manifest"] = dg.MetadataValue.path(f"{manifest.step}/manifest.json")
    return shown


def _preview(outcome: Outcome, table: str, columns: Sequence[str] | None) -> dg.MetadataValue:
    """The first rows of the last part that this run has added, if it has added any."""
    parts = outcome.new_parts(table) or outcome.parts(table)
    if not parts:
        return records([])
    rows = outcome.project.lake.read_part(parts[-1])
    names = columns or [name for name in rows.column_names if not name.endswith("_key")]
    total = sum(part.rows for part in outcome.parts(table))
    return records(rows.select(list(names)), PREVIEW_ROWS, total)
