"""What share of the posts was in each class, period by period."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.corpus.labels import ordered
from snasa_core.corpus.posts import extra_column
from snasa_core.evaluation.metrics import positions
from snasa_core.evaluation.shares import corrected_shares

COLUMNS = ["corpus", "time", "label", "given_label", "in_scope", "extra"]


def trend(
    posts: pa.Table, classes: list[str], errors: np.ndarray, every: str, by: str | None = None
) -> pa.Table:
    """A row per period, group and class. A post that came with a label counts as that label.

    `n` is the posts counted, of which `labelled` came with a label, and `raw_count` has this
    class by that label or the model's. Unlabelled posts that are out of scope are not in `n`.
    """
    keys = {"period": pc.floor_temporal(posts["time"], unit=every).cast(pa.date32())}
    if by:
        keys["group"] = extra_column(posts, by)
    grouped = pa.table(keys | {"row": np.arange(len(posts))})
    grouped = grouped.group_by(list(keys), use_threads=False).aggregate([("row", "list")])
    grouped = grouped.sort_by([(key, "ascending") for key in keys]).combine_chunks()
    group = np.empty(len(posts), np.int64)
    group[pc.list_flatten(grouped["row_list"])] = pc.list_parent_indices(grouped["row_list"])

    names = ordered([*classes, *pc.unique(posts["given_label"].drop_null()).to_pylist()])
    given, predicted = (positions(posts[name], names) for name in ("given_label", "label"))
    in_scope = posts["in_scope"].to_numpy()

    def count(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        cells = group[rows] * len(names) + labels[rows]
        return np.bincount(cells, minlength=len(grouped) * len(names)).reshape(-1, len(names))

    known, guessed = count(given, given >= 0), count(predicted, (given < 0) & in_scope)
    outside = count(predicted, (given < 0) & ~in_scope).sum(axis=1, keepdims=True)
    own = [names.index(name) for name in classes]
    shares, widths = np.zeros(known.shape), np.zeros(known.shape)
    shares[:, own], widths[:, own] = corrected_shares(guessed[:, own], errors)
    best = np.clip(shares, 0, None)
    best /= np.maximum(best.sum(axis=1, keepdims=True), 1e-12)
    low, high = np.clip(shares - widths, 0, best), np.clip(shares + widths, best, 1)
    # An estimate past 0 or 1 must not squeeze its interval to nothing.
    low = np.minimum(low, np.clip(1 - widths, 0, 1))
    high = np.maximum(high, np.clip(widths, 0, 1))

    labelled, scored = known.sum(axis=1, keepdims=True), guessed.sum(axis=1, keepdims=True)
    n = labelled + scored

    def column(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, known.shape).ravel()

    def overall(share: np.ndarray, unknown: np.ndarray | bool = False) -> pa.Array:
        values = (known + scored * share) / np.maximum(n, 1)
        return pa.array(column(values).round(4), mask=column((n == 0) | unknown))

    at = np.repeat(np.arange(len(grouped)), len(names))
    return pa.table(
        {key: grouped[key].take(at) for key in keys}
        | {"class": pa.array(names * len(grouped), pa.string())}
        | {
            "share": overall(best, (scored > 0) & (high - low >= 1)),
            "low": overall(low),
            "high": overall(high),
        }
        | {"n": column(n), "raw_count": column(known + guessed), "labelled": column(labelled)}
        | {"out_of_scope": column(outside)}
    )
