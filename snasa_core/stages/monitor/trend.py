"""The trend of a model's posts, calibrated on the labels that its version has not learned."""

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.posts import extra_column, first_of_each
from snasa_core.evaluation.trends import pooled, trend
from snasa_core.stages.monitor.lineup import Lineup, Served

# This holds for held-out rows and for new labels, each. More would not narrow an interval.
MOST_CALIBRATION_ROWS = 5000
# A version without held-out rows is measured once so many random posts have labels.
FEWEST_CALIBRATION_ROWS = 30
BY_MODEL = "model"
_LABELS = ["label", "given_label", "label_source", "file_label"]


def columns_needed(lineup: Lineup) -> list[str]:
    """The columns of the predictions that `trend_of` reads."""
    columns = ["time", "in_scope", "text_key", "near_key", *_LABELS, *_p_columns(lineup.classes)]
    return [*columns, "model"] if lineup.is_stream else columns


def trend_of(lineup: Lineup, posts: pa.Table, every: str, by: str | None = None) -> pa.Table:
    """The trend. In a stream, the posts of each model are corrected by that model's errors."""
    if by:
        posts = posts.append_column("group", _groups(lineup, posts, by))
    if not lineup.is_stream:
        return _trend_of_one(lineup.rest, posts, every)
    parts = []
    for member, own_posts in lineup.divided(posts):
        of_others = set(_p_columns(lineup.classes)) - set(_p_columns(member.classes))
        if len(own_posts) or member is lineup.rest:
            parts.append(_trend_of_one(member, own_posts.drop_columns(list(of_others)), every))
    return pooled(parts)


def _groups(lineup: Lineup, posts: pa.Table, by: str) -> pa.ChunkedArray:
    """In a stream, a user's column that is called `model` is `input_model`, as when predicting."""
    if lineup.is_stream and by == BY_MODEL:
        return posts["model"]
    if lineup.is_stream and by == f"input_{BY_MODEL}":
        return extra_column(posts, BY_MODEL)
    return extra_column(posts, by)


def _trend_of_one(served: Served, posts: pa.Table, every: str) -> pa.Table:
    """Calibrated on the version's held-out rows and on labelled posts that are new to it."""
    unseen = served.unlearned(
        posts.filter(pc.field("given_label").is_valid() & pc.field("in_scope"))
    )
    audit = unseen.filter(pc.field("label_source") == "audit")
    from_files = unseen.filter(pc.field("label_source") == "given").sort_by("text_key")
    columns = ["text_key", "given_label", *_p_columns(served.classes)]
    labelled = from_files.select(columns)[:MOST_CALIBRATION_ROWS]
    if served.is_measured:
        labelled = pa.concat_tables([_held_out(served), labelled])
    labelled = labelled.filter(first_of_each(labelled["text_key"].to_numpy()))
    if not served.is_measured:
        # With no held-out rows for an audit to outweigh, all the labels are one sample.
        labelled = pa.concat_tables([labelled, audit.select(columns)])
        audit = audit[:0]
        lacks_a_class = set(served.classes) - set(labelled["given_label"].to_pylist())
        if len(labelled) < FEWEST_CALIBRATION_ROWS or lacks_a_class:
            labelled = labelled[:0]
    return trend(posts, served.classes, labelled, audit, every)


def _held_out(served: Served) -> pa.Table:
    """The version's dev and out-of-fold rows. The order of their keys is a random one."""
    assert served.registry is not None
    judge = served.registry.judge(served.version)
    rows = judge.held_out.sort_by("text_key")[:MOST_CALIBRATION_ROWS]
    honest, probabilities = judge.probabilities(rows)
    return pa.table(
        {"text_key": rows["text_key"], "given_label": rows["label"]}
        | dict(zip(_p_columns(served.classes), probabilities.T, strict=True))
    ).filter(honest)


def _p_columns(classes: list[str]) -> list[str]:
    return [f"p_{name}" for name in classes]
