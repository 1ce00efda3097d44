"""Scored posts over time and in groups: their trend tables, marked changes and timelines."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.evaluation.change_evidence import nearest_texts, with_evidence
from snasa_core.evaluation.changes import FEWEST_POSTS, Shift, find_shifts
from snasa_core.evaluation.periods import (
    UTC,
    as_dates,
    day_numbers,
    local_days,
    period_for,
    periods_of,
    plausibly_dated,
)
from snasa_core.evaluation.stretches import benchmarked, changes_of, first_days
from snasa_core.evaluation.timeline import Change, LeftOut, Timeline
from snasa_core.text.cleaning import Cleaner

# The tests of all a trend's groups share this chance of a false alarm. They are approximate, so it
# is half of the 5% that is aimed at.
_FALSE_ALARMS = 0.025
_LEAST_CHANGE = 0.03

type Estimate = Callable[[pa.Array, np.ndarray], pa.Table]
type Texts = Callable[[np.ndarray], pa.Array]  # It gives those of some rows of the posts.


class History:
    """`estimate` makes the trend table from each post's period and the number of its group.

    `by` has the values that each post is grouped by. Groups are numbered in the order of those.
    `is_local` is a mask of the posts whose times are in `zone` already.
    """

    def __init__(
        self,
        posts: pa.Table,
        estimate: Estimate,
        by: dict[str, pa.ChunkedArray] | None = None,
        zone: str = UTC,
        is_local: np.ndarray | bool = False,
    ) -> None:
        self._posts = posts
        self._estimate = estimate
        self._zone = zone
        self._dates = local_days(posts, zone, is_local)
        self._days = day_numbers(self._dates)
        self._is_charted = plausibly_dated(self._dates)
        self._is_counted = pc.or_(posts["given_label"].is_valid(), posts["in_scope"]).to_numpy()
        self._tables: dict[str, pa.Table] = {}
        self._group, self.groups = _numbered_groups(by or {}, len(posts))

    def table(self, every: str) -> pa.Table:
        """The trend table, in which `group` is a row of `groups`."""
        if every not in self._tables:
            table = self._estimate(periods_of(self._dates, every), self._group)
            days = {group: self._days[self._counted_rows(group)] for group in self.changes}
            self._tables[every] = benchmarked(table, every, self.changes, days)
        return self._tables[every]

    def largest_groups(self) -> list[int]:
        """The groups that have posts to chart, with the most first."""
        sizes = np.bincount(self._group[self._is_charted])
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()

    def charted_rows(self, group: int, every: str) -> pa.Table:
        """One group's rows of the table, without those of undated and stray posts."""
        periods = periods_of(self._dates.filter(self._is_charted), every).unique()
        is_shown = (pc.field("group") == group) & pc.field("period").isin(periods)
        return self.table(every).filter(is_shown).drop_columns("group")

    def timelines(
        self, groups: list[int], every: str | None, texts: Texts, cleaner: Cleaner
    ) -> list[Timeline]:
        """Without `every`, each group's period is chosen by its volume."""
        sides = {
            group: [self._sides(group, change) for change in self.changes.get(group, [])]
            for group in groups
        }
        # The texts are asked for all at once, since they may have to be read from the lake.
        rows = [side["row"] for changes in sides.values() for both in changes for side in both]
        wanted = np.unique(np.concatenate([np.empty(0, np.int64), *rows]))
        found = texts(wanted)

        def explained(change: Change, sides: list[pa.Table]) -> Change:
            before, after = (
                side.append_column("text", found.take(np.searchsorted(wanted, side["row"])))
                for side in sides
            )
            return with_evidence(change, before, after, cleaner)

        return [
            self._timeline(group, every, list(map(explained, self.changes.get(group, []), both)))
            for group, both in sides.items()
        ]

    def _timeline(self, group: int, every: str | None, changes: list[Change]) -> Timeline:
        own = self._group == group
        every = every or period_for(self._days[own & self._is_charted])
        return Timeline(
            group={name: self.groups[name][group].as_py() for name in self.groups.column_names},
            every=every,
            zone=self._zone,
            rows=self.charted_rows(group, every).to_pylist(),
            changes=changes,
            left_out=self.left_out(own),
        )

    def left_out(self, among: np.ndarray | bool = True) -> LeftOut:
        days = self._dates.filter(among & ~self._is_charted)
        first, last = pc.min_max(days).as_py().values()
        return LeftOut(days.null_count, len(days) - days.null_count, first, last)

    def any_table(self) -> pa.Table:
        """For totals, which are the same in all of them."""
        return self.table(next(iter(self._tables), "day"))

    @cached_property
    def changes(self) -> dict[int, list[Change]]:
        """Those of each group that has any, in order and without their evidence."""
        shifts = self._shifts()
        while shifts:
            changes = self._sized(shifts)
            sizes = {group: [abs(one.size) for one in own] for group, own in changes.items()}
            # The scores may have moved while the estimated shares hardly did.
            slight = [group for group in sizes if min(sizes[group]) < _LEAST_CHANGE]
            if not slight:
                return changes
            for group in slight:
                del shifts[group][np.argmin(sizes[group])]
            shifts = {group: own for group, own in shifts.items() if own}
        return {}

    def _sized(self, shifts: dict[int, list[Shift]]) -> dict[int, list[Change]]:
        """Each stretch is estimated as one period. A group with no shift is one stretch."""
        starts = np.zeros_like(self._days)
        rows = {group: self._counted_rows(group) for group in shifts}
        for group, own in rows.items():
            starts[own] = first_days(self._days[own], shifts[group])
        table = self._estimate(as_dates(starts, self._is_charted & self._is_counted), self._group)
        return {
            group: changes_of(
                shifts[group], table.filter(pc.field("group") == group), self._days[own]
            )
            for group, own in rows.items()
        }

    def _counted_rows(self, group: int) -> np.ndarray:
        return np.flatnonzero((self._group == group) & self._is_charted & self._is_counted)

    def _shifts(self) -> dict[int, list[Shift]]:
        """Labels and scores are searched apart, so that a model's lean is never seen as a change.

        A sheet's labels are not used: they are few, and a review's are of picked posts.
        """
        posts = self._posts
        from_file = posts["file_label"].is_valid().to_numpy()
        in_scope = posts["in_scope"].to_numpy()
        scores = [posts[name] for name in posts.column_names if name.startswith("p_")]
        labels = [
            pc.equal(posts["file_label"], name) for name in posts["file_label"].drop_null().unique()
        ]
        series = []
        for columns, usable in ((scores, in_scope & ~from_file), (labels, from_file)):
            for rows in self._rows_by_group(usable & self._is_charted):
                taken = [one.take(rows).cast(pa.float64()).fill_null(0) for one in columns]
                series.append((rows, np.stack(taken, axis=1)))
        text_keys = posts["text_key"].to_numpy()
        found: dict[int, list[Shift]] = {}
        for rows, values in series:
            level = _FALSE_ALARMS / len(series)
            group = int(self._group[rows[0]])
            known = found.get(group, [])
            shifts = find_shifts(self._days[rows], values, text_keys[rows], level)
            new = [shift for shift in shifts if not any(map(shift.overlaps, known))]
            if new:
                found[group] = sorted([*known, *new], key=lambda shift: shift.day)
        return found

    def _rows_by_group(self, among: np.ndarray) -> list[np.ndarray]:
        """The rows of each group that has enough of these posts to show a change."""
        is_large = np.bincount(self._group, among) >= 2 * FEWEST_POSTS
        rows = np.flatnonzero(among & is_large[self._group])
        rows = rows[np.argsort(self._group[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self._group[rows])) + 1) if len(rows) else []

    def _sides(self, group: int, change: Change) -> list[pa.Table]:
        """The group's texts that are nearest to a change, before it and after it."""
        own = self._described.take(self._counted_rows(group))
        day = pc.field("day")
        return [
            nearest_texts(own.filter((day >= one.first) & (day <= one.last)), order)
            for one, order in ((change.before, "descending"), (change.after, "ascending"))
        ]

    @cached_property
    def _described(self) -> pa.Table:
        posts = self._posts
        is_labelled = posts["given_label"].is_valid()
        return pa.table(
            {
                "row": np.arange(len(posts)),
                "text_key": posts["text_key"],
                "day": self._dates,
                "class": pc.coalesce(posts["given_label"], posts["label"]),
                "sure": pc.if_else(is_labelled, 1.0, posts["confidence"]),
            }
        )


def _numbered_groups(by: dict[str, pa.ChunkedArray], posts: int) -> tuple[np.ndarray, pa.Table]:
    """The number of each post's group, and a table with the values of each group."""
    number = np.zeros(posts, np.int64)
    first_post = number[:1]
    for values in by.values():
        ranks = pc.rank(values.combine_chunks(), tiebreaker="dense").to_numpy().astype(np.int64)
        both = number * (posts + 1) + ranks
        _, first_post, number = np.unique(both, return_index=True, return_inverse=True)
    return number, pa.table({name: values.take(first_post) for name, values in by.items()})
