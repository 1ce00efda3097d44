from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.evaluation.periods import known_zone, local_days, period_for, plausibly_dated

MONDAY = date(2024, 1, 1)


def stream(posts_a_day, days, first=MONDAY):
    return [first + timedelta(days=day) for day in range(days)] * posts_a_day


@pytest.mark.parametrize(
    ("dates", "every"),
    [
        (stream(44, 90), "day"),
        (stream(4, 90), "week"),
        (stream(1, 365), "month"),
        (stream(4, 10), "day"),  # Two weeks would be no trend.
        (stream(44, 365), "week"),
        (stream(44, 1500), "month"),
        (stream(1, 90)[::7] * 100, "week"),
    ],
)
def test_the_period_follows_the_volume(dates, every):
    assert period_for(pa.array(dates).cast(pa.int32()).to_numpy()) == every


@pytest.mark.parametrize(
    ("others", "are_kept"),
    [
        ([date(2042, 1, 5)], False),
        ([date(2025, 1, 5)], False),
        ([date(2023, 1, 5), date(1970, 1, 1), date(2025, 2, 1)], False),
        (stream(44, 1, date(2142, 1, 5)), False),
        (stream(44, 1, date(2023, 1, 5)), False),
        ([None], False),
        ([date(2024, 4, 20)], True),
        (stream(44, 1, date(2024, 9, 1)), True),  # The stream has resumed.
        (stream(44, 60, date(2022, 1, 1)), True),
    ],
)
def test_only_a_few_posts_far_from_the_rest_are_strays(others, are_kept):
    usual = stream(44, 90)
    kept = plausibly_dated(pa.array(usual + others, pa.date32()))
    assert kept[: len(usual)].all()
    assert set(kept[len(usual) :]) == {are_kept}


def test_a_sparse_stream_has_no_strays():
    days = np.cumsum(np.random.default_rng(0).geometric(1 / 40, 40)).astype(np.int32)
    assert plausibly_dated(pa.array(days).cast(pa.date32())).all()


@pytest.mark.parametrize(
    ("zone", "days"),
    [("UTC", [1, 1, 1]), ("Asia/Kolkata", [2, 1, 1]), ("America/New_York", [1, 30, 1])],
)
def test_a_zone_moves_times_and_leaves_plain_dates_alone(zone, days):
    times = [datetime(2024, 7, 1, hour, tzinfo=UTC) for hour in (19, 0, 0)]
    posts = pa.table({"time": [*times, None], "file": ["times", "times", "dates", "dates"]})
    *found, missing = local_days(posts, zone).to_pylist()
    assert ([day.day for day in found], missing) == (days, None)


def test_a_zone_is_found_in_any_case_and_a_wrong_one_gets_a_hint():
    assert known_zone("asia/kolkata") == "Asia/Kolkata"
    for wrong in ("Kolkata", "Asia/Kolkatta"):
        with pytest.raises(SnasaError, match="Did you mean 'Asia/Kolkata'"):
            known_zone(wrong)
    with pytest.raises(SnasaError, match="no time zone"):
        known_zone("../+05:30")
