"""Questions to a table of posts: its classes, its own columns, and what is repeated in it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError, choices
from snasa_core.data.keys import digest
from snasa_core.readers.labels import ordered


def first_of_each(keys: np.ndarray) -> np.ndarray:
    """A mask of the rows whose key has not come before."""
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def label_keys(rows: pa.Table) -> np.ndarray:
    """A key for each text with its label."""
    labels = pc.dictionary_encode(rows["label"].fill_null("").combine_chunks())
    return rows["text_key"].to_numpy() ^ digest(labels.dictionary)[labels.indices.to_numpy()]


def class_counts(labels: pa.ChunkedArray) -> dict[str, int]:
    counts = dict(pair.values() for pair in pc.value_counts(labels.drop_null()).to_pylist())
    return {label: counts[label] for label in ordered(counts)}


def extra_column(posts: pa.Table, name: str) -> pa.ChunkedArray:
    """One of the user's own columns, in any case; or else one that every post has, if so named."""
    found = {key for chunk in posts["extra"].chunks for key in chunk.keys.unique().to_pylist()}
    if alike := sorted(key for key in found if key.casefold() == name.casefold()):
        values = (pc.map_lookup(posts["extra"], key, "first") for key in alike)
        return pc.utf8_trim_whitespace(pc.coalesce(*values))
    standard = {"corpus"}.intersection(posts.column_names)
    if name in standard:
        return posts[name]
    raise SnasaError(
        f"The posts have no column {name!r}. {choices(name, [*standard, *sorted(found)])}."
    )


def vote(posts: pa.Table) -> tuple[pa.Table, pa.Table]:
    """One row per text, with the majority's label; and the rows of texts whose labels conflict.

    A post votes once, however many files hold it. A text with a tie is left out of the first table,
    and has no `outcome` in the second.
    """
    rows = posts.select(["row_key", "text_key", "label"]).to_pandas()
    votes = rows.dropna().drop_duplicates().groupby(["text_key", "label"]).size()
    votes = votes.reset_index(name="votes")
    leaders = votes[votes.votes == votes.groupby("text_key").votes.transform("max")]
    winners = leaders.drop_duplicates("text_key", keep=False).set_index("text_key").label
    outcome = winners.reindex(rows.text_key).reset_index(drop=True)
    voted = rows.text_key.isin(votes.text_key)
    eligible = rows[~voted | (rows.label == outcome)]
    disputed = rows.text_key.isin(votes.text_key[votes.text_key.duplicated()]) & rows.label.notna()
    conflicts = posts.append_column("outcome", pa.array(outcome, pa.string(), from_pandas=True))
    return (
        posts.take(eligible.drop_duplicates("text_key").index.to_numpy()),
        conflicts.filter(disputed.to_numpy()).sort_by("text_key"),
    )
