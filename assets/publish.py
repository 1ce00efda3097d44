"""What Dagster shows of the reports and the papers' page."""

import dagster as dg

from assets.metadata import records, warnings, with_interval
from assets.views import Metadata, Outcome, View
from snasa_core.reports.verdict import verdict_of
from snasa_core.stages.publish.papers import PAGE, TABLE
from snasa_core.stages.publish.report import OVERVIEW, REPORT
from snasa_core.stages.publish.results import Row, completed, title_of, unmeasured, with_baselines

_UNMEASURED = "Not measured: too few labels"


def _page(outcome: Outcome) -> Metadata:
    return {"page": dg.MetadataValue.path(outcome.project.lake.locate(outcome.manifest.files[0]))}


def _verdicts(outcome: Outcome, found: list[str], without_score: list[Row]) -> Metadata:
    """The warnings, and then a row for each model and corpus, however many there are."""
    project = outcome.project
    scores = [completed(row) for row in outcome.read("results").to_pylist()]
    rows = [
        {
            "model": title_of(result),
            "verdict": verdict_of(result).headline,
            "macro-F1": with_interval(result, "macro_f1"),
            "n": result["n"],
        }
        for result in with_baselines(project.lake, scores)
    ]
    rows += [{"model": title_of(row), "verdict": _UNMEASURED} for row in without_score]
    return warnings(found) | {"preview": records(rows, len(rows))}


def _report(outcome: Outcome) -> Metadata:
    without_score = [row for row in unmeasured(outcome.project) if row["language"] == outcome.name]
    return _verdicts(outcome, REPORT.facts_in(outcome.manifest.facts).warnings, without_score)


def _overview(outcome: Outcome) -> Metadata:
    found = OVERVIEW.facts_in(outcome.manifest.facts).warnings
    return _verdicts(outcome, found, unmeasured(outcome.project))


def _cells(outcome: Outcome) -> Metadata:
    cells = outcome.read("cells", ["row", "measure", "paper", "ours"])
    return {"preview": records(cells, len(cells))}


VIEWS = {
    REPORT.name: View(_report, _page),
    OVERVIEW.name: View(_overview, _page),
    TABLE.name: View(_cells),
    PAGE.name: View(details=_page),
}
