"""Where copies of one post have different labels, the label that came last is a correction."""

import numpy as np
import pandas as pd
import pyarrow as pa

from snasa_core.data.ingestion import supplied_split

LABELS = pa.schema(
    {"row_key": pa.int64(), "text_key": pa.int64(), "label": pa.string(), "file": pa.string()}
)
# Of two files that arrive together, one corrects the other if it has at most this share of its
# labels. Files of about one size are rather two opinions, of which neither is the better.
SHORT_FILE = 0.5


def overruled(labels: pa.Table, before: pa.Table, overruled_before: pa.Table) -> pa.Table:
    """Those of the `labels` that another file corrects.

    `before` are the labels at the last run, and `overruled_before` is what this gave then. An
    official dev or test set is corrected only from its own folder.
    """
    labels = labels.select(LABELS.names)
    rows = labels.to_pandas()
    rows["file_size"] = rows.groupby("file").file.transform("size")
    is_copy = rows.row_key.duplicated(keep=False).to_numpy()
    rows = rows[is_copy]
    post = [rows.row_key, rows.file.map(supplied_split)]

    # A label's age goes by the label and not by its file, which may grow or be exported again.
    age = np.select([_has_label(rows, overruled_before), _has_label(rows, before)], [2, 1], 0)
    # Only a short file can bring back a label that was corrected.
    longest = rows.groupby([*post, rows.label]).file_size.transform("max")
    is_short = (rows.file_size <= SHORT_FILE * longest).to_numpy()
    age[is_short & ~is_among(labels.filter(is_copy), before)] = 0

    is_newest = age == pd.Series(age, rows.index).groupby(post).transform("min")
    shortest = rows.file_size.where(is_newest).groupby(post).transform("min")
    stands = is_newest & (SHORT_FILE * rows.file_size < shortest)
    agrees = stands.groupby([*post, rows.label]).transform("any")
    return labels.take(rows.index[~agrees].to_numpy())


def is_among(rows: pa.Table, labels: pa.Table) -> np.ndarray:
    """A mask of the rows that give one of these labels, to the same post and in the same file."""
    found = np.isin(rows["row_key"], labels["row_key"])
    found[found] = _has_label(rows.select(LABELS.names).filter(found).to_pandas(), labels, "file")
    return found


def _has_label(rows: pd.DataFrame, labels: pa.Table, *more: str) -> np.ndarray:
    """A mask of the rows whose post has the same label among `labels`, and the same in `more`."""
    columns = ["row_key", "label", *more]
    known = labels.select(columns).filter(np.isin(labels["row_key"], rows.row_key)).to_pandas()
    return pd.MultiIndex.from_frame(rows[columns]).isin(pd.MultiIndex.from_frame(known))
