"""validation: the gate's verdict on a candidate, from held-out rows and never from test rows."""

from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from snasa_core.engine.needs import facts_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.evaluation.gate import Scores
from snasa_core.project import Project
from snasa_core.project.judging import (
    DEV_ROWS,
    method_of,
)
from snasa_core.project.registry import STARTING, Registry
from snasa_core.stages.dataset.rows import rows_fingerprint
from snasa_core.stages.model.comparing import CURRENT, Contest, contest, scores_of
from snasa_core.stages.model.trained import TRAINED
from snasa_core.stages.prepare import model_libraries

SCORES = pa.schema(
    dict.fromkeys(["set", "role", "version"], pa.string())
    | {"n": pa.int64(), "rows": pa.string()}
    | dict.fromkeys(["log_loss", "macro_f1", "accuracy"], pa.float64())
    | {"corpus": pa.string()}  # null for all the target corpora together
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
    scores: CandidateScores | None  # None if its labels are too few to hold any out
    never_right: list[str]  # classes


def settings(project: Project, name: str) -> int:
    return Registry(project, name).read().turn


def build(work: Work) -> ValidationFacts:
    registry = Registry(work.project, work.name)
    state = registry.read()
    version = TRAINED.facts_in(work.facts).version
    roles = {"promoted": state.promoted, "best": state.best, "lowest-loss": state.lowest_loss}
    # A version that was never measured has no score to defend.
    unmeasured = {one.id for one in state.versions if one.kind == STARTING}
    rivals = {role: one for role, one in roles.items() if one and one not in {version, *unmeasured}}
    if version in unmeasured:
        work.write("scores", [])
        return _unmeasured(version, has_rival="promoted" in rivals)

    candidate = registry.judge(version)
    held_out = candidate.held_out
    _, probabilities = candidate.probabilities(held_out)
    own = scores_of(candidate, held_out, probabilities)

    contests: dict[str, Contest] = {}  # One version can have several roles.
    for role, rival in rivals.items():
        if rival not in contests:
            contests[rival] = contest(registry, candidate, rival, f"the {role} version")

    records = [_record(CURRENT, "candidate", version, held_out, own)]
    for role, rival in rivals.items():
        for one in contests[rival].comparisons:
            ours = _record(one.set, "candidate", version, one.rows, one.candidate)
            theirs = _record(one.set, role, rival, one.rows, one.rival)
            records += [record | {"corpus": one.corpus} for record in (ours, theirs)]
    distinct = {(row["set"], row["role"], row["rows"]): row for row in records}
    work.write("scores", list(distinct.values()))

    reasons = [objection for one in contests.values() for objection in one.objections]
    notes = [one.note for one in contests.values() if one.note]
    passed = "within the margins of the promoted and best versions" if rivals else "no rival yet"
    labels = set(held_out["label"].to_pylist())
    return ValidationFacts(
        candidate=version,
        accepted=not reasons,
        reason="; ".join([*(reasons[:3] or [passed]), *notes]),
        best="best" not in rivals or contests[rivals["best"]].as_good_by_f1,
        lowest_loss="lowest-loss" not in rivals or contests[rivals["lowest-loss"]].as_good_by_loss,
        scores=CandidateScores(**records[0], method=method_of(held_out)),
        never_right=[label for label, right in own.right.items() if not right and label in labels],
    )


def _unmeasured(version: str, has_rival: bool) -> ValidationFacts:
    reason = "its labels are too few to measure it"
    return ValidationFacts(
        candidate=version,
        accepted=not has_rival,
        reason=f"{reason}, and the promoted version's were enough" if has_rival else reason,
        best=False,
        lowest_loss=False,
        scores=None,
        never_right=[],
    )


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
    version=3,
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
