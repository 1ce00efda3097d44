"""report: one HTML page per language. overview: one page over them all."""

from collections.abc import Sequence
from typing import Any

import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.engine.needs import output_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.project import Project
from snasa_core.project.config import Config
from snasa_core.project.lake import Manifest, fingerprint
from snasa_core.reports import charts
from snasa_core.reports.pages import cross_validated, render
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.monitor.audit import AUDIT
from snasa_core.stages.monitor.doubts import DOUBTS
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.stages.publish.results import (
    RESULTS,
    Row,
    caveats,
    completed,
    confusion_of,
    guessing_warnings,
    is_served_as,
    scores_of,
    still_declared,
    unmeasured,
    with_baselines,
)
from snasa_core.stats import metrics

OVERVIEW_PAGE = "reports/index.html"
ERRORS_SHOWN = 10


class PageFacts(BaseModel):
    content: str  # a hash of the page


def models_of(config: Config, language: str) -> list[str]:
    """The models that a language's report shows."""
    return [
        name
        for name in filter(config.is_in_use, config.teachers_first)
        if language in (config.corpora[corpus].language for corpus in config.models[name].corpora)
    ]


def languages(config: Config) -> list[str]:
    """The languages that have a report."""
    models = [config.models[name] for name in filter(config.is_in_use, config.teachers_first)]
    found = (config.corpora[corpus].language for model in models for corpus in model.corpora)
    return list(dict.fromkeys(found))


def settings(project: Project, language: str) -> object:
    """What the page says of the corpora behind this language's models."""
    corpora = project.config.corpora
    shown = {"credit", "terms", "caveat"}
    return {
        name: corpora[name].model_dump(include=shown)
        for model in project.config.models.values()
        if language in ("all", *(corpora[target].language for target in model.corpora))
        for name in model.corpora + model.helpers
    }


def page_path(language: str) -> str:
    return f"reports/{language}.html"


def build(work: Work) -> PageFacts:
    scores = language_scores(work.project, work.name, work.inputs)
    work.write("results", scores)
    page = language_page(work.project, work.name, work.inputs, scores)
    return _publish(work, page_path(work.name), page)


def language_scores(project: Project, language: str, inputs: list[Manifest]) -> list[Row]:
    evaluations = [one for one in inputs if one.stage == EVALUATION.name]
    scores = [row for one in evaluations for row in scores_of(project.lake, one)]
    return [
        row for row in still_declared(project, scores) if _page_language(project, row) == language
    ]


def language_page(
    project: Project,
    language: str,
    inputs: list[Manifest],
    scores: list[Row],
    notices: Sequence[str] = (),
) -> str:
    by_step = {one.step: one for one in inputs}
    starts = unmeasured(project, [one for one in inputs if one.stage == EVALUATION.name])
    return render(
        "language.html",
        language=language,
        charts=charts,
        sections=[_section(project, by_step, row) for row in with_baselines(project.lake, scores)],
        unmeasured=[
            _short_section(project, by_step, row) for row in starts if row["language"] == language
        ],
        caveats=[*guessing_warnings(scores), *notices, *caveats(project, scores)],
    )


def _short_section(project: Project, inputs: dict[str, Manifest], result: Row) -> dict[str, Any]:
    """What the page can show of a model even without a score: its makings, and its new posts."""
    evaluation = inputs[EVALUATION.path(result["model"])]
    section: dict[str, Any] = {"result": result, "facts": EVALUATION.facts_in(evaluation.facts)}
    scored = inputs.get(PREDICTIONS.path(result["model"]))
    if scored and is_served_as(result, PREDICTIONS.facts_in(scored.facts).version):
        section |= {
            name: project.lake.read(scored, name).to_pylist() for name in ("drift", "trend")
        }
        section["every"] = PREDICTIONS.facts_in(scored.facts).every
    return section


def _section(project: Project, inputs: dict[str, Manifest], result: Row) -> dict[str, Any]:
    """All that the page shows of one model on a corpus where it has a score."""
    lake = project.lake
    corpora = project.config.corpora
    model = result["model"]
    evaluation = inputs[EVALUATION.path(model)]
    section = _short_section(project, inputs, result)
    # The first three tables are about the whole model, and the others have rows for each corpus.
    for name in ("history", "inputs", "space"):
        section[name] = lake.read(evaluation, name).to_pylist()
    for name in ("confusion", "reliability", "coverage", "slices"):
        rows = lake.read(evaluation, name).to_pylist()
        section[name] = [row for row in rows if row["corpus"] == result["corpus"]]
    classes, matrix = confusion_of(lake, evaluation, result["corpus"])
    section["per_class"] = [
        {"label": label, "n": matrix[position].sum()}
        | metrics.class_with_intervals(matrix, position, cross_validated(result))
        for position, label in enumerate(classes)
    ]
    wrong = (pc.field("corpus") == result["corpus"]) & (pc.field("label") != pc.field("predicted"))
    errors = lake.read(evaluation, "test_predictions").filter(wrong)
    section["errors"] = errors.sort_by([("confidence", "descending")])[:ERRORS_SHOWN].to_pylist()
    doubts = inputs.get(DOUBTS.path(model))
    if doubts:
        section["doubts"] = DOUBTS.facts_in(doubts.facts)
    used = dict.fromkeys(file["corpus"] for file in section["inputs"])
    return section | {"corpora": {name: corpora[name] for name in used if name in corpora}}


def build_overview(work: Work) -> PageFacts:
    tables = [work.lake.read(report, "results") for report in work.inputs]
    stored = [completed(row) for table in tables for row in table.to_pylist()]
    scores = still_declared(work.project, stored)
    work.write("results", scores)
    return _publish(work, OVERVIEW_PAGE, overview_page(work.project, scores))


def overview_page(project: Project, scores: list[Row], notices: Sequence[str] = ()) -> str:
    found = with_baselines(project.lake, scores)
    return render(
        "overview.html",
        unmeasured=unmeasured(project),
        results=[row | {"page": _page_language(project, row)} for row in found],
        caveats=[*guessing_warnings(scores), *notices, *caveats(project, scores)],
    )


def _page_language(project: Project, row: Row) -> str:
    """The language whose report has a row. A stand-in's is on the page of the model's target."""
    corpus = project.model(row["model"]).corpora[0] if row["stands_in"] else row["corpus"]
    return project.corpus(corpus).language


def _publish(work: Work, path: str, page: str) -> PageFacts:
    work.lake.write(path, page.encode())
    work.files = [path]
    return PageFacts(content=fingerprint(page))


REPORT = Stage(
    name="report",
    area="reports",
    version=4,
    description="A language's HTML report. Its table has one row per model, corpus and system.",
    build=build,
    needs=[output_of(stage, models_of) for stage in (EVALUATION, DOUBTS, PREDICTIONS, AUDIT)],
    settings=settings,
    tables={"results": RESULTS},
    facts=PageFacts,
    on_arrival=True,
    partial=True,
)
OVERVIEW = Stage(
    name="overview",
    area="reports",
    version=4,
    description="One HTML page, and one table, over all the reports.",
    build=build_overview,
    needs=[output_of(REPORT, lambda config, name: languages(config))],
    settings=settings,
    tables={"results": RESULTS},
    facts=PageFacts,
    applies=lambda config, name: bool(languages(config)),
    on_arrival=True,
    partial=True,
)
