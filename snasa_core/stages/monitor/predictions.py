"""predictions: one row per post of a model's target corpora, scored by the promoted version."""

from datetime import timedelta
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.engine.needs import facts_of, output_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Jobs, Parts, Work
from snasa_core.models.about import About
from snasa_core.project.config import Config
from snasa_core.project.lake import fingerprint
from snasa_core.project.registry import Registry
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.dataset.rows import DATASET, targets_of
from snasa_core.stages.model.promoted import PROMOTED
from snasa_core.stages.monitor.scoring import Batch, batches, score
from snasa_core.stages.monitor.trend import columns_needed, trend_of
from snasa_core.stages.prepare import model_libraries

_DAILY_UP_TO = timedelta(days=90)


class PredictionsFacts(BaseModel):
    model: str
    version: str
    posts: int
    every: str  # the period of its trend: day or week


def jobs(work: Work) -> Jobs:
    """A job for each batch of posts, so that only new or changed batches are scored."""
    version = PROMOTED.facts_in(work.facts).version
    model = cache(partial(Registry(work.project, work.name).load, version, scoring=True))

    def make(source: str, batch: Batch) -> Parts:
        # An empty table is written too, so that the batch counts as done.
        return {"posts": [work.write_part("posts", score(work.lake, model(), batch), source)]}

    found: Jobs = {}
    for batch in batches(work.lake, work.inputs_from(CLEAN.name)):
        source = fingerprint([work.rules, version, batch.corpus, batch.part.path, batch.digest()])
        found[source] = partial(make, source, batch)
    return found


def build(work: Work) -> PredictionsFacts:
    version = PROMOTED.facts_in(work.facts).version
    registry = Registry(work.project, work.name)
    work.do_jobs("scoring")
    posts = work.read_own("posts", [*columns_needed(registry, version), "confidence"])
    work.write("drift", _drift(posts, registry.about(version)))
    first, last = pc.min_max(posts["time"]).as_py().values()
    every = "week" if first and last - first > _DAILY_UP_TO else "day"
    trend = trend_of(registry, version, posts, every)
    work.write("trend", trend.filter(pc.field("period").is_valid()))
    return PredictionsFacts(model=work.name, version=version, posts=len(posts), every=every)


def _drift(posts: pa.Table, about: About) -> list[dict[str, Any]]:
    """The model's view of unlabelled posts, beside its view of held-out labelled rows."""
    classes = DATASET.facts_in(about.stages).classes
    predicted = np.sum(about.held_out.confusion, axis=0)
    held_out = {
        "posts": "held-out labelled rows",
        "n": int(predicted.sum()),
        "out_of_scope": about.held_out.out_of_scope,
        "confidence": about.held_out.confidence,
    }
    for label, count in zip(classes, predicted, strict=True):
        held_out[f"p_{label}"] = count / predicted.sum()
    rows = [held_out]

    new = posts.filter(posts["given_label"].is_null())
    groups = {"unlabelled posts": new}
    latest = pc.max(new["time"]).as_py()
    if latest:
        groups["their last 7 days"] = new.filter(pc.field("time") > latest - timedelta(days=7))
    for name, group in groups.items():
        if not len(group):
            continue
        row = {
            "posts": name,
            "n": len(group),
            "out_of_scope": 1 - pc.mean(group["in_scope"]).as_py(),
            "confidence": pc.mean(group["confidence"]).as_py(),
        }
        for label in classes:
            row[f"p_{label}"] = pc.mean(pc.equal(group["label"], label)).as_py()
        rows.append(row)
    return rows


PREDICTIONS = Stage(
    name="predictions",
    area="models",
    version=3,
    description=(
        "One row per post of the target corpora: label, confidence, version, time and the "
        "user's other columns. Scoring never triggers a fit."
    ),
    build=build,
    needs=[facts_of(PROMOTED), output_of(CLEAN, targets_of)],
    libraries=model_libraries,
    tables=dict.fromkeys(["posts", "drift", "trend"]),
    facts=PredictionsFacts,
    applies=Config.is_in_use,
    on_arrival=True,
    jobs=jobs,
)
