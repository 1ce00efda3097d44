"""What Dagster shows of the reports and the papers' page."""

from typing import Any

import dagster as dg

from assets.base import View
from snasa_core.engine.work import Output
from snasa_core.stages.publish.papers import PAGE
from snasa_core.stages.publish.report import OVERVIEW, REPORT


def _page(output: Output) -> dict[str, Any]:
    return {"page": dg.MetadataValue.path(output.project.lake.locate(output.manifest.files[0]))}


VIEWS = {stage.name: View(_page) for stage in (REPORT, OVERVIEW, PAGE)}
