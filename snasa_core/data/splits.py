"""Divide posts into train, dev and test rows, so that no text is in two of them.

A split is supplied by a file's folder, or else drawn by the hash of a row's group of
near-duplicates, so that a row stays where it is as the corpus grows. Targets are the corpora that a
model is for. Helpers are other corpora, which only add training rows.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.groups import group_keys, is_surplus_copy
from snasa_core.data.ingestion import supplied_split
from snasa_core.data.posts import class_counts, first_of_each, vote, with_column
from snasa_core.data.taking import sort_by, take

SPLITS = ("train", "dev", "test")
_PLACES = (*SPLITS, "dropped")
# This order owes nothing to the names of files, so that the same rows give one model.
TRAINING_ORDER = [("helper", "ascending"), ("text_key", "ascending")]
FEWEST_OF_CLASS = 3  # distinct training texts, so that every fold has one
FEWEST_DEV = 150  # with fewer, dev rows would choose worse than folds do, so they train instead


@dataclass(frozen=True)
class Dataset:
    splits: dict[str, pa.Table]
    dropped: pa.Table  # rows that a review took out of training, and that still judge the model
    conflicts: pa.Table
    left_out: Counter[str]  # rows, by reason


@dataclass(frozen=True)
class Draw:
    """How a corpus's dev and test rows are drawn, and what an earlier draw has settled."""

    dev_share: float
    test_share: float
    test_was_drawn: bool = False
    trained: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # text keys


def placed(rows: pa.Table, draw: Draw) -> pa.Table:
    """The rows with a `split`, and with their group as `near_key`. Pass all the labelled rows."""
    supplied = supplied_splits(rows)
    labelled = _is_labelled(rows)
    drawable = supplied == "train"
    groups = group_keys(rows)
    # Test takes the low end and dev the high end, so changing one share leaves the other be.
    position = groups.view(np.uint64) / 2.0**64  # from 0 to 1
    splits = supplied.copy()

    has_official_test = (labelled & (supplied == "test")).any()
    if draw.test_was_drawn or not has_official_test:
        # A row that has trained a model stays out of test, even if its group has a new key.
        has_trained = np.isin(groups, groups[np.isin(rows["text_key"], draw.trained)])
        test = drawable & (position < draw.test_share) & ~has_trained
        needed = _in_rare_class(rows, groups, training=drawable & labelled & ~test)
        splits[test & ~np.isin(groups, groups[needed])] = "test"

    dev = drawable & (position >= 1 - draw.dev_share)
    has_official_dev = (labelled & (supplied == "dev")).any()
    enough = len(np.unique(groups[dev & labelled])) >= FEWEST_DEV
    if enough and not has_official_dev:
        splits[dev] = "dev"
    rows = with_column(rows, "near_key", pa.array(groups))
    return rows.append_column("split", pa.array(splits, pa.string()))


def _in_rare_class(rows: pa.Table, groups: np.ndarray, training: np.ndarray) -> np.ndarray:
    """A mask of the rows of any class that has too few groups among the `training` rows."""
    labels = rows["label"].filter(training)
    distinct = pa.table({"label": labels, "group": groups[training]}).group_by(["label", "group"])
    counts = class_counts(distinct.aggregate([])["label"])
    common = [label for label, count in counts.items() if count >= FEWEST_OF_CLASS]
    is_common = pc.is_in(rows["label"], pa.array(common, pa.string())).to_numpy()
    return _is_labelled(rows) & ~is_common


def split(targets: list[pa.Table], helpers: list[pa.Table], audited: pa.Table) -> Dataset:
    """Divide each `placed` target corpus, add the helpers to train, and keep the splits apart."""
    tables: dict[str, list[pa.Table]] = {name: [] for name in _PLACES}
    conflicts = []
    left_out = Counter[str]()

    def one_per_text(rows: pa.Table, name: str = "train") -> pa.Table:
        settled, disputed = vote(rows.drop_columns("split"))
        conflicts.append(disputed.append_column("split", pa.repeat(name, len(disputed))))
        tied = disputed["outcome"].null_count
        left_out["tied labels"] += tied
        left_out["duplicate"] += len(rows) - len(settled) - tied
        return settled

    def keep(rows: pa.Table, mask: np.ndarray, reason: str) -> pa.Table:
        left_out[reason] += int((~mask).sum())
        return rows.filter(mask)

    for rows in targets:
        official = (supplied_splits(rows) != "train") & _is_labelled(rows)
        rows = keep(rows, official | ~is_surplus_copy(rows), "one of many near copies")
        for name in _PLACES:
            part = rows.filter(pc.field("split") == name)
            if name != "train":
                part = keep(part, _is_labelled(part), "unlabelled, in dev or test")
            if name == "test":  # An official test set is scored whole, each post once.
                official_test = part.filter(supplied_splits(part) == "test").drop_columns("split")
                is_first_copy = first_of_each(official_test["row_key"].to_numpy())
                official_test = keep(official_test, is_first_copy, "duplicate")
                tables[name].append(official_test)
                part = part.filter(supplied_splits(part) != "test")
                is_new_text = ~np.isin(part["text_key"], official_test["text_key"])
                part = keep(part, is_new_text, "duplicate")
            tables[name].append(one_per_text(part, name))
    # Any of these may be held out in a fold, where a near copy of it would give its label away.
    foldable = pa.concat_tables(tables["train"]).filter(pc.field("label").is_valid())
    for rows in helpers:
        rows = rows.filter(pc.field("split") != "dropped")
        own = keep(rows, supplied_splits(rows) == "train", "a helper's dev or test row")
        tables["train"].append(one_per_text(own))

    train, dev, test, dropped = (pa.concat_tables(tables[name]) for name in _PLACES)
    held_out = pa.concat_tables([dev, test, dropped])
    train = keep(train, ~near(train, held_out), "duplicates a dev or test row")
    is_foldable = _is_labelled(train) & ~train["helper"].to_numpy()
    train = keep(train, is_foldable | ~near(train, foldable), "duplicate")
    train = keep(train, ~near(train, audited), "audited")
    dev = keep(dev, ~near(dev, test), "duplicates a dev or test row")
    # Across corpora, a labelled copy of a text comes before an unlabelled one, a target's first.
    train = take(train, np.argsort(train["label"].is_null().to_numpy(), kind="stable"))
    train = keep(train, first_of_each(train["text_key"].to_numpy()), "duplicate")
    splits = {
        "train": sort_by(train, TRAINING_ORDER),
        "dev": sort_by(dev, TRAINING_ORDER),
        "test": test,
    }
    reasons = Counter({reason: count for reason, count in left_out.items() if count})
    return Dataset(splits, sort_by(dropped, TRAINING_ORDER), pa.concat_tables(conflicts), reasons)


def sampled(dataset: Dataset, most: int, keep_texts: bool) -> Dataset:
    """The dataset with at most so many labelled training rows of the targets.

    The first ones are a random sample, because they are sorted by a hash. With `keep_texts`, the
    others stay as unlabelled rows.
    """
    train = dataset.splits["train"]
    own = pc.and_not(train["label"].is_valid(), train["helper"]).to_numpy()
    spare = own & (own.cumsum() > most)
    left_out = dataset.left_out + Counter({"not in the sample": int(spare.sum())})
    for name in ("label", "given_label", "label_source"):
        blank = pc.if_else(spare, None, train[name])
        train = with_column(train, name, blank)
    if not keep_texts:
        train = train.filter(~spare)
    return replace(dataset, splits=dataset.splits | {"train": train}, left_out=left_out)


def supplied_splits(rows: pa.Table) -> np.ndarray:
    """For each row, the split that its file's folder gives it."""
    files = pc.unique(rows["file"])
    names = np.array([supplied_split(file) for file in files.to_pylist()], "U5")
    return names[pc.index_in(rows["file"], files).to_numpy()]


def near(rows: pa.Table, others: pa.Table) -> np.ndarray:
    """A mask of the rows that share a group or a text with any of the others.

    The same text may have two groups, if only one of its corpora has it in a template.
    """
    in_group = np.isin(rows["near_key"], others["near_key"])
    return in_group | np.isin(rows["text_key"], others["text_key"])


def _is_labelled(rows: pa.Table) -> np.ndarray:
    return rows["label"].is_valid().to_numpy()
