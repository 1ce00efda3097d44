"""Whether a file's times say which zone they are in."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snasa_core.readers.options import Source
from snasa_core.readers.reading import read

LOCAL = [
    "2024-01-13",
    "2024-01-13 20:00",
    "2024-01-13T20:00:00.123",
    "13-01-2024 8:00 PM",
    "13-Oct-2024 20:00",
    "45304.83",
    datetime(2024, 1, 13, 20),
]
ZONED = [
    "2024-01-13T20:00:00.000Z",
    "2024-01-13 20:00:00+05:30",
    "2024-01-13T20:00-0800",
    "2024-01-13 20:00:00 UTC",
    "2024/01/13 8:00:00 PM GMT+5:30",
    "Sat Jan 13 20:00:00 +0000 2024",
    "1705176000",
    1705176000000,
    datetime(2024, 1, 13, 20, tzinfo=UTC),
]


@pytest.mark.parametrize("time", LOCAL + ZONED, ids=str)
def test_a_time_is_local_unless_it_has_a_zone_or_is_unix_time(tmp_path, time):
    path = tmp_path / "posts.parquet"
    pq.write_table(pa.table({"text": ["a good day", "no time"], "created_at": [time, None]}), path)
    reading = read(Source(path))
    assert next(reading.rows())["time"] is not None
    assert reading.has_local_times == (time in LOCAL)
