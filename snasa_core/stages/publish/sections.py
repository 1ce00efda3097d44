"""What a language's page shows of each model, gathered from the lake."""

from datetime import date, datetime
from typing import Any

import pyarrow.compute as pc

from snasa_core.project import Project
from snasa_core.project.lake import Manifest
from snasa_core.project.registry import Registry
from snasa_core.reports import next_steps
from snasa_core.reports.pages import cross_validated
from snasa_core.reports.trend_page import trend_section
from snasa_core.reports.verdict import verdict_of
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.monitor.doubts import DOUBTS
from snasa_core.stages.monitor.predictions import PREDICTIONS, stored_timeline
from snasa_core.stages.publish.results import Row, confusion_of, is_served_as
from snasa_core.stats import metrics

ERRORS_SHOWN = 10
_OF_EACH_CORPUS = ("confusion", "reliability", "coverage", "slices", "thresholds", "learning_curve")


def short_section(project: Project, inputs: dict[str, Manifest], result: Row) -> dict[str, Any]:
    """What the page can show of a model even without a score: its makings, and its new posts."""
    evaluation = inputs[EVALUATION.path(result["model"])]
    section: dict[str, Any] = {"result": result, "facts": EVALUATION.facts_in(evaluation.facts)}
    scored = inputs.get(PREDICTIONS.path(result["model"]))
    if scored and is_served_as(result, PREDICTIONS.facts_in(scored.facts).version):
        timeline = stored_timeline(project.lake, scored)
        section["drift"] = project.lake.read(scored, "drift").to_pylist()
        section["trend"] = trend_section(timeline) if timeline.n else ""
        section["every"] = timeline.every
    return section


def full_section(project: Project, inputs: dict[str, Manifest], result: Row) -> dict[str, Any]:
    """All that the page shows of one model on a corpus where it has a score."""
    lake = project.lake
    corpora = project.config.corpora
    model = result["model"]
    evaluation = inputs[EVALUATION.path(model)]
    section = short_section(project, inputs, result)
    # The first three tables are about the whole model, and the others have rows for each corpus.
    for name in ("history", "inputs", "space"):
        section[name] = lake.read(evaluation, name).to_pylist()
    for name in _OF_EACH_CORPUS:
        # An evaluation from an earlier release lacks some of them.
        rows = lake.read(evaluation, name).to_pylist() if name in evaluation.tables else []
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
    section["corpora"] = {name: corpora[name] for name in used if name in corpora}
    section["trained"] = _trained_on(project, result)
    return section | _findings(section)


def _trained_on(project: Project, result: Row) -> date | None:
    """A list of versions that had to be rebuilt does not know the day."""
    version = Registry(project, result["model"]).read().get(result["version"])
    try:
        return datetime.fromisoformat(version.created).date() if version else None
    except ValueError:
        return None


def _findings(section: dict[str, Any]) -> dict[str, Any]:
    """What the page concludes from a section's tables."""
    result = section["result"]
    facts = section["facts"]
    slices = next_steps.telling_slices(section["slices"])
    balance = facts.stages[DATASET.name]["balance"]
    return {
        "verdict": verdict_of(result),
        "outlook": next_steps.outlook(section["learning_curve"]),
        "weakest_class": next_steps.weakest_class(section["per_class"], section["confusion"]),
        "weakest_slice": next_steps.weakest_slice(slices, result),
        "slices": slices,
        "labels": sum(sum(balance.get(split, {}).values()) for split in ("train", "dev")),
        "has_encoder": "encoder" in [facts.kind, *(member.kind for member in facts.members)],
    }
