"""validation: the gate's decision, on dev rows. promoted: the version being served."""

from dataclasses import asdict

import numpy as np
import pyarrow as pa

from snasa_core.errors import SnasaError
from snasa_core.evaluation.gate import Standing, objections
from snasa_core.models.model import Model
from snasa_core.models.storage import FILES
from snasa_core.project import Project
from snasa_core.registry import Registry
from snasa_core.stages.dataset import rows_fingerprint
from snasa_core.stages.step import Stage, Work


def settings(project: Project, name: str) -> int:
    return Registry(project, name).read().turn


def validate(work: Work) -> None:
    registry, candidate = Registry(work.project, work.name), work.found("trained")["version"]
    state, dev = registry.read(), work.read("dev")
    roles = {"candidate": candidate}
    models: dict[str, Model] = {candidate: registry.load(candidate)}
    notes, fresh = [], np.ones(len(dev), bool)
    for role, version in (("promoted", state.promoted), ("best", state.best)):
        if version is None:
            continue
        try:
            unseen = ~np.isin(dev["near_key"].to_numpy(), registry.seen(version))
            models[version] = models.get(version) or registry.load(version)
        except SnasaError:
            notes.append(f"the {role} version, {version}, no longer opens")
            continue
        # A version that trained on today's dev rows (the splits were changed) would win unfairly.
        if (fresh & unseen).mean() < 0.5:
            notes.append(f"the {role} version, {version}, trained on most of the present dev rows")
        else:
            roles[role], fresh = version, fresh & unseen
    dev = dev.filter(fresh)

    labels = dev["label"].to_pylist()
    standings = {
        version: Standing.of(labels, model.predict_proba(dev["text"]), list(model.classes_))
        for version, model in models.items()
    }
    others = {version: f"the {role} version" for role, version in reversed(roles.items())}
    del others[candidate]
    against = {name: standings[version] for version, name in others.items()}
    reasons = objections(standings[candidate], against, len(dev))
    if candidate == state.promoted:
        reasons = []
    passed = (
        "within the margins of the promoted and best versions"
        if against
        else "no other version to beat"
    )
    common = {"n": len(dev), "rows": rows_fingerprint(dev)}
    rows = [
        {"role": role, "version": version, **common}
        | {name: value for name, value in asdict(standings[version]).items() if name != "right"}
        for role, version in roles.items()
    ]
    work.write("scores", pa.Table.from_pylist(rows))
    work.facts |= {
        "candidate": candidate,
        "accepted": not reasons,
        "reason": "; ".join([*(reasons or [passed]), *notes]),
        "new_best": "best" not in roles or standings[candidate].beats(standings[roles["best"]]),
        "scores": {name: rows[0][name] for name in ("n", "rows", "log_loss", "macro_f1")},
        "never_right": [c for c, n in standings[candidate].right.items() if not n and c in labels],
    }


def promote(work: Work) -> None:
    registry, verdict = Registry(work.project, work.name), work.found("validation")
    candidate = verdict["candidate"]
    with registry.editing() as state:
        before = state.promoted
        if state.held and state.promoted != candidate:
            decision = f"not promoted: {state.promoted} is held until it is released"
        elif verdict["accepted"]:
            decision, state.promoted = f"promoted: {verdict['reason']}", candidate
            if verdict["new_best"]:
                state.best = candidate
        else:
            decision = f"not promoted: {verdict['reason']}"
        if version := state.get(candidate):
            version.dev, version.decision = verdict["scores"], decision
    registry.prune(spare={candidate, before})  # `before` may be loading just now
    work.files = [f"{registry.folder(str(state.promoted))}/{name}" for name in FILES]
    work.facts |= {"version": state.promoted, "candidate": candidate, "decision": decision}


VALIDATION = Stage("validation", 1, validate, settings)
PROMOTED = Stage("promoted", 1, promote, settings)
