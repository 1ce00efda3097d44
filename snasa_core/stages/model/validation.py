"""validation: the gate's verdict on a candidate, from held-out rows and never from test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.base.errors import SnasaError
from snasa_core.data.posts import label_keys
from snasa_core.engine.needs import facts_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.evaluation.gate import Scores, f1_objections, objections
from snasa_core.project import Project
from snasa_core.project.judging import (
    CROSS_VALIDATION,
    DEV_ROWS,
    HELD_OUT,
    Judge,
    method_of,
    read_held_out,
)
from snasa_core.project.registry import Registry
from snasa_core.stages.dataset.rows import rows_fingerprint
from snasa_core.stages.model.trained import TRAINED
from snasa_core.stages.prepare import model_libraries

FEWEST_COMPARED = 5  # rows
MOST_CORRECTED = 0.1  # of a rival's held-out rows; a larger change is not taken on trust
CURRENT, EARLIER = "dev", "earlier dev"
SCORES = pa.schema(
    dict.fromkeys(["set", "role", "version"], pa.string())
    | {"n": pa.int64(), "rows": pa.string()}
    | dict.fromkeys(["log_loss", "macro_f1", "accuracy"], pa.float64())
)


class CandidateScores(BaseModel):
    """On all of its own held-out rows."""

    n: int
    rows: str  # their fingerprint
    log_loss: float
    macro_f1: float
    method: str = DEV_ROWS


class ValidationFacts(BaseModel):
    candidate: str
    accepted: bool
    reason: str
    best: bool  # whether it has the best macro-F1 so far
    lowest_loss: bool
    scores: CandidateScores
    never_right: list[str]  # classes


@dataclass(frozen=True)
class Comparison:
    """The candidate and one rival, on rows that neither has learned."""

    set: str
    rows: pa.Table
    candidate: Scores
    rival: Scores


def settings(project: Project, name: str) -> int:
    return Registry(project, name).read().turn


def build(work: Work) -> ValidationFacts:
    registry = Registry(work.project, work.name)
    state = registry.read()
    version = TRAINED.facts_in(work.facts).version
    candidate = registry.judge(version)
    held_out = candidate.held_out
    own = _scores(candidate, held_out, candidate.probabilities(held_out)[1])

    roles = {"promoted": state.promoted, "best": state.best, "lowest-loss": state.lowest_loss}
    rivals = {role: rival for role, rival in roles.items() if rival and rival != version}
    comparisons: dict[str, list[Comparison]] = {}
    reasons, notes = [], []
    for role, rival in rivals.items():
        if rival in comparisons:
            continue
        name = f"the {role} version"
        try:
            judge = registry.judge(rival)
        except SnasaError:
            comparisons[rival] = []
            reasons += _objections_from_record(registry, candidate, rival, name)
            notes.append(f"{name}, {rival}, does not open, so its recorded score stood in")
            continue
        comparisons[rival] = _compare(candidate, judge)
        reasons += _objections(comparisons[rival], name)

    records = [_record(CURRENT, "candidate", version, held_out, own)]
    for role, rival in rivals.items():
        for one in comparisons[rival]:
            records.append(_record(one.set, "candidate", version, one.rows, one.candidate))
            records.append(_record(one.set, role, rival, one.rows, one.rival))
    distinct = {(row["set"], row["role"], row["rows"]): row for row in records}
    work.write("scores", list(distinct.values()))

    best = comparisons.get(state.best or "", [])[:1]
    lowest = comparisons.get(state.lowest_loss or "", [])[:1]
    passed = "within the margins of the promoted and best versions" if rivals else "no rival yet"
    labels = set(held_out["label"].to_pylist())
    return ValidationFacts(
        candidate=version,
        accepted=not reasons,
        reason="; ".join([*(reasons[:3] or [passed]), *notes]),
        best=all(one.candidate.macro_f1 >= one.rival.macro_f1 for one in best),
        lowest_loss=all(one.candidate.log_loss <= one.rival.log_loss for one in lowest),
        scores=CandidateScores(**records[0], method=method_of(held_out)),
        never_right=[label for label, right in own.right.items() if not right and label in labels],
    )


def _compare(candidate: Judge, rival: Judge) -> list[Comparison]:
    """On the candidate's held-out rows, and on the rival's if they differ.

    New data changes the held-out rows too. Wrong labels that spoil the candidate would also vouch
    for it, and a lost file would take its own evidence along.
    """
    current, earlier = candidate.held_out, rival.held_out
    sets = {CURRENT: current}
    if rows_fingerprint(current) != rows_fingerprint(earlier):
        sets[EARLIER] = _without_corrections(earlier, current, list(rival.model.classes_))
    found = []
    for name, rows in sets.items():
        ours_fair, ours = candidate.probabilities(rows)
        theirs_fair, theirs = rival.probabilities(rows)
        fair = ours_fair & theirs_fair
        if fair.sum() < FEWEST_COMPARED:
            continue
        rows = rows.filter(fair)
        # Whoever labelled the earlier rows could not choose a class that has been added since.
        allowed = list(rival.model.classes_) if name == EARLIER else None
        scores = _scores(candidate, rows, ours[fair], allowed), _scores(rival, rows, theirs[fair])
        found.append(Comparison(name, rows, *scores))
    return found


def _without_corrections(earlier: pa.Table, current: pa.Table, classes: list[str]) -> pa.Table:
    """Less the rows that have a new label now, unless so many have that it may be a mistake."""
    still_there = np.isin(earlier["text_key"], current["text_key"])
    relabelled = still_there & ~np.isin(label_keys(earlier), label_keys(current))
    in_new_class = current.filter(~pc.field("label").isin(classes))["text_key"]
    moved = relabelled & np.isin(earlier["text_key"], in_new_class)
    if (relabelled & ~moved).mean() > MOST_CORRECTED:
        return earlier.filter(~moved)
    return earlier.filter(~relabelled)


def _objections(comparisons: list[Comparison], name: str) -> list[str]:
    if not comparisons:
        return [f"the splits have changed, and no held-out rows are new to both it and {name}"]
    return [
        f"{objection} on {_described(one.set, one.rows)}"
        for one in comparisons
        for objection in objections(one.candidate, one.rival, name)
    ]


def _described(name: str, rows: pa.Table) -> str:
    kind = "cross-validation rows" if method_of(rows) == CROSS_VALIDATION else "dev rows"
    return f"earlier {kind}" if name == EARLIER else kind


def _objections_from_record(
    registry: Registry, candidate: Judge, rival: str, name: str
) -> list[str]:
    """A rival that does not open still stands in the way, with the score that it once had."""
    version = registry.read().get(rival)
    if not version or "macro_f1" not in version.dev:
        return [f"{name} does not open, and has no recorded score to compare with"]
    rows = candidate.held_out
    if registry.lake.exists(f"{registry.folder(rival)}/{HELD_OUT}"):
        rows = read_held_out(registry.lake, registry.folder(rival))
    fair, probabilities = candidate.probabilities(rows)
    if fair.sum() < FEWEST_COMPARED:
        return _objections([], name)
    scores = _scores(candidate, rows.filter(fair), probabilities[fair])
    return f1_objections(scores, float(version.dev["macro_f1"]), name)


def _scores(
    judge: Judge, rows: pa.Table, probabilities: np.ndarray, allowed: list[str] | None = None
) -> Scores:
    """With `allowed`, the model chooses among those of its classes alone."""
    classes, balanced = judge.model.classes_, judge.model.balanced(probabilities)
    if allowed and set(allowed) < set(classes):
        kept = np.isin(classes, allowed)
        classes, balanced = classes[kept], balanced[:, kept]
        balanced = balanced / balanced.sum(axis=1, keepdims=True)
    return Scores.of(rows["label"].to_pylist(), balanced, list(classes))


def _record(name: str, role: str, version: str, rows: pa.Table, scores: Scores) -> dict[str, Any]:
    return {
        "set": name,
        "role": role,
        "version": version,
        "n": len(rows),
        "rows": rows_fingerprint(rows),
        "log_loss": scores.log_loss,
        "macro_f1": scores.macro_f1,
        "accuracy": scores.accuracy,
    }


VALIDATION = Stage(
    name="validation",
    area="models",
    version=2,
    description=(
        "One row each for the candidate, the promoted version and the best one, on the same "
        "held-out rows: dev rows, or those of cross-validation. The gate decides from these, "
        "and cannot read test rows."
    ),
    build=build,
    needs=[facts_of(TRAINED)],
    settings=settings,
    libraries=model_libraries,
    tables={"scores": SCORES},
    facts=ValidationFacts,
)
