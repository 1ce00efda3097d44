"""Which rows train, which choose, and which report."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.groups import group_keys, is_surplus_copy
from snasa_core.data.ingestion import supplied_split
from snasa_core.data.posts import first_of_each, vote

SPLITS = ("train", "dev", "test")
FEWEST_DEV = 150  # with fewer, dev rows would choose worse than folds do, so they train instead


@dataclass(frozen=True)
class Dataset:
    splits: dict[str, pa.Table]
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
    """With a `split`, and each row's group as its `near_key`. All labelled rows must be given."""
    supplied, labelled = supplied_splits(rows), rows["label"].is_valid().to_numpy()
    groups = group_keys(rows)
    # Test takes the low end and dev the high end, so changing one share leaves the other be.
    place = groups.view(np.uint64) / 2.0**64
    names = supplied.copy()

    if draw.test_was_drawn or not (labelled & (supplied == "test")).any():
        # A row that has trained a model stays out of test, even if its group has a new key.
        regrouped = groups != rows["near_key"].to_numpy()
        pinned = np.isin(groups, groups[regrouped & np.isin(rows["text_key"], draw.trained)])
        names[(supplied == "train") & (place < draw.test_share) & ~pinned] = "test"

    dev = (supplied == "train") & (place >= 1 - draw.dev_share)
    enough = len(np.unique(groups[dev & labelled])) >= FEWEST_DEV
    if enough and not (labelled & (supplied == "dev")).any():
        names[dev] = "dev"
    rows = rows.set_column(rows.column_names.index("near_key"), "near_key", pa.array(groups))
    return rows.append_column("split", pa.array(names, pa.string()))


def split(targets: list[pa.Table], helpers: list[pa.Table], audited: pa.Table) -> Dataset:
    """Divide each `placed` target corpus, add the helpers to train, and keep the splits apart."""
    tables: dict[str, list[pa.Table]] = {name: [] for name in SPLITS}
    conflicts, left_out = [], Counter[str]()

    def settle(rows: pa.Table, name: str = "train") -> pa.Table:
        settled, disputed = vote(rows.drop_columns("split"))
        conflicts.append(disputed.append_column("split", pa.repeat(name, len(disputed))))
        left_out["tied labels"] += disputed["outcome"].null_count
        left_out["duplicate"] += len(rows) - len(settled) - disputed["outcome"].null_count
        return settled

    def keep(rows: pa.Table, mask: np.ndarray, reason: str) -> pa.Table:
        left_out[reason] += int((~mask).sum())
        return rows.filter(mask)

    for rows in targets:
        official = (supplied_splits(rows) != "train") & rows["label"].is_valid().to_numpy()
        rows = keep(rows, official | ~is_surplus_copy(rows), "one of many near copies")
        for name in SPLITS:
            some = rows.filter(pc.field("split") == name)
            if name != "train":
                some = keep(some, some["label"].is_valid().to_numpy(), "unlabelled, in dev or test")
            if name == "test":  # An official test set is scored whole, each post once.
                whole = some.filter(supplied_splits(some) == "test").drop_columns("split")
                whole = keep(whole, first_of_each(whole["row_key"].to_numpy()), "duplicate")
                tables[name].append(whole)
                some = some.filter(supplied_splits(some) != "test")
                some = keep(some, ~np.isin(some["text_key"], whole["text_key"]), "duplicate")
            tables[name].append(settle(some, name))
    for rows in helpers:
        own = keep(rows, supplied_splits(rows) == "train", "a helper's dev or test row")
        tables["train"].append(settle(own))

    train, dev, test = (pa.concat_tables(tables[name]) for name in SPLITS)
    train = keep(train, ~_near(train, dev) & ~_near(train, test), "duplicates a dev or test row")
    train = keep(train, ~_near(train, audited), "audited")
    dev = keep(dev, ~_near(dev, test), "duplicates a dev or test row")
    # Across corpora, a labelled copy of a text comes before an unlabelled one, a target's first.
    train = train.take(np.argsort(train["label"].is_null().to_numpy(), kind="stable"))
    train = keep(train, first_of_each(train["text_key"].to_numpy()), "duplicate")
    # In an order that owes nothing to the names of files, so that the same rows give one model.
    order = [("helper", "ascending"), ("text_key", "ascending")]
    splits = {"train": train.sort_by(order), "dev": dev.sort_by(order), "test": test}
    return Dataset(splits, pa.concat_tables(conflicts), +left_out)


def sampled(dataset: Dataset, most: int, keep_texts: bool) -> Dataset:
    """With at most so many of the targets' labelled training rows. Their order is a random one."""
    train = dataset.splits["train"]
    own = pc.and_not(train["label"].is_valid(), train["helper"]).to_numpy()
    spare = own & (own.cumsum() > most)
    left_out = dataset.left_out + Counter({"not in the sample": int(spare.sum())})
    for name in ("label", "given_label", "label_source"):
        blank = pc.if_else(spare, None, train[name])
        train = train.set_column(train.column_names.index(name), name, blank)
    train = train.filter(~spare | keep_texts)
    return Dataset(dataset.splits | {"train": train}, dataset.conflicts, left_out)


def supplied_splits(rows: pa.Table) -> np.ndarray:
    files = pc.dictionary_encode(rows["file"].combine_chunks())
    names = np.array([supplied_split(file) for file in files.dictionary.to_pylist()], "U5")
    return names[files.indices.to_numpy()]


def _near(rows: pa.Table, others: pa.Table) -> np.ndarray:
    """The same text may have two groups, if only one of its corpora has it in a template."""
    in_group = np.isin(rows["near_key"], others["near_key"])
    return in_group | np.isin(rows["text_key"], others["text_key"])
