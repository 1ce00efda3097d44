"""Days, weeks and months: which one a post is in, and which of the three suits a chart.

In NumPy arrays a day is its number since 1970, as Arrow stores it.
"""

from datetime import date, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError, closest

UTC = "UTC"
DAYS_IN = {"day": 1, "week": 7, "month": 30}

# With fewer posts than this, a share moves by ten points or more by chance alone.
_ENOUGH_POSTS = 25
_MOST_PERIODS = 130
_FEWEST_PERIODS = 3
_STRAY_GAP = 60  # days
_STRAY_SHARE = 0.02
_STRAY_POSTS = 3
_WRONG_YEAR_GAP = 300  # days


def known_zone(name: str) -> str:
    """The IANA name of a time zone, which may be given in any case."""
    zones = {zone.casefold(): zone for zone in [*available_timezones(), UTC]}
    if name.casefold() in zones:
        return zones[name.casefold()]
    by_city = {key.rpartition("/")[2]: zone for key, zone in sorted(zones.items())}
    meant = closest(name.casefold().rpartition("/")[2], by_city)
    hint = f"Did you mean {by_city[meant]!r}?" if meant else "Give one like Asia/Kolkata."
    raise SnasaError(f"There is no time zone {name!r}. {hint}")


def local_days(posts: pa.Table, zone: str, is_local: np.ndarray | bool = False) -> pa.Array:
    """The date of each post's `time` in a zone.

    The posts in the mask `is_local` keep their dates as written, as does a `file` with dates alone.
    """
    times = posts["time"].combine_chunks()
    days = times.cast(pa.date32())
    if zone == UTC:
        return days
    # A date is stored as midnight in UTC, which west of there is still the day before.
    has_hour = pc.not_equal(times, pc.floor_temporal(times, unit="day"))
    files_with_hours = pc.unique(posts["file"].filter(has_hour))
    # Arrow's own table of zones lacks summer time after 2037, and is missing on Windows.
    clock = times.to_pandas().dt.tz_convert(ZoneInfo(zone)).dt.tz_localize(None)
    local = pa.array(clock).cast(pa.date32())
    is_timed = pc.is_in(posts["file"], files_with_hours).to_numpy()
    return pc.if_else(is_timed & np.logical_not(is_local), local, days)


def periods_of(days: pa.Array, every: str) -> pa.Array:
    """The first day of each one's period. Weeks begin on Monday."""
    return pc.floor_temporal(days, unit=every)


def next_period(period: date, every: str) -> date:
    if every == "month":
        return (period + timedelta(days=31)).replace(day=1)
    return period + timedelta(days=DAYS_IN[every])


def as_date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(days=int(day))


def as_dates(days: np.ndarray, known: np.ndarray | None = None) -> pa.Array:
    """Those outside the mask `known` are null."""
    return pa.array(days, pa.int32(), mask=None if known is None else ~known).cast(pa.date32())


def day_numbers(days: pa.Array) -> np.ndarray:
    """A missing day gets 0."""
    return days.cast(pa.int32()).fill_null(0).to_numpy()


def period_for(days: np.ndarray) -> str:
    """The shortest period that has enough posts, given the day of each post."""
    if not len(days):
        return "day"
    span = days.max() - days.min() + 1
    dates = as_dates(days)
    for every, longer in (("day", "week"), ("week", "month")):
        _, posts = np.unique(day_numbers(periods_of(dates, every)), return_counts=True)
        # Posts that come once a week would be drawn as single days with gaps between them.
        is_mostly_filled = 2 * len(posts) >= span / DAYS_IN[every]
        is_steady = np.median(posts) >= _ENOUGH_POSTS and is_mostly_filled
        fits = span / DAYS_IN[every] <= _MOST_PERIODS
        if (is_steady and fits) or span < _FEWEST_PERIODS * DAYS_IN[longer]:
            return every
    return "month"


def plausibly_dated(days: pa.Array, least_gap: int = _STRAY_GAP) -> np.ndarray:
    """A mask of the posts that have a day, but for a few that lie far from all the others.

    Those have a mistyped year or a placeholder, or else are too lonely to show a trend.
    """
    dated = days.is_valid().to_numpy(zero_copy_only=False)
    numbers = day_numbers(days)
    distinct, posts = np.unique(numbers[dated], return_counts=True)
    if len(distinct) < 2:
        return dated
    gaps = np.diff(distinct)
    # In a sparse stream, long gaps are usual.
    usual_gap = np.median(gaps) if len(gaps) > 2 else 1
    long_gaps = np.flatnonzero(gaps > max(least_gap, 10 * usual_gap))
    few = min(max(_STRAY_SHARE * posts.sum(), _STRAY_POSTS), posts.sum() / 4)

    def ends_the_stream(gap: int) -> bool:
        later = posts[gap + 1 :]
        # A stream that has just resumed also has few posts after a gap, but many on one day.
        is_trickle = later.sum() <= few and later.max() <= max(np.median(posts) / 20, _STRAY_POSTS)
        has_yet_to_come = as_date(distinct[gap]) <= date.today() < as_date(distinct[gap + 1] - 1)
        return bool(is_trickle or has_yet_to_come)

    last = next(filter(ends_the_stream, long_gaps.tolist()), len(gaps))
    first = 0
    for gap in long_gaps[long_gaps < last]:
        most = posts[: last + 1].sum() / 4 if gaps[gap] > _WRONG_YEAR_GAP else few
        if posts[: gap + 1].sum() <= most:
            first = gap + 1
    return dated & (distinct[first] <= numbers) & (numbers <= distinct[last])
