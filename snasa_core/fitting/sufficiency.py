"""Whether there are enough labels to train a model on some and to measure it on the others."""

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.posts import class_counts
from snasa_core.data.splits import FEWEST_OF_CLASS
from snasa_core.fitting.preparation import Tables, classes_of

FEWEST_JUDGED = 5  # rows that can be held out


def shortage(tables: Tables) -> str | None:
    """What the tables for training lack, in words that follow "it has", or None if nothing."""
    train = tables["train"]
    rare = rare_classes(train, classes_of(tables))
    judged = judged_rows(tables)
    if not judged and not len(own_labels(train)):
        return "no labels to train on"
    if rare:
        counts = ", ".join(f"{count} of {label}" for label, count in rare.items())
        return f"too few distinct training rows ({counts}; each class needs {FEWEST_OF_CLASS})"
    if judged < FEWEST_JUDGED:
        return f"{judged} labels that were not picked, and needs {FEWEST_JUDGED}"
    return None


def judged_rows(tables: Tables) -> int:
    """How many of the targets' train and dev rows came with a label, and so can be held out."""
    is_drawn = ~pc.field("helper") & pc.field("given_label").is_valid()
    return sum(len(tables[name].filter(is_drawn)) for name in ("train", "dev"))


def own_labels(train: pa.Table) -> pa.Table:
    """The targets' rows that people or a teacher labelled."""
    by_emoji_alone = (pc.field("label_source") == "emoji") & pc.field("given_label").is_null()
    return train.filter(~pc.field("helper") & pc.field("label").is_valid() & ~by_emoji_alone)


def rare_classes(train: pa.Table, classes: list[str]) -> dict[str, int]:
    """Those of which the targets have too few rows."""
    distinct = own_labels(train).group_by(["label", "near_key"]).aggregate([])
    found = class_counts(distinct["label"])
    counts = {label: found.get(label, 0) for label in classes}
    return {label: count for label, count in counts.items() if count < FEWEST_OF_CLASS}
