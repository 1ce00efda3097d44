"""The trend table: what share of the posts was in each class, period by period.

A cell is the posts of one period and group. This file sorts the posts into cells and counts the
labels that are known. `shares` estimates the classes of the rest.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.posts import extra_column
from snasa_core.evaluation.shares import Cells, Sample, estimate_shares
from snasa_core.readers.labels import ordered
from snasa_core.stats.metrics import positions


def trend(
    posts: pa.Table,
    classes: list[str],
    held_out: pa.Table,
    audit: pa.Table,
    every: str,
    by: str | None = None,
) -> pa.Table:
    """A row per period, group and class.

    `posts` are stored predictions. `held_out` and `audit` are randomly drawn rows with a
    `given_label`, and `p_` columns from a model that did not learn from them.

    A labelled post counts as its label, and the share among the others is estimated. Unlabelled
    posts that are out of scope are left out of `n`.
    """
    cells, cell = _cells(posts, every, by)
    labels = pa.concat_tables(table.select(["given_label"]) for table in (posts, held_out, audit))
    names = ordered([*classes, *pc.unique(labels["given_label"].drop_null()).to_pylist()])

    def count(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(cell, class): how many of the masked posts have each label."""
        flat = cell[rows] * len(names) + labels[rows]
        return np.bincount(flat, minlength=len(cells) * len(names)).reshape(-1, len(names))

    given = positions(posts["given_label"], names)
    predicted = positions(posts["label"], names)
    labelled = given >= 0
    in_scope = posts["in_scope"].to_numpy()
    counted = labelled | in_scope
    known = _with_copies(given, posts["text_key"].to_numpy())
    unknown = (known < 0) & in_scope

    # Only random labels speak for the other posts of their cell. A review's were picked, and
    # labels without a time were not drawn from the posts that happen to lack one too.
    audited = pc.equal(posts["label_source"], "audit").fill_null(False).to_numpy()
    from_file = pc.and_(posts["file_label"].is_valid(), posts["time"].is_valid()).to_numpy()
    observed = Cells(
        probabilities=_probabilities(posts, names)[unknown],
        cell=cell[unknown],
        given=count(given, from_file & labelled & ~audited & in_scope),
        audited=count(given, audited & in_scope),
    )
    estimate = estimate_shares(observed, _sample(held_out, names), _sample(audit, names))

    raw = count(np.where(labelled, given, predicted), counted)
    certain = count(known, counted & ~unknown)
    n = raw.sum(axis=1, keepdims=True)

    def column(values: np.ndarray) -> np.ndarray:
        """Lay (cell, class) or (cell, 1) values out in the order of the table's rows."""
        return np.broadcast_to(values, raw.shape).ravel()

    def share(counts: np.ndarray) -> pa.Array:
        return pa.array(column(counts / np.maximum(n, 1)).round(4), mask=column(n == 0))

    def posts_where(rows: np.ndarray) -> np.ndarray:
        return column(np.bincount(cell[rows], minlength=len(cells))[:, None])

    cell_of_row = np.repeat(np.arange(len(cells)), len(names))
    return pa.table(
        {key: cells[key].take(cell_of_row) for key in cells.column_names}
        | {
            "class": pa.array(names * len(cells), pa.string()),
            "share": share(certain + observed.sizes * estimate.share),
            "low": share(certain + observed.sizes * estimate.low),
            "high": share(certain + observed.sizes * estimate.high),
            "n": column(n),
            "raw_count": column(raw),
            "raw_share": share(raw),
            "labelled": posts_where(labelled),
            "out_of_scope": posts_where(~counted),
        }
    )


def _cells(posts: pa.Table, every: str, by: str | None) -> tuple[pa.Table, np.ndarray]:
    """The periods and groups in order, and each post's position among them."""
    keys = {"period": pc.floor_temporal(posts["time"], unit=every).cast(pa.date32())}
    if by:
        keys["group"] = extra_column(posts, by)
    grouped = pa.table(keys | {"row": np.arange(len(posts))})
    grouped = grouped.group_by(list(keys), use_threads=False).aggregate([("row", "list")])
    grouped = grouped.sort_by([(key, "ascending") for key in keys]).combine_chunks()
    cell = np.empty(len(posts), np.int64)
    cell[pc.list_flatten(grouped["row_list"])] = pc.list_parent_indices(grouped["row_list"])
    return grouped.select(list(keys)), cell


def _with_copies(labels: np.ndarray, text_keys: np.ndarray) -> np.ndarray:
    """An unlabelled copy of a labelled text, such as a retweet, takes that text's label.

    The model may know the text by heart, so its probabilities are not those of a new post.
    """
    labelled = labels >= 0
    original = pc.index_in(text_keys, pa.array(text_keys[labelled]))
    copied = pa.array(labels[labelled]).take(original).fill_null(-1).to_numpy()
    return np.where(labelled, labels, copied)


def _probabilities(rows: pa.Table, names: list[str]) -> np.ndarray:
    """(row, class), from the `p_` columns.

    A class that the model lacks gets a constant, so that labels alone tell its share.
    """
    found = np.full((len(rows), len(names)), 1 / len(names))
    for position, name in enumerate(names):
        if f"p_{name}" in rows.column_names:
            found[:, position] = rows[f"p_{name}"].to_numpy()
    return found


def _sample(rows: pa.Table, names: list[str]) -> Sample:
    return Sample(_probabilities(rows, names), positions(rows["given_label"], names))
