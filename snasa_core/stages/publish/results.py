"""Stored scores, as the reports, the command line, Dagster and model cards show them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.models.ready.model import NAME
from snasa_core.project import Project
from snasa_core.project.config import Config
from snasa_core.project.lake import Lake, Manifest
from snasa_core.project.registry import STARTING
from snasa_core.reports.pages import percent, scored_rows
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.model.evaluation import EVALUATION, EvaluationFacts
from snasa_core.stages.model.evaluation_tables import SCORES
from snasa_core.stages.monitor.audit import AUDIT
from snasa_core.stats.metrics import against_guessing

_NAMES = dict.fromkeys(["model", "kind", "version"], pa.string())
RESULTS = pa.schema(
    _NAMES
    | dict(zip(SCORES.names, SCORES.types, strict=True))
    | {"method": pa.string(), "guessing_macro_f1": pa.float64(), "beats_guessing": pa.bool_()}
)
Row = dict[str, Any]


def results(project: Project) -> list[Row]:
    """The results of every evaluated model and target corpus, with its baselines and audit."""
    found = (EVALUATION.stored(project.lake, name) for name in project.config.models)
    scores = [row for one in found if one for row in scores_of(project.lake, one)]
    return with_baselines(project.lake, still_declared(project, scores))


def title_of(result: Row) -> str:
    """The model's name, and the corpus's if that is another."""
    if result["corpus"] == result["model"]:
        return result["model"]
    return f"{result['model']} on {result['corpus']}"


def still_declared(project: Project, scores: list[Row]) -> list[Row]:
    """Stored scores outlive the declaration of their model or corpus, and must not be shown."""
    models = project.config.models
    corpora_of = {name: model.corpora + model.helpers for name, model in models.items()}
    return [row for row in scores if row["corpus"] in corpora_of.get(row["model"], [])]


def caveats(project: Project, scores: list[Row]) -> list[str]:
    """What a reader must know about the corpora that these scores were measured on."""
    corpora = project.config.corpora
    models = project.config.models
    found = [corpora[row["corpus"]].caveat for row in scores if row["corpus"] in corpora]
    found += [
        f"Model {row['model']} has too few labels of its own, and learned from {row['corpus']}. "
        f"Its score on {row['corpus']} is not its score in its own language, which may be lower. "
        "To measure that, add labelled texts with "
        f"`snasa add {models[row['model']].corpora[0]} --test FILE`."
        for row in scores
        if row["stands_in"] and row["model"] in models
    ]
    found += [
        f"Model {row['model']} is a mixed stream. Its score is that of its own model alone, which "
        f"scores only the posts that suit no other. An audit measures the whole stream."
        for row in scores
        if row["model"] in models and project.config.is_stream(row["model"])
    ]
    return list(filter(None, dict.fromkeys(found)))


def unmeasured(project: Project, evaluations: Iterable[Manifest] | None = None) -> list[Row]:
    """A row for each target corpus on which a served model has no score, with a `notice` of why.

    The evaluations are those of all the models in use, unless some are given.
    """
    config = project.config
    if evaluations is None:
        stored = (
            EVALUATION.stored(project.lake, name)
            for name in filter(config.is_in_use, config.models)
        )
        evaluations = filter(None, stored)
    found = []
    for evaluation in evaluations:
        facts = EVALUATION.facts_in(evaluation.facts)
        scored = project.lake.read(evaluation, "scores", ["corpus"])["corpus"].to_pylist()
        for corpus in config.models[facts.model].corpora:
            if corpus in facts.config["corpora"] and corpus not in scored:
                row = facts.model_dump(include=set(_NAMES))
                row |= {"corpus": corpus, "language": config.corpora[corpus].language}
                row["audit"] = _audit(project.lake, row)
                found.append(row | {"notice": _why_unmeasured(config, facts, row)})
    return found


def _why_unmeasured(config: Config, facts: EvaluationFacts, row: Row) -> str:
    corpus = row["corpus"]
    shortage = DATASET.facts_in(facts.stages).shortage
    sources = ", and ".join(
        dict.fromkeys(one.name for one in facts.members if one.name and one.share)
    )
    if config.is_stream(facts.model):
        sources = "the ready model wherever no other model suits a post"
    cause = f"Model {facts.model} has too few labels of {corpus} to be scored on it."
    if shortage:
        cause = f"Model {facts.model} has {shortage}, so it goes by {sources}."
    choice = f" --corpus {corpus}" if len(facts.config["corpora"]) > 1 else ""
    how = f"label the posts of `snasa review {facts.model}{choice} -o sheet.xlsx`"
    if row["audit"]:
        return f"{cause} Only its audit measures it. To improve it, {how}."
    return f"{cause} Its errors are unmeasured. To measure and improve it, {how}."


def guessing_warnings(scores: list[Row]) -> list[str]:
    """What must be said first of each model that may have learned nothing."""
    return [
        f"Model {row['model']} is not measurably better than guessing. On {scored_rows(row)} of "
        f"{row['corpus']} its macro-F1 is {percent(row['macro_f1'])}, and guessing gets "
        f"{percent(row['guessing_macro_f1'])}. Do not rely on it yet: check the labels, or add "
        "more."
        for row in scores
        if row["beats_guessing"] is False
    ]


def scores_of(lake: Lake, evaluation: Manifest) -> list[Row]:
    """One row per corpus and system, with the columns of RESULTS."""
    names = EVALUATION.facts_in(evaluation.facts).model_dump(include=set(_NAMES))
    rows = [names | row for row in lake.read(evaluation, "scores").to_pylist()]
    for row in rows:
        if row["system"] == "model":
            _, matrix = confusion_of(lake, evaluation, row["corpus"])
            row["guessing_macro_f1"], row["beats_guessing"] = against_guessing(matrix)
    return [completed(row) for row in rows]


def completed(row: Row) -> Row:
    """A row that release 0.1.0 stored lacks the later columns. It only scored test rows."""
    return dict.fromkeys(RESULTS.names) | row | {"method": row.get("method") or "test rows"}


def confusion_of(lake: Lake, evaluation: Manifest, corpus: str) -> tuple[list[str], np.ndarray]:
    """The classes, and the counts with a row per true class and a column per predicted class."""
    cells = lake.read(evaluation, "confusion").filter(pc.field("corpus") == corpus)
    classes = list(dict.fromkeys(cells["label"].to_pylist()))
    return classes, cells["n"].to_numpy().reshape(len(classes), len(classes))


def with_baselines(lake: Lake, scores: list[Row]) -> list[Row]:
    """A row for each model, with its baselines and its audit inside."""
    return [row | {"audit": _audit(lake, row)} for row in nested(scores)]


def nested(scores: list[Row]) -> list[Row]:
    """A row for each model, with the baselines that follow it in `scores` inside."""
    found: list[Row] = []
    for row in scores:
        if row["system"] == "model":
            own = {key: row[key] for key in row if not key.startswith(("difference", "system"))}
            found.append(own | {"baselines": {}})
        else:
            measures = {key: value for key, value in row.items() if isinstance(value, float)}
            found[-1]["baselines"][row["system"]] = measures | {"verdict": verdict(row)}
    return found


def is_served_as(row: Row, version: str) -> bool:
    """Whether posts that `version` scored belong beside this result.

    In a stream, the ready model stands in for a version that is unmeasured.
    """
    return version == row["version"] or (version == NAME and row["kind"] == STARTING)


def _audit(lake: Lake, row: Row) -> list[Row]:
    audit = AUDIT.stored(lake, row["model"])
    if not audit or not is_served_as(row, AUDIT.facts_in(audit.facts).version):
        return []
    return lake.read(audit, "months").filter(pc.field("corpus") == row["corpus"]).to_pylist()


def verdict(baseline: Row) -> str:
    """How the model compares with a baseline, by the paired interval on macro-F1."""
    if baseline["difference_low"] > 0:
        return "better"
    return "worse" if baseline["difference_high"] < 0 else "no measurable difference"
