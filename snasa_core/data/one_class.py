"""Files that were collected for one class, such as complaints, and so are no random sample."""

import numpy as np
import pandas as pd
import pyarrow as pa

from snasa_core.data.splits import FEWEST_OF_CLASS, supplied_splits

# A few random posts can all have one class. A file counts as collected only if that is less likely
# than this.
CHANCE = 0.01
# A small sample may lack these by chance. Any other class that it lacks is one that came later.
_ALWAYS_POSSIBLE = ["negative", "positive"]


def collected_labels(labels: pa.Table) -> pa.Table:
    """Those of the `labels` that would skew the mix of classes that the other files have.

    There are none if every class has files of its own, since that is how many corpora are stored.
    Nor are there any without a file of several classes, which alone shows what the mix is.
    """
    labels = labels.filter(supplied_splits(labels) == "train")
    rows = labels.select(["text_key", "label", "file"]).to_pandas()
    if rows.empty:
        return labels
    rows["source"] = _sources(rows)
    is_mixed = rows.groupby("source").label.transform("nunique") > 1
    sample = rows[is_mixed].drop_duplicates("text_key")
    counts = sample.label.value_counts()
    # A file that only corrects labels of the sample leaves those posts as random as they were.
    collected = rows[~is_mixed & ~rows.text_key.isin(sample.text_key)]
    collected = collected[collected.label.isin([*counts.index, *_ALWAYS_POSSIBLE])]

    # One is added to each count, so that no class is taken for impossible.
    in_sample = counts.reindex(collected.label, fill_value=0).to_numpy()
    share = (in_sample + 1) / (len(sample) + len(counts) + 1)
    size = collected.groupby("source").text_key.transform("nunique")
    collected = collected[share**size < CHANCE]

    without_files = counts.drop(collected.label.unique(), errors="ignore")
    is_stored_by_class = collected.label.nunique() > 1 and all(without_files < FEWEST_OF_CLASS)
    if sample.empty or is_stored_by_class:
        collected = collected[:0]
    return labels.take(collected.index.to_numpy(np.int64))


def _sources(rows: pd.DataFrame) -> pd.Series:
    """Each row's file, or its folder if that has one class, as `negative/` with a post per file."""
    folder_of = {file: file.rpartition("/")[0] for file in rows.file.unique()}
    folders = rows.file.map(folder_of)
    has_one_class = rows.label.groupby(folders).transform("nunique") == 1
    return rows.file.mask(has_one_class & (folders != ""), folders)
