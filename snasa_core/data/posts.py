"""Small operations on a table of posts: its classes, its columns, and its repeated texts."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError, choices
from snasa_core.data.keys import digest
from snasa_core.data.taking import sort_by, take
from snasa_core.readers.labels import ordered


def first_of_each(keys: np.ndarray) -> np.ndarray:
    """A mask of the rows whose key has not come before."""
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def with_column(rows: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    """The table with new values in a column that it already has."""
    return rows.set_column(rows.column_names.index(name), name, values)


def label_keys(rows: pa.Table) -> np.ndarray:
    """A key for each text with its label."""
    labels = pc.dictionary_encode(rows["label"].fill_null("").combine_chunks())
    return rows["text_key"].to_numpy() ^ digest(labels.dictionary)[labels.indices.to_numpy()]


def class_counts(labels: pa.ChunkedArray) -> dict[str, int]:
    """How many rows each class has, in the usual order of classes."""
    tallies = pc.value_counts(labels.drop_null()).to_pylist()
    counts = {tally["values"]: tally["counts"] for tally in tallies}
    return {label: counts[label] for label in ordered(counts)}


def extra_column(posts: pa.Table, name: str) -> pa.ChunkedArray:
    """The user's own column of this name, whatever its case. Failing that, `corpus` is allowed."""
    own = {key for chunk in posts["extra"].chunks for key in chunk.keys.unique().to_pylist()}
    spellings = sorted(key for key in own if key.casefold() == name.casefold())
    if spellings:
        values = (pc.map_lookup(posts["extra"], key, "first") for key in spellings)
        return pc.utf8_trim_whitespace(pc.coalesce(*values))
    standard = {"corpus"}.intersection(posts.column_names)
    if name in standard:
        return posts[name]
    raise SnasaError(
        f"The posts have no column {name!r}. {choices(name, [*standard, *sorted(own)])}."
    )


def majority(votes: pd.DataFrame, key: str) -> pd.DataFrame:
    """For each `key`, the first of the rows that give its commonest `label`. A tie gives none."""
    support = votes.groupby([key, "label"])[key].transform("size")
    leading = votes[support == support.groupby(votes[key]).transform("max")]
    leaders = leading.drop_duplicates([key, "label"])
    return leaders.drop_duplicates(key, keep=False)


def vote(posts: pa.Table) -> tuple[pa.Table, pa.Table]:
    """One row per text, with the majority's label; and the rows of texts whose labels conflict.

    A post votes once, however many files hold it. A text with a tie is left out of the first table,
    and has no `outcome` in the second.
    """
    rows = posts.select(["row_key", "text_key", "label"]).to_pandas()
    votes = rows.dropna().drop_duplicates()
    winners = majority(votes, "text_key").set_index("text_key").label
    outcome = winners.reindex(rows.text_key).reset_index(drop=True)

    nobody_voted = ~rows.text_key.isin(votes.text_key)
    kept = rows[nobody_voted | (rows.label == outcome)].drop_duplicates("text_key")

    opinions = votes.drop_duplicates(["text_key", "label"])
    disputed_texts = opinions.text_key[opinions.text_key.duplicated()]
    disputed = rows.text_key.isin(disputed_texts) & rows.label.notna()
    conflicts = posts.append_column("outcome", pa.array(outcome, pa.string(), from_pandas=True))
    conflicts = sort_by(conflicts.filter(disputed.to_numpy()), [("text_key", "ascending")])
    return take(posts, kept.index.to_numpy()), conflicts


def count_conflicting_texts(posts: pa.Table) -> int:
    """How many texts have been given more than one label."""
    _, conflicts = vote(posts.select(["row_key", "text_key", "label"]).drop_null())
    return len(pc.unique(conflicts["text_key"]))
