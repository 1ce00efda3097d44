"""What Dagster shows of a model's training, its gate and its scores."""

from typing import Any

import dagster as dg

from assets.dataset import EXAMPLE_COLUMNS
from assets.metadata import balance, chart, figures, input_files, records, with_interval
from assets.views import Metadata, Outcome, View
from snasa_core.reports.charts import epoch_charts
from snasa_core.reports.pages import percent, scored_rows
from snasa_core.reports.verdict import verdict_of
from snasa_core.stages.model.comparing import CURRENT
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.model.teacher_labeled import TEACHER_LABELED
from snasa_core.stages.model.trained import TRAINED
from snasa_core.stages.model.validation import VALIDATION
from snasa_core.stages.publish.results import Row, nested, scores_of, unmeasured

# These have the names and the scale of `snasa report --json`. Dagster plots them over time.
_FIGURES = ("accuracy", "macro_f1", "weighted_f1", "method", "n", "beats_guessing", "corpus")


def _teacher_labeled(outcome: Outcome) -> Metadata:
    return {"class balance": balance(TEACHER_LABELED.facts_in(outcome.manifest.facts).classes)}


def _epochs(outcome: Outcome) -> Metadata:
    history = outcome.read("history").to_pylist()
    return {title: chart(svg) for title, svg in epoch_charts(history).items()} if history else {}


def _trained(outcome: Outcome) -> Metadata:
    tried = TRAINED.facts_in(outcome.manifest.facts).tried
    return _epochs(outcome) | ({"grid": records(tried)} if tried else {})


def _compared_on(row: Row) -> str:
    rows = "held-out rows" if row["set"] == CURRENT else "held-out rows of the rival"
    corpus = f" ({row['corpus']})" if row["corpus"] else ""
    return f"{row['n']:,} {rows}{corpus}"


def _gate(outcome: Outcome) -> Metadata:
    facts = VALIDATION.facts_in(outcome.manifest.facts)
    decision = "passes" if facts.accepted else "is refused"
    scores = [
        {
            "version": f"{row['version']} ({row['role']})",
            "rows": _compared_on(row),
            "macro-F1": percent(row["macro_f1"]),
            "log loss": round(row["log_loss"], 3),
        }
        for row in outcome.read("scores").to_pylist()
    ]
    return {
        "gate": f"Version {facts.candidate} {decision}: {facts.reason}.",
        "preview": records(scores),
    }


def _validation(outcome: Outcome) -> Metadata:
    scores = VALIDATION.facts_in(outcome.manifest.facts).scores
    return figures(scores) if scores else {}


def _for_each_corpus(entries: dict[str, Metadata]) -> Metadata:
    """If there are several corpora, each key ends in the name of its own."""
    if len(entries) == 1:
        return next(iter(entries.values()))
    return {
        f"{key} on {corpus}": value for corpus, own in entries.items() for key, value in own.items()
    }


def _score(result: Row) -> str:
    low = percent(result["macro_f1_low"])
    high = percent(result["macro_f1_high"])
    return (
        f"Macro-F1 {percent(result['macro_f1'])} (95% interval {low} to {high}) on "
        f"{result['corpus']}: {scored_rows(result)}, version {result['version']}."
    )


def _headline(outcome: Outcome) -> Metadata:
    scores = scores_of(outcome.project.lake, outcome.manifest)
    entries = {
        result["corpus"]: {"score": _score(result), "verdict": str(verdict_of(result))}
        for result in nested(scores)
    }
    for row in unmeasured(outcome.project, [outcome.manifest]):
        score = f"None yet on {row['corpus']}, for version {row['version']}."
        entries[row["corpus"]] = {"score": score, "verdict": row["notice"]}
    systems = [
        {name: row[name] for name in ("corpus", "system")}
        | {"macro-F1": with_interval(row, "macro_f1"), "accuracy": with_interval(row, "accuracy")}
        for row in scores
    ]
    return _for_each_corpus(entries) | {"preview": records(systems)}


def _by_class(outcome: Outcome) -> dg.MetadataValue:
    return records(
        [
            {"corpus": row["corpus"], "class": row["label"], "n": row["n"]}
            | {name: percent(row[name]) for name in ("precision", "recall", "f1")}
            for row in outcome.read("per_class").to_pylist()
        ]
    )


def _confusion(outcome: Outcome) -> dg.MetadataValue:
    matrix: dict[tuple[str, str], dict[str, Any]] = {}
    for cell in outcome.read("confusion").to_pylist():
        names = {"corpus": cell["corpus"], "true class": cell["label"]}
        row = matrix.setdefault((cell["corpus"], cell["label"]), names)
        row[f"as {cell['predicted']}"] = cell["n"]
    return records(list(matrix.values()))


def _evaluation(outcome: Outcome) -> Metadata:
    results = nested(scores_of(outcome.project.lake, outcome.manifest))
    classes = {"by class": _by_class(outcome), "confusion matrix": _confusion(outcome)}
    return {
        **(classes if results else {}),
        "input files": input_files(outcome.read("inputs").to_pylist()),
        **_epochs(outcome),
        **_for_each_corpus({one["corpus"]: {key: one[key] for key in _FIGURES} for one in results}),
        "config": dg.MetadataValue.json(EVALUATION.facts_in(outcome.manifest.facts).config),
    }


VIEWS = {
    TEACHER_LABELED.name: View(details=_teacher_labeled, columns=EXAMPLE_COLUMNS),
    TRAINED.name: View(details=_trained),
    VALIDATION.name: View(_gate, _validation),
    EVALUATION.name: View(_headline, _evaluation),
}
