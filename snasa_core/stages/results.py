"""Stored test scores, as the reports, the command line and model cards show them."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.lake import Lake, Manifest
from snasa_core.project import Project
from snasa_core.stages.evaluation import SCORES

_NAMES = dict.fromkeys(["model", "kind", "version"], pa.string())
RESULTS = pa.schema([*_NAMES.items(), *SCORES])


def results(project: Project) -> list[dict[str, Any]]:
    """Test results of every evaluated model and target corpus, with its baselines and audit."""
    found = (project.lake.manifest(f"models/{name}/evaluation") for name in project.config.models)
    return with_baselines(
        project.lake, [row for one in found if one for row in scores_of(project.lake, one)]
    )


def caveats(project: Project, scores: list[dict[str, Any]]) -> list[str]:
    corpora, models = project.config.corpora, project.config.models
    found = [corpora[row["corpus"]].caveat for row in scores if row["corpus"] in corpora]
    found += [
        f"Model {row['model']} has too few labels of its own, and learned from {row['corpus']}. "
        f"Its score on {row['corpus']} is not its score in its own language, which may be lower. "
        "To measure that, add labelled texts with "
        f"`snasa add {models[row['model']].corpora[0]} --test FILE`."
        for row in scores
        if row["stands_in"] and row["model"] in models
    ]
    return list(filter(None, dict.fromkeys(found)))


def scores_of(lake: Lake, evaluation: Manifest) -> list[dict[str, Any]]:
    names = {name: evaluation.facts["evaluation"][name] for name in _NAMES}
    return [names | row for row in lake.read(evaluation, "scores").to_pylist()]


def with_baselines(lake: Lake, scores: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A model's row comes before those of its baselines, which go inside it."""
    nested: list[dict[str, Any]] = []
    for row in scores:
        if row["system"] == "model":
            own = {k: v for k, v in row.items() if not k.startswith(("difference", "system"))}
            nested.append(own | {"baselines": {}, "audit": _audit(lake, row)})
        else:
            measures = {k: v for k, v in row.items() if isinstance(v, float)}
            nested[-1]["baselines"][row["system"]] = measures | {"verdict": verdict(row)}
    return nested


def _audit(lake: Lake, row: dict[str, Any]) -> list[dict[str, Any]]:
    audit = lake.manifest(f"models/{row['model']}/audit")
    if not audit or audit.facts["audit"]["version"] != row["version"]:
        return []
    return lake.read(audit, "months").filter(pc.field("corpus") == row["corpus"]).to_pylist()


def verdict(baseline: dict[str, Any]) -> str:
    """How the model compares with a baseline, by the paired interval on macro-F1."""
    if baseline["difference_low"] > 0:
        return "better"
    return "worse" if baseline["difference_high"] < 0 else "no measurable difference"
