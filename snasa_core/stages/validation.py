"""validation: the gate's verdict on a candidate, from dev rows alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.errors import SnasaError
from snasa_core.evaluation.gate import Standing, objections
from snasa_core.models.model import Model
from snasa_core.project import Project
from snasa_core.registry import Registry
from snasa_core.stages.dataset import label_keys, rows_fingerprint
from snasa_core.stages.work import Stage, Work


@dataclass(frozen=True)
class _Entrant:
    model: Model
    seen: np.ndarray  # the near-duplicate keys of its training rows
    dev: pa.Table  # its dev rows when it was trained


def settings(project: Project, name: str) -> int:
    return Registry(project, name).read().turn


def build(work: Work) -> None:
    registry, candidate = Registry(work.project, work.name), work.found("trained")["version"]
    state, dev = registry.read(), work.read("dev")
    wanted = {"promoted": state.promoted, "best": state.best, "lowest-loss": state.lowest_loss}
    roles, entrants, notes = {"candidate": candidate}, {candidate: _enter(registry, candidate)}, []
    for role, version in wanted.items():
        try:
            if version:
                entrants[version] = entrants.get(version) or _enter(registry, version)
                roles[role] = version
        except SnasaError:
            notes.append(f"the {role} version, {version}, no longer opens")
    rivals = {v: f"the {role} version" for role, v in reversed(roles.items()) if v != candidate}

    trials = _trials(dev, entrants, roles.get("promoted", candidate))
    reasons = []
    if not trials:
        reasons = ["the splits have changed, and no dev rows are new to it and to the old versions"]
        trials, roles, rivals = {"dev": dev}, {"candidate": candidate}, {}
    standings = {
        name: {version: _standing(entrants[version].model, rows) for version in roles.values()}
        for name, rows in trials.items()
    }
    for name, found in standings.items():
        others = {title: found[version] for version, title in rivals.items()}
        raised = objections(found[candidate], others, len(trials[name]))
        reasons += [f"{one} on {name} rows" for one in raised]

    scores = _scores(roles, trials, standings)
    work.write("scores", pa.Table.from_pylist(scores))
    name, found = next(iter(standings.items()))
    own, labels = found[candidate], set(trials[name]["label"].to_pylist())
    passed = "within the margins of the promoted and best versions" if rivals else "no rival yet"
    work.facts |= {
        "candidate": candidate,
        "accepted": not reasons,
        "reason": "; ".join([*(reasons[:3] or [passed]), *notes]),
        "best": own.macro_f1 >= found[roles.get("best", candidate)].macro_f1,
        "lowest_loss": own.log_loss <= found[roles.get("lowest-loss", candidate)].log_loss,
        "scores": {key: scores[0][key] for key in ("n", "rows", "log_loss", "macro_f1")},
        "never_right": [label for label, n in own.right.items() if not n and label in labels],
    }


def _enter(registry: Registry, version: str) -> _Entrant:
    return _Entrant(
        registry.load(version, scoring=True), registry.seen(version), registry.dev(version)
    )


def _trials(dev: pa.Table, entrants: dict[str, _Entrant], promoted: str) -> dict[str, pa.Table]:
    """The sets of rows on which all entrants are compared. None of them trained on any.

    New data changes dev too: wrong labels that spoil the candidate would also vouch for it, and a
    lost file would take its own evidence along. So the promoted version's dev rows are tried as
    well, less any whose label has been corrected since.
    """
    earlier = entrants[promoted].dev
    same = np.isin(label_keys(earlier), label_keys(dev))
    corrected = ~same & np.isin(earlier["text_key"].to_numpy(), dev["text_key"].to_numpy())
    sets = {"dev": dev}
    if same.sum() < len(dev) or not same.all():
        sets["earlier dev"] = earlier.filter(~corrected)
    seen = np.concatenate([entrant.seen for entrant in entrants.values()])
    unseen = {name: ~np.isin(rows["near_key"].to_numpy(), seen) for name, rows in sets.items()}
    return {
        n: rows.filter(unseen[n]) for n, rows in sets.items() if 2 * unseen[n].sum() > len(rows)
    }


def _standing(model: Model, rows: pa.Table) -> Standing:
    probabilities = model.balanced(model.predict_proba(rows["text"]))
    return Standing.of(rows["label"].to_pylist(), probabilities, list(model.classes_))


def _scores(
    roles: dict[str, str], trials: dict[str, pa.Table], standings: dict[str, dict[str, Standing]]
) -> list[dict[str, Any]]:
    return [
        {"set": name, "role": role, "version": version}
        | {"n": len(rows), "rows": rows_fingerprint(rows)}
        | {k: getattr(standings[name][version], k) for k in ("log_loss", "macro_f1", "accuracy")}
        for name, rows in trials.items()
        for role, version in roles.items()
    ]


VALIDATION = Stage("validation", 1, build, settings)
