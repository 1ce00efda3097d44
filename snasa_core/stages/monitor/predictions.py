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
from snasa_core.evaluation.periods import UTC, local_days, plausibly_dated
from snasa_core.evaluation.timeline import LeftOut, Timeline
from snasa_core.project.config import Config
from snasa_core.project.lake import Lake, Manifest, fingerprint
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.dataset.rows import targets_of
from snasa_core.stages.monitor.change_tables import (
    CHANGES,
    EVIDENCE,
    EVIDENCE_TABLE,
    change_tables,
    changes_in,
)
from snasa_core.stages.monitor.lineup import Lineup, scoring_libraries, served_versions
from snasa_core.stages.monitor.scoring import Batch, batches, score
from snasa_core.stages.monitor.trend import columns_needed, history_of, texts_at, word_reader

_RECENT_DAYS = 7


class PredictionsFacts(BaseModel):
    model: str
    version: str
    posts: int
    every: str  # the period of its trend: day, week or month
    left_out_of_trend: LeftOut = LeftOut()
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
    posts = work.read_own("posts", columns_needed(lineup))
    work.write("drift", _drift(posts, lineup))
    history = history_of(lineup, posts)
    texts = partial(texts_at, work.lake, work.tables["posts"])
    (timeline,) = history.timelines([0], None, texts, word_reader(work.project, work.name))
    work.write("trend", history.charted_rows(0, timeline.every))
    for name, rows in change_tables(timeline.changes).items():
        work.write(name, rows)
    facts = PredictionsFacts(
        model=work.name,
        version=lineup.rest.version,
        posts=len(posts),
        every=timeline.every,
        left_out_of_trend=timeline.left_out,
    )
    if lineup.is_stream:
        facts.versions = lineup.version
        facts.posts_by_model = {one.name: len(own) for one, own in lineup.divided(posts)}
        facts.models_left_out = lineup.left_out
    return facts


def stored_timeline(lake: Lake, predictions: Manifest) -> Timeline:
    facts = PREDICTIONS.facts_in(predictions.facts)
    changes = []
    if EVIDENCE_TABLE in predictions.tables:  # Release 0.1.0 marked none.
        changes = changes_in(*(lake.read(predictions, one) for one in ("changes", EVIDENCE_TABLE)))
    rows = lake.read(predictions, "trend").to_pylist()
    return Timeline({}, facts.every, UTC, rows, changes, facts.left_out_of_trend)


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
    # One post with a mistyped year would otherwise be the last 7 days all by itself.
    dated = new.filter(plausibly_dated(local_days(new, UTC), least_gap=_RECENT_DAYS - 1))
    if len(dated):
        since = pc.max(dated["time"]).as_py() - timedelta(days=_RECENT_DAYS)
        groups[f"their last {_RECENT_DAYS} days"] = dated.filter(pc.field("time") > since)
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
    version=7,
    description=(
        "One row per post of the target corpora: label, confidence, version, time and the "
        "user's other columns, and in a mixed stream the model. Scoring never triggers a fit."
    ),
    build=build,
    needs=[served_versions, output_of(CLEAN, targets_of)],
    libraries=scoring_libraries,
    tables=dict.fromkeys(["posts", "drift", "trend"])
    | {"changes": CHANGES, EVIDENCE_TABLE: EVIDENCE},
    facts=PredictionsFacts,
    applies=Config.is_in_use,
    on_arrival=True,
    jobs=jobs,
)
