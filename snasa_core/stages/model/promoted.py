"""promoted: the version being served, after the gate's verdict and the user's choice.

It records the decision in the model's list of versions, and deletes the versions no longer kept.
"""

from pydantic import BaseModel

from snasa_core.engine.needs import facts_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.models.storage import FILES
from snasa_core.project import Project
from snasa_core.project.registry import Registry, Versions
from snasa_core.stages.model.validation import VALIDATION, ValidationFacts


class PromotedFacts(BaseModel):
    version: str
    candidate: str  # the newest
    decision: str  # on that candidate


def settings(project: Project, name: str) -> object:
    """`turn` counts the user's promotions and releases, each of which needs a new decision."""
    return [Registry(project, name).read().turn, project.model(name).experiment]


def build(work: Work) -> PromotedFacts:
    registry = Registry(work.project, work.name)
    verdict = VALIDATION.facts_in(work.facts)
    candidate = verdict.candidate
    with registry.editing() as state:
        decision = _decide(state, verdict, work.project.model(work.name).experiment)
        if version := state.get(candidate):
            version.dev = verdict.scores.model_dump() if verdict.scores else {}
            # A rollback does not undo that a version once passed.
            if state.promoted == candidate or not version.decision.startswith("promoted"):
                version.decision = decision
    registry.prune(spare=candidate)
    served = str(state.promoted)
    work.files = [f"{registry.folder(served)}/{name}" for name in FILES]
    if not work.lake.has_all(work.files):
        registry.require_sound(served, FILES)
    work.memo = registry.read().as_backup()
    return PromotedFacts(version=served, candidate=candidate, decision=decision)


def _decide(state: Versions, verdict: ValidationFacts, experiment: bool) -> str:
    """Serve the candidate or not, and say why."""
    candidate, reason = verdict.candidate, verdict.reason
    if state.serves_retiring and state.promoted != candidate:
        state.serve(candidate)
        state.pinned = False
        return "promoted: the version before it learned from posts that are erased or removed"
    if state.pinned and state.promoted != candidate:
        return f"not promoted: {state.promoted} is held until it is released"
    if experiment:  # Its figures must be those of its settings.
        state.serve(candidate)
        return "promoted: an experiment always is"
    if verdict.accepted:
        state.serve(candidate)
        if verdict.best:
            state.best = candidate
        if verdict.lowest_loss:
            state.lowest_loss = candidate
        return f"promoted: {reason}"
    if state.promoted != candidate:
        return f"not promoted: {reason}"
    if not state.pinned:  # The user has overruled the gate for good, so it starts afresh.
        state.best = state.lowest_loss = candidate
    return f"promoted: by hand, although {reason}"


PROMOTED = Stage(
    name="promoted",
    area="models",
    version=1,
    description="The version that is served, and the decision on the newest candidate.",
    build=build,
    needs=[facts_of(VALIDATION)],
    settings=settings,
    facts=PromotedFacts,
)
