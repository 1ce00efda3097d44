"""What Dagster shows of a model's training, its gate and its scores."""

from typing import Any

import dagster as dg

from assets.base import View
from assets.metadata import balance, chart, figures, records
from snasa_core.engine.work import Output
from snasa_core.reports.charts import epoch_charts
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.model.teacher_labeled import TEACHER_LABELED
from snasa_core.stages.model.trained import TRAINED
from snasa_core.stages.model.validation import VALIDATION
from snasa_core.stages.publish.results import scores_of


def _headline(output: Output) -> dict[str, Any]:
    """The model's scores, and how they were measured. Of several corpora, each has its own."""
    scores = scores_of(output.project.lake, output.manifest)
    own = [row for row in scores if row["system"] == "model"]
    shown = ("accuracy", "macro_f1", "weighted_f1", "method", "n", "beats_guessing")
    if len(own) == 1:
        return {name: own[0][name] for name in (*shown, "corpus")}
    return {f"{name} on {row['corpus']}": row[name] for row in own for name in shown}


def _teacher_labeled(output: Output) -> dict[str, Any]:
    return {"class balance": balance(TEACHER_LABELED.facts_in(output.manifest.facts).classes)}


def _epochs(output: Output) -> dict[str, Any]:
    history = output.read("history").to_pylist()
    return {title: chart(svg) for title, svg in epoch_charts(history).items()} if history else {}


def _trained(output: Output) -> dict[str, Any]:
    tried = TRAINED.facts_in(output.manifest.facts).tried
    return _epochs(output) | ({"grid": records(tried)} if tried else {})


def _validation(output: Output) -> dict[str, Any]:
    scores = VALIDATION.facts_in(output.manifest.facts).scores
    return figures(scores) if scores else {}


def _evaluation(output: Output) -> dict[str, Any]:
    confusion: dict[tuple[str, str], dict[str, Any]] = {}
    for cell in output.read("confusion").to_pylist():
        names = {"corpus": cell["corpus"], "true class": cell["label"]}
        row = confusion.setdefault((cell["corpus"], cell["label"]), names)
        row[f"as {cell['predicted']}"] = cell["n"]
    return {
        **_headline(output),
        "by class": records(output.read("per_class")),
        "confusion matrix": records(list(confusion.values())),
        "input files": records(output.read("inputs"), 1000),
        "config": dg.MetadataValue.json(EVALUATION.facts_in(output.manifest.facts).config),
        **_epochs(output),
    }


VIEWS = {
    TEACHER_LABELED.name: View(_teacher_labeled),
    TRAINED.name: View(_trained),
    VALIDATION.name: View(_validation),
    EVALUATION.name: View(_evaluation),
}
