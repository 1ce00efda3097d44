"""From the rows of a file to posts with an identity, and what is repeated among them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.corpus.keys import row_keys, text_keys
from snasa_core.corpus.labels import ordered
from snasa_core.corpus.options import Split
from snasa_core.corpus.reading import ROWS, Reading
from snasa_core.errors import SnasaError
from snasa_core.settings import choices

KEYS = ["row_key", "text_key", "near_key"]
POSTS = pa.schema(
    [
        *(ROWS.field(name) for name in ("id", "text", "label", "time", "extra", "tags")),
        ("file", pa.string()),
        ROWS.field("line"),
        *((key, pa.int64()) for key in KEYS),
    ]
)
REJECTED = pa.schema(
    {
        "file": pa.string(),
        "line": pa.int64(),
        "reason": pa.string(),
        "dropped": pa.bool_(),
        "text": pa.string(),
    }
)


def supplied_split(file: str) -> Split:
    """Files in a corpus's `dev/` and `test/` folders are its official splits."""
    return "dev" if file.startswith("dev/") else "test" if file.startswith("test/") else "train"


def ingest(reading: Reading, file: str, sha256: str) -> Iterator[dict[str, pa.Table]]:
    """Batches of `posts` and `rejected`. Every row of the file is in one of the two."""
    count = 0
    for rows in reading.batches():
        # By position and not by line: a JSON file may hold all its records on one.
        position = pa.array(np.arange(count, count + len(rows)) + 1).cast(pa.string())
        made_up = pc.binary_join_element_wise(sha256[:12], position, ":")
        count += len(rows)
        rows = rows.set_column(ROWS.get_field_index("id"), "id", pc.coalesce(rows["id"], made_up))
        rows = rows.append_column("file", pa.repeat(file, len(rows)))
        bad = rows.filter(rows["problem"].is_valid()).rename_columns({"problem": "reason"})
        good = rows.filter(rows["problem"].is_null())
        text_key, near_key = text_keys(good["text"].combine_chunks())
        keys = row_keys(good["id"], text_key), text_key, near_key
        for name, values in zip(KEYS, keys, strict=True):
            good = good.append_column(name, pa.array(values))
        yield {"posts": good.select(POSTS.names), "rejected": bad.select(REJECTED.names)}


def first_of_each(keys: np.ndarray) -> np.ndarray:
    """A mask of the rows whose key has not come before."""
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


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
