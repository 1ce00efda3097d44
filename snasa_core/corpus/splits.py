"""Which rows train, which choose, and which report."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.config import CorpusConfig
from snasa_core.corpus.ingestion import supplied_split
from snasa_core.corpus.posts import first_of_each, vote

SPLITS = ("train", "dev", "test")


@dataclass(frozen=True)
class Dataset:
    splits: dict[str, pa.Table]
    conflicts: pa.Table
    left_out: Counter[str]  # rows, by reason


def places(rows: pa.Table, corpus: CorpusConfig) -> np.ndarray:
    """The split of each row of a corpus. `rows` must include all its labelled ones."""
    supplied, labelled = _supplied(rows), rows["label"].is_valid().to_numpy()
    # Test takes the low end and dev the high end, so changing one share leaves the other be.
    place, names = rows["near_key"].to_numpy().view(np.uint64) / 2.0**64, supplied.copy()
    for name, drawn in (
        ("test", place < corpus.test_share),
        ("dev", place >= 1 - corpus.dev_share),
    ):
        if not (labelled & (supplied == name)).any():
            names[(supplied == "train") & drawn] = name
    return names


def split(
    targets: list[tuple[pa.Table, CorpusConfig]], helpers: list[pa.Table], audited: pa.Table
) -> Dataset:
    """Split each target corpus, add the helpers to train, and keep the three splits apart."""
    tables: dict[str, list[pa.Table]] = {name: [] for name in SPLITS}
    conflicts, left_out = [], Counter[str]()

    def settle(rows: pa.Table, name: str = "train") -> pa.Table:
        settled, disputed = vote(rows)
        conflicts.append(disputed.append_column("split", pa.repeat(name, len(disputed))))
        left_out["tied labels"] += disputed["outcome"].null_count
        left_out["duplicate"] += len(rows) - len(settled) - disputed["outcome"].null_count
        return settled

    def keep(rows: pa.Table, mask: np.ndarray, reason: str) -> pa.Table:
        left_out[reason] += int((~mask).sum())
        return rows.filter(mask)

    for rows, corpus in targets:
        names, labelled = places(rows, corpus), rows["label"].is_valid().to_numpy()
        for name in SPLITS:
            some = rows.filter(names == name)
            if name != "train":
                some = keep(some, labelled[names == name], "unlabelled, in dev or test")
            if (
                name == "test" and (labelled & (_supplied(rows) == name)).any()
            ):  # scored whole, each post once
                some = keep(some, first_of_each(some["row_key"].to_numpy()), "duplicate")
            else:
                some = settle(some, name)
            tables[name].append(some)
    for rows in helpers:
        own = keep(rows, _supplied(rows) == "train", "a helper's dev or test row")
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
    for name in ("label", "label_source"):
        blank = pc.if_else(spare, None, train[name])
        train = train.set_column(train.column_names.index(name), name, blank)
    train = train.filter(~spare | keep_texts)
    return Dataset(dataset.splits | {"train": train}, dataset.conflicts, left_out)


def _supplied(rows: pa.Table) -> np.ndarray:
    files = pc.dictionary_encode(rows["file"].combine_chunks())
    names = np.array([supplied_split(file) for file in files.dictionary.to_pylist()], "U5")
    return names[files.indices.to_numpy()]


def _near(rows: pa.Table, others: pa.Table) -> np.ndarray:
    return np.isin(rows["near_key"].to_numpy(), others["near_key"].to_numpy())
