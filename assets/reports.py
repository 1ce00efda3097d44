"""The HTML reports."""

from typing import Any

import dagster as dg

from assets.base import Stored, View


def _metadata(stored: Stored) -> dict[str, Any]:
    return {"page": dg.MetadataValue.path(stored.project.lake.locate(stored.manifest.files[0]))}


VIEWS = {
    "report": View(
        "A language's HTML report. Its table has one row per model, corpus and system.",
        "results",
        _metadata,
    ),
    "overview": View("One HTML page, and one table, over all the reports.", "results", _metadata),
}
