"""The HTML reports."""

from typing import Any

import dagster as dg

from assets.base import Stored, View


def page_metadata(stored: Stored) -> dict[str, Any]:
    return {"page": dg.MetadataValue.path(stored.project.lake.locate(stored.manifest.files[0]))}


VIEWS = {
    "report": View(
        "A language's HTML report. Its table has one row per model, corpus and system.",
        "results",
        page_metadata,
    ),
    "overview": View(
        "One HTML page, and one table, over all the reports.", "results", page_metadata
    ),
}
