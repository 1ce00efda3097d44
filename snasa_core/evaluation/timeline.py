"""All that is shown of one group's posts over time, in a chart or in a terminal."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from snasa_core.evaluation.periods import next_period


@dataclass(frozen=True)
class Stretch:
    """The days between two changes, or between a change and an end of the timeline."""

    first: date
    last: date
    n: int
    shares: dict[str, float]
    low: dict[str, float | None]
    high: dict[str, float | None]


@dataclass(frozen=True)
class Word:
    """The share of the posts that have a word, before and after a change."""

    text: str
    before: float
    after: float


@dataclass(frozen=True)
class Example:
    text: str
    day: date
    copies: int


@dataclass(frozen=True)
class Evidence:
    """The words and posts of one class, from the side of a change on which it is commoner."""

    label: str
    words: list[Word]
    posts: list[Example]


@dataclass(frozen=True)
class Change:
    label: str  # the class that it is reported by
    before: Stretch
    after: Stretch
    earliest: date  # It began on `after.first`, or else between these two days.
    latest: date
    gradual: bool
    gained: Evidence | None = None
    lost: Evidence | None = None

    def moved(self, label: str) -> float:
        return self.after.shares[label] - self.before.shares[label]

    @property
    def size(self) -> float:
        return self.moved(self.label)


@dataclass(frozen=True)
class Period:
    start: date
    end: date  # the day after its last
    rows: dict[str, dict[str, Any]]  # of the trend table, by class; none if it has no posts

    @property
    def n(self) -> int:
        return self._count("n")

    @property
    def out_of_scope(self) -> int:
        return self._count("out_of_scope")

    def _count(self, column: str) -> int:
        return next((row[column] for row in self.rows.values()), 0)


@dataclass(frozen=True)
class LeftOut:
    """The posts that have no place on a timeline."""

    undated: int = 0
    strays: int = 0  # These are dated far from the others, from the first to the last stray day.
    first_stray: date | None = None
    last_stray: date | None = None


@dataclass(frozen=True)
class Timeline:
    group: dict[str, str | None]  # the value of each column that the posts were grouped by
    every: str
    zone: str
    rows: list[dict[str, Any]]  # of the trend table
    changes: list[Change]
    left_out: LeftOut

    @cached_property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(row["class"] for row in self.rows))

    @cached_property
    def periods(self) -> list[Period]:
        """All from the first to the last, including those without posts."""
        by_start: dict[date, dict[str, dict[str, Any]]] = {}
        for row in self.rows:
            by_start.setdefault(row["period"], {})[row["class"]] = row
        periods: list[Period] = []
        if by_start:
            start, last = min(by_start), max(by_start)
            while start <= last:
                end = next_period(start, self.every)
                periods.append(Period(start, end, by_start.get(start, {})))
                start = end
        return periods

    @property
    def n(self) -> int:
        return sum(period.n for period in self.periods)

    @property
    def out_of_scope(self) -> int:
        return sum(period.out_of_scope for period in self.periods)

    @property
    def has_intervals(self) -> bool:
        return any(row["low"] is not None for row in self.rows)
