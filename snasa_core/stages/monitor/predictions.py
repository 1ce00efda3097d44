"""predictions: one row per post of a model's target corpora, scored by the promoted version."""

from datetime import timedelta
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.engine.work import Jobs, Stage, Work
from snasa_core.project.lake import Part, fingerprint
from snasa_core.project.registry import Registry
from snasa_core.stages.monitor.scoring import Batch, batches, score
from snasa_core.stages.monitor.trend import columns_needed, trend_of

VERSION = 3
_DAILY_UP_TO = timedelta(days=90)


def jobs(work: Work) -> Jobs:
    promoted, *cleaned = work.inputs
    version, found = promoted.facts["promoted"]["version"], Jobs()
    model = cache(partial(Registry(work.project, work.name).load, version, scoring=True))

    def make(source: str, batch: Batch) -> dict[str, list[Part]]:
        table = score(work.lake, model(), batch)  # even if it is empty, which also counts as done
        return {"posts": [work.lake.write_part(f"{work.step.path}/posts", table, source)]}

    corpora = dict(zip(work.project.model(work.name).corpora, cleaned, strict=True))
    rules = [VERSION, version, work.step.libraries(work.project)]
    for batch in batches(work.lake, corpora):
        source = fingerprint([rules, batch.corpus, batch.part.path, batch.digest()])
        found[source] = partial(make, source, batch)
    return found


def build(work: Work) -> None:
    version = work.found("promoted")["version"]
    registry = Registry(work.project, work.name)
    work.do_jobs("scoring")
    posts = work.lake.read(
        work.manifest(), "posts", [*columns_needed(registry, version), "confidence"]
    )
    work.write("drift", pa.Table.from_pylist(_drift(posts, registry.about(version))))
    first, last = pc.min_max(posts["time"]).as_py().values()
    every = "week" if first and last - first > _DAILY_UP_TO else "day"
    trend = trend_of(registry, version, posts, every)
    work.write("trend", trend.filter(pc.field("period").is_valid()))
    work.facts |= {"model": work.name, "version": version, "posts": len(posts), "every": every}


def _drift(posts: pa.Table, about: dict[str, Any]) -> list[dict[str, Any]]:
    """The model's view of unlabelled posts, beside its view of held-out labelled rows."""
    then, classes = about["held_out"], about["stages"]["dataset"]["classes"]
    predicted = np.sum(then["confusion"], axis=0)
    rows = [
        {"posts": "held-out labelled rows", "n": int(predicted.sum())}
        | {"out_of_scope": then["out_of_scope"], "confidence": then["confidence"]}
        | {f"p_{c}": n / predicted.sum() for c, n in zip(classes, predicted, strict=True)}
    ]
    new = posts.filter(posts["given_label"].is_null())
    groups = {"unlabelled posts": new}
    if latest := pc.max(new["time"]).as_py():
        groups["their last 7 days"] = new.filter(pc.field("time") > latest - timedelta(days=7))
    for name, some in groups.items():
        if len(some):
            rows.append(
                {"posts": name, "n": len(some)}
                | {"out_of_scope": 1 - pc.mean(some["in_scope"]).as_py()}
                | {"confidence": pc.mean(some["confidence"]).as_py()}
                | {f"p_{c}": pc.mean(pc.equal(some["label"], c)).as_py() for c in classes}
            )
    return rows


PREDICTIONS = Stage("predictions", VERSION, build, jobs=jobs)
