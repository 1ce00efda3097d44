"""From the rows of a file to two tables: its posts, with ids and keys, and its rejected rows."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.identity import EarlierIds
from snasa_core.data.keys import row_keys, text_keys
from snasa_core.data.marks import Marks
from snasa_core.data.posts import with_column
from snasa_core.readers.ids import made_up_ids
from snasa_core.readers.options import Split
from snasa_core.readers.reading import ROWS, Reading
from snasa_core.readers.times import TIME

FORGOTTEN = "forgotten"  # the reason for which a post that was erased is rejected
KEYS = ["row_key", "text_key", "near_key"]
POSTS = pa.schema(
    [
        *(ROWS.field(name) for name in ("id", "text", "label", "time", "extra", "tags")),
        ("file", pa.string()),
        ROWS.field("line"),
        *((key, pa.int64()) for key in KEYS),
    ]
)
WEAK_LABELS = pa.schema({"text_key": pa.int64(), "label": pa.string()})
# A row's `schema` is a serialized Arrow schema, of those of the file's own columns that have types.
# `local_times` says that the file's times were written without a zone.
COLUMNS = pa.schema({"file": pa.string(), "schema": pa.binary(), "local_times": pa.bool_()})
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
    if file.startswith("dev/"):
        return "dev"
    if file.startswith("test/"):
        return "test"
    return "train"


def with_labels_apart(batch: dict[str, pa.Table]) -> dict[str, pa.Table]:
    """Move a batch's labels into a table `weak`, so that its posts are unlabelled to all others."""
    posts = batch["posts"]
    unlabelled = with_column(posts, "label", pa.nulls(len(posts), pa.string()))
    return batch | {"posts": unlabelled, "weak": posts.select(WEAK_LABELS.names).drop_null()}


def column_types(reading: Reading, file: str) -> pa.Table:
    """A table of COLUMNS. It is empty for a file with neither types nor local times."""
    schema = pa.schema(reading.value_types)
    if not schema.names and not reading.has_local_times:
        return COLUMNS.empty_table()
    serialized = schema.serialize().to_pybytes()
    row = {"file": file, "schema": serialized, "local_times": reading.has_local_times}
    return pa.Table.from_pylist([row], COLUMNS)


def ingest(
    reading: Reading,
    file: str,
    sha256: str,
    earlier: Callable[[], EarlierIds] | None = None,
    forgotten: Marks | None = None,
) -> Iterator[dict[str, pa.Table]]:
    """Batches of `posts` and `rejected`. Every row of the file is in one of the two.

    A row without an id takes an `earlier` one, or else the file's hash and its own position.
    """
    rows_before = 0
    for rows in reading.batches():
        if forgotten:
            rows = _without_forgotten(rows, forgotten)
        made_up = made_up_ids(rows_before, len(rows), prefix=f"{sha256[:12]}:")
        rows_before += len(rows)
        rows = rows.append_column("made_up_id", made_up)
        rows = rows.append_column("file", pa.repeat(file, len(rows)))
        rejected = rows.filter(rows["problem"].is_valid()).rename_columns({"problem": "reason"})
        posts = rows.filter(rows["problem"].is_null())

        text_key, near_key = text_keys(posts["text"].combine_chunks())
        ids = posts["id"].combine_chunks()
        # A row also keeps its id if its time was not read before, and now is.
        for times in (posts["time"], pa.nulls(len(posts), TIME)):
            if earlier and ids.null_count:
                missing = ids.is_null()
                claimed = earlier().claim(text_key[np.asarray(missing)], times.filter(missing))
                ids = pc.replace_with_mask(ids, missing, claimed.combine_chunks())
        posts = with_column(posts, "id", pc.coalesce(ids, posts["made_up_id"]))
        posts = posts.append_column("row_key", pa.array(row_keys(posts["id"], text_key)))
        posts = posts.append_column("text_key", pa.array(text_key))
        posts = posts.append_column("near_key", pa.array(near_key))
        yield {"posts": posts.select(POSTS.names), "rejected": rejected.select(REJECTED.names)}


def _without_forgotten(rows: pa.Table, forgotten: Marks) -> pa.Table:
    """Such a row is rejected on purpose, and is counted without its text."""
    found = forgotten.found_in(rows)
    for name, value in {"problem": FORGOTTEN, "dropped": True, "text": ""}.items():
        rows = with_column(rows, name, pc.if_else(found, value, rows[name]))
    return rows
