"""The trend of a model's posts, calibrated on the labels that its version has not learned."""

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.posts import first_of_each
from snasa_core.evaluation.trends import trend
from snasa_core.project.registry import Registry
from snasa_core.stages.dataset.rows import DATASET

# This holds for held-out rows and for new labels, each. More would not narrow an interval.
MOST_CALIBRATION_ROWS = 5000
_LABELS = ["label", "given_label", "label_source", "file_label"]


def columns_needed(registry: Registry, version: str) -> list[str]:
    """The columns of the predictions that `trend_of` reads."""
    probabilities = [f"p_{name}" for name in _classes(registry, version)]
    return ["time", "in_scope", "text_key", "near_key", *_LABELS, *probabilities]


def trend_of(
    registry: Registry, version: str, posts: pa.Table, every: str, by: str | None = None
) -> pa.Table:
    """The trend, calibrated on the version's held-out rows and on labelled posts new to it."""
    classes = _classes(registry, version)
    held_out = _held_out(registry, version, classes)
    unseen = posts.filter(pc.field("given_label").is_valid() & pc.field("in_scope"))
    unseen = unseen.filter(~registry.seen(version).includes_labels_of(unseen))
    audit = unseen.filter(pc.field("label_source") == "audit")
    from_files = unseen.filter(pc.field("label_source") == "given").sort_by("text_key")
    from_files = from_files.select(held_out.column_names)[:MOST_CALIBRATION_ROWS]
    labelled = pa.concat_tables([held_out, from_files])
    labelled = labelled.filter(first_of_each(labelled["text_key"].to_numpy()))
    return trend(posts, classes, labelled, audit, every, by)


def _classes(registry: Registry, version: str) -> list[str]:
    return DATASET.facts_in(registry.about(version).stages).classes


def _held_out(registry: Registry, version: str, classes: list[str]) -> pa.Table:
    """The version's dev and out-of-fold rows. The order of their keys is a random one."""
    judge = registry.judge(version)
    rows = judge.held_out.sort_by("text_key")[:MOST_CALIBRATION_ROWS]
    honest, probabilities = judge.probabilities(rows)
    return pa.table(
        {"text_key": rows["text_key"], "given_label": rows["label"]}
        | {f"p_{name}": probabilities[:, at] for at, name in enumerate(classes)}
    ).filter(honest)
