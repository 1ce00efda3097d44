"""Links from assets to the pages of the report, wherever those are served."""

import os
from pathlib import PurePosixPath

from snasa_core.engine.stage import Step
from snasa_core.project.config import Config
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.monitor.audit import AUDIT
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.stages.publish.papers import PAGE, PAGE_PATH
from snasa_core.stages.publish.report import OVERVIEW, OVERVIEW_PAGE, REPORT, page_path

# The address at which the lake's folder `reports` is served. `snasa ui` sets it.
REPORTS_VARIABLE = "SNASA_REPORTS_URL"


def report_url(config: Config, step: Step) -> str | None:
    """The address of the page that shows this step's output, if one does and it is served."""
    address = os.environ.get(REPORTS_VARIABLE)
    page = _page_of(config, step)
    if not address or not page:
        return None
    return f"{address.rstrip('/')}/{PurePosixPath(page).name}"


def _page_of(config: Config, step: Step) -> str | None:
    if step.stage is OVERVIEW:
        return OVERVIEW_PAGE
    if step.stage is PAGE:
        return PAGE_PATH
    if step.stage is REPORT:
        return page_path(step.name)
    if step.stage in (EVALUATION, PREDICTIONS, AUDIT) and config.is_in_use(step.name):
        first_target = config.models[step.name].corpora[0]
        return page_path(config.corpora[first_target].language)
    return None
