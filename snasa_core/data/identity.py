"""A row without an id keeps the one that it had in an earlier version of its file.

Rows are matched by a signature of their text and time.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.posts import first_of_each

COLUMNS = ["id", "row_key", "text_key", "time"]


def occurrences(keys: np.ndarray) -> np.ndarray:
    """How many times each key has come before."""
    return pd.Series(keys).groupby(keys).cumcount().to_numpy()


class EarlierIds:
    """Gives each earlier post's id once, to the next row with the same text and time."""

    def __init__(self, posts: pa.Table) -> None:
        posts = posts.filter(first_of_each(posts["row_key"].to_numpy()))
        signatures = _signatures(posts["text_key"].to_numpy(), posts["time"])
        order = np.argsort(signatures, kind="stable")
        self._signatures = signatures[order]
        self._ids = posts["id"].take(order)
        # At the first position of each signature, this counts how many of its ids are given out.
        self._taken = np.zeros(len(posts) + 1, np.int64)

    def claim(self, text_key: np.ndarray, time: pa.ChunkedArray) -> pa.ChunkedArray:
        """An id for each of these rows, or null for one that is new."""
        signatures = _signatures(text_key, time)
        start = np.searchsorted(self._signatures, signatures, "left")
        end = np.searchsorted(self._signatures, signatures, "right")
        at = start + self._taken[start] + occurrences(signatures)
        found = at < end
        np.add.at(self._taken, start[found], 1)
        return self._ids.take(pa.array(at, mask=~found))


def _signatures(text_key: np.ndarray, time: pa.ChunkedArray) -> np.ndarray:
    """Times count to the minute, because a spreadsheet drops the seconds when it saves a CSV."""
    minutes = pc.floor_temporal(time, unit="minute").cast(pa.int64())
    return text_key ^ minutes.fill_null(0).to_numpy()
