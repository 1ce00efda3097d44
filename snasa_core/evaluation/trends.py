"""The trend table: what share of the posts was in each class, period by period.

A cell is the posts of one period and group. This file sorts the posts into cells and counts the
labels that are known. `shares` estimates the classes of the rest.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.evaluation.shares import Cells, Sample, Shares, estimate_shares
from snasa_core.readers.labels import ordered
from snasa_core.stats.metrics import positions

_KEYS = ["period", "group"]


def trend(posts: pa.Table, classes: list[str], held_out: pa.Table, audit: pa.Table) -> pa.Table:
    """A row per period, group and class.

    `posts` are stored predictions, with a `period` and a `group`. `held_out` and `audit` are
    random rows with a `given_label`, and `p_` columns from a model that did not learn from them.

    A labelled post counts as its label, and the share among the others is estimated. Unlabelled
    posts that are out of scope are left out of `n`. With no held-out rows the model's errors are
    unmeasured, so its labels are counted as they are, and there is no interval.
    """
    cells, cell = _cells(posts)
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
    if len(held_out):
        # Without the posts that were picked by their scores, the rest would not be like the
        # held-out rows. So the two are estimated together, and the picked ones then taken out.
        reviewed = pc.equal(posts["label_source"], "review").fill_null(False).to_numpy()
        picked = reviewed & posts["file_label"].is_null().to_numpy() & in_scope
        both = unknown | picked
        whole = replace(observed, probabilities=_probabilities(posts, names)[both], cell=cell[both])
        estimate = estimate_shares(whole, _sample(held_out, names), _sample(audit, names))
        estimate = _less(estimate, count(given, picked), observed.sizes)
        unmeasured = np.zeros_like(observed.sizes)
    else:
        as_predicted = count(predicted, unknown) / np.maximum(observed.sizes, 1)
        estimate = Shares(as_predicted, as_predicted, as_predicted)
        unmeasured = observed.sizes

    raw = count(np.where(labelled, given, predicted), counted)
    certain = count(known, counted & ~unknown)
    n = raw.sum(axis=1, keepdims=True)

    def column(values: np.ndarray) -> np.ndarray:
        """Lay (cell, class) or (cell, 1) values out in the order of the table's rows."""
        return np.broadcast_to(values, raw.shape).ravel()

    def share(counts: np.ndarray) -> pa.Array:
        return pa.array(column(counts / np.maximum(n, 1)).round(4), mask=column(n == 0))

    def bound(among_unknown: np.ndarray) -> pa.Array:
        found = share(certain + observed.sizes * among_unknown)
        return pc.if_else(column(unmeasured > 0), None, found)

    def posts_where(rows: np.ndarray) -> np.ndarray:
        return column(np.bincount(cell[rows], minlength=len(cells))[:, None])

    cell_of_row = np.repeat(np.arange(len(cells)), len(names))
    return pa.table(
        {key: cells[key].take(cell_of_row) for key in cells.column_names}
        | {
            "class": pa.array(names * len(cells), pa.string()),
            "share": share(certain + observed.sizes * estimate.share),
            "low": bound(estimate.low),
            "high": bound(estimate.high),
            "n": column(n),
            "raw_count": column(raw),
            "raw_share": share(raw),
            "labelled": posts_where(labelled),
            "out_of_scope": posts_where(~counted),
            "unmeasured": column(unmeasured),
        }
    )


def _less(estimate: Shares, picked: np.ndarray, others: np.ndarray) -> Shares:
    """The shares among each cell's `others`, from those among them and its `picked` labels."""
    posts = others + picked.sum(axis=1, keepdims=True)
    share, low, high = (
        np.clip((one * posts - picked) / np.maximum(others, 1), 0, 1)
        for one in (estimate.share, estimate.low, estimate.high)
    )
    share /= np.maximum(share.sum(axis=1, keepdims=True), 1e-12)
    return Shares(share, np.minimum(low, share), np.maximum(high, share))


def pooled(trends: list[pa.Table]) -> pa.Table:
    """One trend from those of several models, each of which scored other posts.

    The ends of the intervals are added up, which holds however the models' errors are related. A
    post of an unmeasured model may be of any class, unless no model of its cell is measured.
    """
    schema = trends[0].schema
    of_cell = ["n", "labelled", "out_of_scope", "unmeasured"]
    rows = pd.concat(table.to_pandas().assign(model=at) for at, table in enumerate(trends))
    rows["with_interval"] = rows.n.where(rows.low.notna(), 0)
    # From here on these three are numbers of posts, which can be added.
    rows["share"] *= rows.n
    rows["low"] = (rows.low * rows.n).fillna((rows.share - rows.unmeasured).clip(lower=0))
    rows["high"] = (rows.high * rows.n).fillna(np.minimum(rows.share + rows.unmeasured, rows.n))

    def summed(table: pd.DataFrame, by: list[str], columns: list[str]) -> pd.DataFrame:
        return table.groupby(by, dropna=False, as_index=False)[columns].sum()

    cells = summed(rows.drop_duplicates([*_KEYS, "model"]), _KEYS, [*of_cell, "with_interval"])
    counts = summed(rows, [*_KEYS, "class"], ["share", "low", "high", "raw_count"])
    found = cells.merge(pd.DataFrame({"class": ordered(rows["class"])}), how="cross")
    # A model may lack a class that another has.
    found = found.merge(counts, how="left", on=[*_KEYS, "class"])
    found["raw_count"] = found["raw_share"] = found.raw_count.fillna(0).astype(int)
    for name in ("share", "low", "high", "raw_share"):
        found[name] = (found[name].fillna(0) / found.n).round(4)
    found.loc[found.with_interval == 0, ["low", "high"]] = np.nan
    found[_KEYS] = found[_KEYS].astype(object)  # pandas takes a column of no values for numbers.
    return pa.Table.from_pandas(found, schema, preserve_index=False).replace_schema_metadata()


def _cells(posts: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """The periods and groups in order, and each post's position among them."""
    grouped = posts.select(_KEYS).append_column("row", pa.array(np.arange(len(posts))))
    grouped = grouped.group_by(_KEYS, use_threads=False).aggregate([("row", "list")])
    grouped = grouped.sort_by([(key, "ascending") for key in _KEYS]).combine_chunks()
    cell = np.empty(len(posts), np.int64)
    cell[pc.list_flatten(grouped["row_list"])] = pc.list_parent_indices(grouped["row_list"])
    return grouped.select(_KEYS), cell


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
