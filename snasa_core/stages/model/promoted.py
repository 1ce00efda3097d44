"""promoted: the version being served, after the gate's verdict and the user's choice."""

from snasa_core.engine.work import Stage, Work
from snasa_core.models.storage import FILES
from snasa_core.project import Project
from snasa_core.project.registry import Registry
from snasa_core.stages.model import validation


def settings(project: Project, name: str) -> object:
    return [validation.settings(project, name), project.model(name).experiment]


def build(work: Work) -> None:
    registry, verdict = Registry(work.project, work.name), work.found("validation")
    candidate, reason = verdict["candidate"], verdict["reason"]
    with registry.editing() as state:
        if state.held and state.promoted != candidate:
            decision = f"not promoted: {state.promoted} is held until it is released"
        elif work.project.model(work.name).experiment:  # its figures must be of its settings
            decision = "promoted: an experiment always is"
            state.serve(candidate)
        elif verdict["accepted"]:
            decision = f"promoted: {reason}"
            state.serve(candidate)
            state.best = candidate if verdict["best"] else state.best
            state.lowest_loss = candidate if verdict["lowest_loss"] else state.lowest_loss
        elif state.promoted == candidate:
            decision = f"promoted: by hand, although {reason}"
            if not state.held:  # the user has overruled the gate for good: it starts afresh
                state.best = state.lowest_loss = candidate
        else:
            decision = f"not promoted: {reason}"
        if version := state.get(candidate):
            version.dev = verdict["scores"]
            if state.promoted == candidate or not version.decision.startswith("promoted"):
                version.decision = decision  # a rollback does not undo that it once passed
    registry.prune(spare=candidate)
    work.files = [f"{registry.folder(str(state.promoted))}/{name}" for name in FILES]
    work.facts |= {"version": state.promoted, "candidate": candidate, "decision": decision}


PROMOTED = Stage("promoted", 1, build, settings)
