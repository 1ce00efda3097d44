"""predictions: one row per post of a model's target corpora, scored by the promoted version."""

from datetime import timedelta
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.engine.needs import output_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Jobs, Parts, Work
from snasa_core.project.config import Config
from snasa_core.project.lake import fingerprint
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.dataset.rows import targets_of
from snasa_core.stages.monitor.lineup import Lineup, scoring_libraries, served_versions
from snasa_core.stages.monitor.scoring import Batch, batches, score
from snasa_core.stages.monitor.trend import columns_needed, trend_of

_DAILY_UP_TO = timedelta(days=90)


class PredictionsFacts(BaseModel):
    model: str
    version: str
    posts: int
    every: str  # the period of its trend: day or week
    # Only a mixed stream has the rest. Its `version` is that of the model for the remaining posts.
    versions: str | None = None  # of all its models
    posts_by_model: dict[str, int] | None = None
    models_left_out: dict[str, str] | None = None  # each with the reason

    @property
    def scored_by(self) -> str:
        return self.versions or self.version


def jobs(work: Work) -> Jobs:
    """A job for each batch of posts, so that only new or changed batches are scored."""
    lineup = Lineup.given_to(work)
    version = lineup.version
    model = cache(lineup.load)

    def make(source: str, batch: Batch) -> Parts:
        # An empty table is written too, so that the batch counts as done.
        return {"posts": [work.write_part("posts", score(work.lake, model(), batch), source)]}

    found: Jobs = {}
    for batch in batches(work.lake, work.inputs_from(CLEAN.name)):
        source = fingerprint([work.rules, version, batch.corpus, batch.part.path, batch.digest()])
        found[source] = partial(make, source, batch)
    return found


def build(work: Work) -> PredictionsFacts:
    lineup = Lineup.given_to(work)
    work.do_jobs("scoring")
    posts = work.read_own("posts", [*columns_needed(lineup), "confidence"])
    work.write("drift", _drift(posts, lineup))
    first, last = pc.min_max(posts["time"]).as_py().values()
    every = "week" if first and last - first > _DAILY_UP_TO else "day"
    trend = trend_of(lineup, posts, every)
    work.write("trend", trend.filter(pc.field("period").is_valid()))
    version = lineup.rest.version
    facts = PredictionsFacts(model=work.name, version=version, posts=len(posts), every=every)
    if lineup.is_stream:
        facts.versions = lineup.version
        facts.posts_by_model = {one.name: len(own) for one, own in lineup.divided(posts)}
        facts.models_left_out = lineup.left_out
    return facts


def _held_out_view(lineup: Lineup) -> dict[str, Any]:
    """It is empty for an unmeasured version, and for a stream, whose models each have their own."""
    shares = [f"p_{label}" for label in lineup.classes]
    view: dict[str, Any] = {"posts": "held-out labelled rows", "n": 0}
    view |= dict.fromkeys(["out_of_scope", "confidence", *shares])
    if lineup.is_stream or not lineup.rest.is_measured:
        return view
    held_out = lineup.rest.about.held_out
    predicted = np.sum(held_out.confusion, axis=0)
    view |= held_out.model_dump(include={"out_of_scope", "confidence"})
    view["n"] = int(predicted.sum())
    return view | dict(zip(shares, predicted / predicted.sum(), strict=True))


def _drift(posts: pa.Table, lineup: Lineup) -> list[dict[str, Any]]:
    """The model's view of unlabelled posts, beside its view of held-out labelled rows."""
    rows = [_held_out_view(lineup)]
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
        for label in lineup.classes:
            row[f"p_{label}"] = pc.mean(pc.equal(group["label"], label)).as_py()
        rows.append(row)
    return rows


PREDICTIONS = Stage(
    name="predictions",
    area="models",
    version=5,
    description=(
        "One row per post of the target corpora: label, confidence, version, time and the "
        "user's other columns, and in a mixed stream the model. Scoring never triggers a fit."
    ),
    build=build,
    needs=[served_versions, output_of(CLEAN, targets_of)],
    libraries=scoring_libraries,
    tables=dict.fromkeys(["posts", "drift", "trend"]),
    facts=PredictionsFacts,
    applies=Config.is_in_use,
    on_arrival=True,
    jobs=jobs,
)
