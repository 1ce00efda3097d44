"""report: one HTML page per language. overview: one page over them all."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.engine.work import Stage, Work
from snasa_core.project import Project
from snasa_core.project.lake import Manifest, fingerprint
from snasa_core.reports import charts
from snasa_core.reports.pages import cross_validated, render
from snasa_core.stages.publish.results import (
    RESULTS,
    Row,
    caveats,
    completed,
    confusion_of,
    guessing_warnings,
    scores_of,
    still_declared,
    with_baselines,
)
from snasa_core.stats import metrics

OVERVIEW_PAGE = "reports/index.html"
ERRORS = 10


def settings(project: Project, language: str) -> object:
    """What the page says of the corpora behind this language's models."""
    corpora, shown = project.config.corpora, {"credit", "terms", "caveat"}
    return {
        name: corpora[name].model_dump(include=shown)
        for model in project.config.models.values()
        if language in ("all", *(corpora[target].language for target in model.corpora))
        for name in model.corpora + model.helpers
    }


def page_path(language: str) -> str:
    return f"reports/{language}.html"


def build(work: Work) -> None:
    scores = language_scores(work.project, work.name, work.inputs)
    work.write("results", pa.Table.from_pylist(scores, RESULTS))
    page = language_page(work.project, work.name, work.inputs, scores)
    _publish(work, page_path(work.name), page)


def language_scores(project: Project, language: str, inputs: list[Manifest]) -> list[Row]:
    evaluations = [one for one in inputs if "evaluation" in one.facts]
    scores = [row for one in evaluations for row in scores_of(project.lake, one)]
    return [row for row in still_declared(project, scores) if _page(project, row) == language]


def language_page(
    project: Project,
    language: str,
    inputs: list[Manifest],
    scores: list[Row],
    notices: Sequence[str] = (),
) -> str:
    by_step = {one.step: one for one in inputs}
    return render(
        "language.html",
        language=language,
        charts=charts,
        sections=[_section(project, by_step, row) for row in with_baselines(project.lake, scores)],
        caveats=[*guessing_warnings(scores), *notices, *caveats(project, scores)],
    )


def _section(project: Project, inputs: dict[str, Manifest], result: Row) -> dict[str, Any]:
    """All that the page shows of one model on one corpus."""
    lake, corpora, model = project.lake, project.config.corpora, f"models/{result['model']}"
    evaluation, scored = inputs[f"{model}/evaluation"], inputs.get(f"{model}/predictions")
    section: dict[str, Any] = {"result": result, "facts": evaluation.facts["evaluation"]}
    for name in (
        "history",
        "inputs",
        "space",
        "confusion",
        "reliability",
        "coverage",
        "slices",
    ):
        rows = lake.read(evaluation, name).to_pylist()
        whole = name in ("history", "inputs", "space")
        section[name] = [row for row in rows if whole or row["corpus"] == result["corpus"]]
    classes, matrix = confusion_of(lake, evaluation, result["corpus"])
    section["per_class"] = [
        {"label": label, "n": matrix[position].sum()}
        | metrics.class_with_intervals(matrix, position, cross_validated(result))
        for position, label in enumerate(classes)
    ]
    wrong = (pc.field("corpus") == result["corpus"]) & (pc.field("label") != pc.field("predicted"))
    errors = lake.read(evaluation, "test_predictions").filter(wrong)
    section["errors"] = errors.sort_by([("confidence", "descending")])[:ERRORS].to_pylist()
    if scored and scored.facts["predictions"]["version"] == result["version"]:
        section |= {name: lake.read(scored, name).to_pylist() for name in ("drift", "trend")}
        section["every"] = scored.facts["predictions"]["every"]
    if doubts := inputs.get(f"{model}/doubts"):
        section["doubts"] = doubts.facts["doubts"]
    used = dict.fromkeys(file["corpus"] for file in section["inputs"])
    return section | {"corpora": {name: corpora[name] for name in used if name in corpora}}


def build_overview(work: Work) -> None:
    tables = [work.lake.read(report, "results") for report in work.inputs]
    stored = [completed(row) for table in tables for row in table.to_pylist()]
    scores = still_declared(work.project, stored)
    work.write("results", pa.Table.from_pylist(scores, RESULTS))
    _publish(work, OVERVIEW_PAGE, overview_page(work.project, scores))


def overview_page(project: Project, scores: list[Row], notices: Sequence[str] = ()) -> str:
    found = with_baselines(project.lake, scores)
    return render(
        "overview.html",
        results=[row | {"page": _page(project, row)} for row in found],
        caveats=[*guessing_warnings(scores), *notices, *caveats(project, scores)],
    )


def _page(project: Project, row: Row) -> str:
    """The language whose report has a row. A stand-in's is on the page of the model's target."""
    corpus = project.model(row["model"]).corpora[0] if row["stands_in"] else row["corpus"]
    return project.corpus(corpus).language


def _publish(work: Work, path: str, page: str) -> None:
    work.lake.write(path, page.encode())
    work.facts["content"] = fingerprint(page)
    work.files = [path]


REPORT = Stage("report", 2, build, settings, partial=True)
OVERVIEW = Stage("overview", 2, build_overview, settings, partial=True)
