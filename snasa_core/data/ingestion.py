"""From the rows of a file to posts with an identity."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.identity import EarlierIds
from snasa_core.data.keys import row_keys, text_keys
from snasa_core.readers.options import Split
from snasa_core.readers.reading import ROWS, Reading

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


def ingest(
    reading: Reading, file: str, sha256: str, earlier: Callable[[], EarlierIds] | None = None
) -> Iterator[dict[str, pa.Table]]:
    """Batches of `posts` and `rejected`. Every row of the file is in one of the two.

    A row without an id takes an `earlier` one, or else the file's hash and its own position.
    """
    count = 0
    for rows in reading.batches():
        # By position and not by line: a JSON file may hold all its records on one.
        position = pa.array(np.arange(count, count + len(rows)) + 1).cast(pa.string())
        made_up = pc.binary_join_element_wise(sha256[:12], position, ":")
        count += len(rows)
        rows = rows.append_column("made_up", made_up)
        rows = rows.append_column("file", pa.repeat(file, len(rows)))
        bad = rows.filter(rows["problem"].is_valid()).rename_columns({"problem": "reason"})
        good = rows.filter(rows["problem"].is_null())
        text_key, near_key = text_keys(good["text"].combine_chunks())
        ids = good["id"].combine_chunks()
        if earlier and ids.null_count:
            missing = ids.is_null()
            claimed = earlier().claim(text_key[np.asarray(missing)], good["time"].filter(missing))
            ids = pc.replace_with_mask(ids, missing, claimed.combine_chunks())
        good = good.set_column(ROWS.get_field_index("id"), "id", pc.coalesce(ids, good["made_up"]))
        keys = row_keys(good["id"], text_key), text_key, near_key
        for name, values in zip(KEYS, keys, strict=True):
            good = good.append_column(name, pa.array(values))
        yield {"posts": good.select(POSTS.names), "rejected": bad.select(REJECTED.names)}
