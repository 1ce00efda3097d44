"""report: one HTML page per language. overview: one page over them all."""

from collections.abc import Sequence
from datetime import UTC, date, datetime

from pydantic import BaseModel

from snasa_core.engine.needs import facts_of, output_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.evaluation.thresholds import FEWEST_KEPT
from snasa_core.project import Project
from snasa_core.project.config import Config
from snasa_core.project.lake import Manifest, fingerprint
from snasa_core.reports import charts
from snasa_core.reports.next_steps import FEW_LABELS
from snasa_core.reports.pages import render
from snasa_core.reports.verdict import verdict_of
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.monitor.audit import AUDIT
from snasa_core.stages.monitor.doubts import DOUBTS
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.stages.publish.checks import checked_outputs, warnings_of
from snasa_core.stages.publish.results import (
    RESULTS,
    Row,
    caveats,
    completed,
    guessing_warnings,
    scores_of,
    still_declared,
    unmeasured,
    with_baselines,
)
from snasa_core.stages.publish.sections import full_section, short_section

OVERVIEW_PAGE = "reports/index.html"


class PageFacts(BaseModel):
    content: str  # a hash of the page
    warnings: list[str] = []  # those that it opens with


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


def report_settings(project: Project, language: str) -> object:
    """The page also changes with each output that its warnings come from.

    Those cannot be among its needs, for then one that is blocked would block the report too.
    """
    checked = checked_outputs(project, models_of(project.config, language))
    return [settings(project, language), [one.fingerprint for one in checked]]


def _helpers_of(config: Config, language: str) -> list[str]:
    """Their warnings must be known first, also in a run that trains nothing."""
    models = [config.models[name] for name in models_of(config, language)]
    return list(dict.fromkeys(corpus for model in models for corpus in model.helpers))


def page_path(language: str) -> str:
    return f"reports/{language}.html"


def build(work: Work) -> PageFacts:
    scores = language_scores(work.project, work.name, work.inputs)
    work.write("results", scores)
    warnings = warnings_of(work.project, models_of(work.project.config, work.name))
    page = language_page(work.project, work.name, work.inputs, scores, warnings)
    return _publish(work, page_path(work.name), page, warnings)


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
    warnings: Sequence[str],
) -> str:
    by_step = {one.step: one for one in inputs}
    starts = unmeasured(project, [one for one in inputs if one.stage == EVALUATION.name])
    return render(
        "language.html",
        language=language,
        charts=charts,
        few_labels=FEW_LABELS,
        fewest_kept=FEWEST_KEPT,
        sections=[
            full_section(project, by_step, row) for row in with_baselines(project.lake, scores)
        ],
        unmeasured=[
            short_section(project, by_step, row) for row in starts if row["language"] == language
        ],
        today=_today(),
        warnings=dict.fromkeys(warnings),
        caveats=caveats(project, scores),
    )


def build_overview(work: Work) -> PageFacts:
    tables = [work.lake.read(report, "results") for report in work.inputs]
    stored = [completed(row) for table in tables for row in table.to_pylist()]
    scores = still_declared(work.project, stored)
    work.write("results", scores)
    reports = [REPORT.facts_in(report.facts) for report in work.inputs]
    warnings = list(dict.fromkeys(warning for report in reports for warning in report.warnings))
    return _publish(work, OVERVIEW_PAGE, overview_page(work.project, scores, warnings), warnings)


def overview_page(project: Project, scores: list[Row], warnings: Sequence[str]) -> str:
    found = with_baselines(project.lake, scores)
    return render(
        "overview.html",
        unmeasured=unmeasured(project),
        results=[
            row | {"page": _page_language(project, row), "verdict": verdict_of(row)}
            for row in found
        ],
        today=_today(),
        # The gravest go first, whichever language's report they come from.
        warnings=dict.fromkeys([*guessing_warnings(scores), *warnings]),
        caveats=caveats(project, scores),
    )


def _page_language(project: Project, row: Row) -> str:
    """The language whose report has a row. A stand-in's is on the page of the model's target."""
    corpus = project.model(row["model"]).corpora[0] if row["stands_in"] else row["corpus"]
    return project.corpus(corpus).language


def _today() -> date:
    return datetime.now(UTC).date()


def _publish(work: Work, path: str, page: str, warnings: list[str]) -> PageFacts:
    work.lake.write(path, page.encode())
    work.files = [path]
    return PageFacts(content=fingerprint(page), warnings=warnings)


REPORT: Stage[PageFacts] = Stage(
    name="report",
    area="reports",
    version=5,
    description="A language's HTML report. Its table has one row per model, corpus and system.",
    build=build,
    needs=[
        *(output_of(stage, models_of) for stage in (EVALUATION, DOUBTS, PREDICTIONS, AUDIT)),
        facts_of(CLEAN, _helpers_of),
    ],
    settings=report_settings,
    tables={"results": RESULTS},
    facts=PageFacts,
    on_arrival=True,
    partial=True,
)
OVERVIEW = Stage(
    name="overview",
    area="reports",
    version=5,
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
