"""report: one HTML page per language. overview: one page over them all."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.evaluation import charts
from snasa_core.evaluation.pages import render
from snasa_core.lake import Manifest, fingerprint
from snasa_core.project import Project
from snasa_core.stages.results import RESULTS, caveats, scores_of, with_baselines
from snasa_core.stages.work import Stage, Work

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


def build(work: Work) -> None:
    inputs, scores, sections = {one.step: one for one in work.inputs}, [], []
    for evaluation in (one for one in work.inputs if "evaluation" in one.facts):
        rows = [
            row for row in scores_of(work.lake, evaluation) if _page(work.project, row) == work.name
        ]
        scores += rows
        sections += [_section(work, inputs, result) for result in with_baselines(work.lake, rows)]
    work.write("results", pa.Table.from_pylist(scores, RESULTS))
    page = render(
        "language.html",
        language=work.name,
        charts=charts,
        sections=sections,
        caveats=caveats(work.project, scores),
    )
    _publish(work, f"reports/{work.name}.html", page)


def _section(work: Work, inputs: dict[str, Manifest], result: dict[str, Any]) -> dict[str, Any]:
    """All that the page shows of one model on one corpus."""
    lake, corpora, model = work.lake, work.project.config.corpora, f"models/{result['model']}"
    evaluation, scored = inputs[f"{model}/evaluation"], inputs.get(f"{model}/predictions")
    section: dict[str, Any] = {"result": result, "facts": evaluation.facts["evaluation"]}
    for name in (
        "history",
        "inputs",
        "space",
        "per_class",
        "confusion",
        "reliability",
        "coverage",
        "slices",
    ):
        rows = lake.read(evaluation, name).to_pylist()
        whole = name in ("history", "inputs", "space")
        section[name] = [row for row in rows if whole or row["corpus"] == result["corpus"]]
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
    table = pa.concat_tables([RESULTS.empty_table(), *tables])
    work.write("results", table)
    scores = table.to_pylist()
    found = [row | {"page": _page(work.project, row)} for row in with_baselines(work.lake, scores)]
    page = render("overview.html", results=found, caveats=caveats(work.project, scores))
    _publish(work, OVERVIEW_PAGE, page)


def _page(project: Project, row: dict[str, Any]) -> str:
    """The language whose report has a row. A stand-in's is on the page of the model's target."""
    model = project.config.models.get(row["model"])
    return (
        project.corpus(model.corpora[0]).language if model and row["stands_in"] else row["language"]
    )


def _publish(work: Work, path: str, page: str) -> None:
    work.lake.write(path, page.encode())
    work.facts["content"] = fingerprint(page)
    work.files = [path]


REPORT = Stage("report", 1, build, settings, partial=True)
OVERVIEW = Stage("overview", 1, build_overview, settings, partial=True)
