"""The stretches of days between a group's changes: their shares, and the periods' within them."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.posts import with_column
from snasa_core.evaluation.changes import Shift
from snasa_core.evaluation.periods import as_date, as_dates, day_numbers, periods_of
from snasa_core.evaluation.timeline import Change, Stretch


def first_days(days: np.ndarray, shifts: list[Shift]) -> np.ndarray:
    """For each of a group's posts, the day on which its stretch begins."""
    firsts = np.array([days.min(), *(shift.day for shift in shifts)])
    return firsts[np.searchsorted(firsts, days, side="right") - 1]


def changes_of(shifts: list[Shift], rows: pa.Table, days: np.ndarray) -> list[Change]:
    """`rows` are a group's trend with a period for each stretch, and `days` those of its posts."""
    firsts = rows["period"].drop_null().unique().to_pylist()
    stops = [*(shift.day for shift in shifts), days.max() + 1]
    stretches = []
    for first, stop in zip(firsts, stops, strict=True):
        own = rows.filter(pc.field("period") == first).to_pylist()
        shares, low, high = (
            {row["class"]: row[column] for row in own} for column in ("share", "low", "high")
        )
        last = as_date(days[days < stop].max())
        stretches.append(Stretch(first, last, own[0]["n"], shares, low, high))
    return list(map(_change, shifts, stretches, stretches[1:]))


def _change(shift: Shift, before: Stretch, after: Stretch) -> Change:
    moves = {label: abs(after.shares[label] - share) for label, share in before.shares.items()}
    # Of classes that moved about equally, the first is taken, so a chart keeps to one of them.
    label = next(label for label, move in moves.items() if move >= 0.8 * max(moves.values()))
    earliest, latest = as_date(shift.earliest), as_date(shift.latest)
    return Change(label, before, after, earliest, latest, shift.gradual)


def benchmarked(
    table: pa.Table, every: str, changes: dict[int, list[Change]], days: dict[int, np.ndarray]
) -> pa.Table:
    """Move the shares of each stretch's periods together, so that they average to the stretch's.

    A small period leans on all the others, which flattens a change. A whole stretch has more posts
    to speak for it. `days` has those of each group's counted posts.
    """
    share, low, high = (table[name].to_numpy().copy() for name in ("share", "low", "high"))
    period_of_row = day_numbers(table["period"].combine_chunks())
    group_of_row = table["group"].to_numpy()
    for group, own in changes.items():
        stretches = [own[0].before, *(change.after for change in own)]
        levels = np.array([list(one.shares.values()) for one in stretches])  # (stretch, class)
        firsts = day_numbers(pa.array([one.first for one in stretches], pa.date32()))
        starts = day_numbers(periods_of(as_dates(days[group]), every))
        periods, period = np.unique(starts, return_inverse=True)
        posts = np.zeros((len(periods), len(stretches)))
        np.add.at(posts, (period, np.searchsorted(firsts, days[group], side="right") - 1), 1)
        is_own = (group_of_row == group) & np.isin(period_of_row, periods)
        rows = np.flatnonzero(is_own).reshape(len(periods), -1)  # (period, class)

        # A week or a month may have days of several stretches.
        blend = posts / posts.sum(axis=1, keepdims=True)
        shortfall = (posts / posts.sum(axis=0)).T @ (blend @ levels - share[rows])
        moves = [np.bincount(period, one) for one in _by_post(shortfall, own, days[group])]
        moved = share[rows] + np.stack(moves, axis=1) / posts.sum(axis=1, keepdims=True)
        moved = np.clip(moved, low[rows], high[rows])
        moved /= moved.sum(axis=1, keepdims=True)
        # Without an interval a share is a raw count, and stays one.
        share[rows] = np.where(np.isnan(moved), share[rows], moved.round(4))
    columns = {"share": share, "low": np.minimum(low, share), "high": np.maximum(high, share)}
    for name, values in columns.items():
        table = with_column(table, name, pa.array(values, from_pandas=True))
    return table


def _by_post(values: np.ndarray, changes: list[Change], days: np.ndarray) -> list[np.ndarray]:
    """Spread (stretch, class) values over posts. Across a gradual change they make no step."""

    def middle(stretch: Stretch) -> date:
        return stretch.first + (stretch.last - stretch.first) / 2

    knots = []
    for change in changes:
        if change.gradual:
            knots += [middle(change.before), middle(change.after)]
        else:
            knots += [change.before.last, change.after.first]
    places = day_numbers(pa.array(knots, pa.date32()))
    at_knots = np.repeat(values, 2, axis=0)[1:-1]
    return [np.interp(days, places, column) for column in at_knots.T]
