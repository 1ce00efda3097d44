"""The days on which a stream's mix of classes changed by more than its noise.

This is circular binary segmentation. The run of days that differs most from those around it is cut
out if chance is unlikely to explain it, and the search goes on in each of the parts. The noise has
two sources: which posts happen to be written, and how much the stream's days usually differ.

A cut is the position of the first day of a part, among the days that have posts.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import rel_entr, stdtr

FEWEST_POSTS = 20  # on each side of a change
_MOST_CUTS = 20
# Days differ by at least this multiple of one post's variance, however many posts they have.
_LEAST_DAY_VARIANCE = 0.001
# A cut may as well be on any day whose likelihood-ratio statistic is within this of the best.
_DATE_SLACK = 6.0


@dataclass(frozen=True)
class Shift:
    """The first day of a new mix, and the earliest and latest that it could be."""

    day: int
    earliest: int
    latest: int
    gradual: bool  # A straight line fits the days around it better than a step does.

    def overlaps(self, other: "Shift") -> bool:
        return self.earliest <= other.latest and other.earliest <= self.latest


def find_shifts(
    days: np.ndarray, scores: np.ndarray, text_keys: np.ndarray, false_alarms: float
) -> list[Shift]:
    """`scores` is (post, class). `false_alarms` is the chance of finding any where none is."""
    if len(days) < 2 * FEWEST_POSTS or not np.ptp(days):
        return []
    series = _Series.of(days, scores, text_keys)
    # With two classes, a test of one is also a test of the other.
    classes = scores.shape[1] if scores.shape[1] > 2 else 1
    level = false_alarms / classes
    cuts: list[int] = []
    while len(cuts) < _MOST_CUTS and (more := _next_cuts(series, cuts, level)):
        cuts = sorted([*cuts, *more])
    cuts = _settled(series, cuts, level)
    return [_shift(series, cuts, at) for at in range(len(cuts))]


@dataclass(frozen=True)
class _Series:
    days: np.ndarray  # (day,)
    means: np.ndarray  # (day, class)
    posts: np.ndarray  # (day,): as many independent posts would make the mean as noisy
    variance: np.ndarray  # (class,): of one post's score
    label_variance: np.ndarray  # (class,): what that would be if every score were 0 or 1

    @classmethod
    def of(cls, days: np.ndarray, scores: np.ndarray, text_keys: np.ndarray) -> Self:
        distinct, day = np.unique(days, return_inverse=True)
        _, text = np.unique(text_keys, return_inverse=True)
        _, first, copies = np.unique(day * len(day) + text, return_index=True, return_counts=True)
        # The copies of a text are no independent opinions, so one viral post is no change.
        weights = 1 + np.log(copies)
        day = day[first]
        scores = scores[first]
        total = np.bincount(day, weights)
        sums = np.stack([np.bincount(day, weights * column) for column in scores.T], axis=1)
        mean = scores.mean(axis=0)
        return cls(
            days=distinct,
            means=sums / total[:, None],
            posts=total**2 / np.bincount(day, weights**2),
            variance=scores.var(axis=0) + 1e-9,
            label_variance=mean * (1 - mean) + 1e-9,
        )

    def edges(self, cuts: list[int]) -> list[int]:
        return [0, *cuts, len(self.days)]

    def noise(self, cuts: list[int]) -> "_Noise":
        """How much days differ within the parts, by DerSimonian and Laird's estimate."""
        starts = self.edges(cuts)[:-1]
        part = np.searchsorted(cuts, np.arange(len(self.days)), side="right")
        totals = np.add.reduceat(self.posts, starts)
        levels = np.add.reduceat(self.posts[:, None] * self.means, starts) / totals[:, None]
        residuals = (self.means - levels[part]) / np.sqrt(self.variance)
        misfit = self.posts @ residuals**2
        freedom = max(len(self.days) - len(starts), 1)
        scale = (totals - np.add.reduceat(self.posts**2, starts) / totals).sum()
        between = np.minimum((misfit - freedom) / max(scale, 1), self._most_between(residuals))
        between = np.maximum(between, _LEAST_DAY_VARIANCE)
        within = 1 / self.posts[:, None]
        # Only what exceeds the known noise is estimated from the days, which may be few.
        estimated = (between - _LEAST_DAY_VARIANCE) / (between + 1 / self.posts.mean())
        return _Noise(
            trials=self.label_variance / self.variance / (within + between),
            freedom=freedom / np.maximum(estimated, 1e-3) ** 2,
        )

    def _most_between(self, residuals: np.ndarray) -> np.ndarray:
        """Changes that are yet to be found would pass for noise, and so hide each other.

        They add little to how much neighbouring days differ, so the noise is held to twice that.
        """
        pairs = 1 / (1 / self.posts[1:] + 1 / self.posts[:-1])
        misfit = pairs @ np.diff(residuals, axis=0) ** 2
        return (2 * misfit - len(pairs)) / (2 * pairs.sum())

    def contrasts(
        self, noise: "_Noise", part: slice, starts: np.ndarray, ends: np.ndarray
    ) -> np.ndarray:
        """(run, class): the G statistic of each run of days against the rest of its part.

        Unlike a z-score, it allows for the skew of a rare class.
        """

        def inside_and_outside(values: np.ndarray) -> np.ndarray:
            running = np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0)])
            inside = running[ends] - running[starts]
            return np.stack([inside, running[part.stop] - running[part.start] - inside])

        trials = inside_and_outside(noise.trials)  # (side, run, class)
        hits = inside_and_outside(noise.trials * self.means)
        sides = np.clip(hits / trials, 0, 1)
        whole = np.clip(hits.sum(axis=0) / trials.sum(axis=0), 1e-9, 1 - 1e-9)
        divergence = rel_entr(sides, whole) + rel_entr(1 - sides, 1 - whole)
        has_enough = inside_and_outside(self.posts).min(axis=0) >= FEWEST_POSTS
        return np.where(has_enough[:, None], 2 * (trials * divergence).sum(axis=0), 0).clip(0)

    def steps(self, noise: "_Noise", part: slice) -> np.ndarray:
        """(cut, class): the statistic of each cut that a part could have, from its second day."""
        starts = np.arange(part.start + 1, part.stop)
        return self.contrasts(noise, part, starts, np.full_like(starts, part.stop))


@dataclass(frozen=True)
class _Noise:
    trials: np.ndarray  # (day, class): as many coin flips would make the mean as noisy
    freedom: np.ndarray  # (class,): the degrees of freedom with which that is known

    def p_value(self, statistics: np.ndarray) -> float:
        """The least of the classes' two-sided p-values."""
        return float(2 * stdtr(self.freedom, -np.sqrt(statistics)).min())


def _next_cuts(series: _Series, cuts: list[int], level: float) -> list[int]:
    """The ends of the run that stands out most, if that is beyond chance."""
    noise = series.noise(cuts)
    candidates = []
    for first, stop in pairwise(series.edges(cuts)):
        if stop - first > 1:
            part = slice(first, stop)
            starts, ends, tests = _runs(part, len(series.days))
            merit = series.contrasts(noise, part, starts, ends).max(axis=1) - 2 * np.log(tests)
            best = merit.argmax()
            candidates.append((merit[best], part, starts[[best]], ends[[best]], tests[best]))
    if not candidates:
        return []
    _, part, start, end, tests = max(candidates, key=lambda candidate: candidate[0])
    more = [int(cut) for cut in (*start, *end) if cut < part.stop]
    # The change itself must not count as noise.
    noise = series.noise(sorted([*cuts, *more]))
    (statistics,) = series.contrasts(noise, part, start, end)
    return more if noise.p_value(statistics) * tests < level else []


def _runs(part: slice, days: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The starts and ends of the runs to try in a part, and what to multiply their p-values by.

    Half of the false alarms go to steps, which last to the end of the part. The other half is
    shared by runs of each doubling of length. Runs that mostly overlap count as one test.
    """
    steps = np.arange(part.start + 1, part.stop)
    starts = [steps]
    ends = [np.full_like(steps, part.stop)]
    tests = [np.full(len(steps), 2 * _step_tests(days))]
    doublings = np.log2(days)
    for length in np.unique(np.round(2 ** np.arange(0, doublings, 0.5)).astype(int)):
        own = np.arange(part.start + 1, part.stop - length)
        starts.append(own)
        ends.append(own + length)
        tests.append(np.full(len(own), 2 * doublings * min(days, 8 * days / length)))
    return np.concatenate(starts), np.concatenate(ends), np.concatenate(tests)


def _step_tests(days: int) -> float:
    """About how many independent tests it is to try a step on each day."""
    return min(days - 1, 6 * np.log(days))


def _between_neighbours(series: _Series, cuts: list[int], at: int) -> slice:
    edges = series.edges(cuts)
    return slice(edges[at], edges[at + 2])


def _settled(series: _Series, cuts: list[int], level: float) -> list[int]:
    """Move each cut to its best day, and drop those that later ones have made needless."""
    cuts = list(cuts)
    while cuts:
        noise = series.noise(cuts)
        p_values = []
        for at in range(len(cuts)):
            part = _between_neighbours(series, cuts, at)
            statistics = series.steps(noise, part)
            # A gap between two days with posts has as many chances to hold the change as days.
            chances = np.diff(series.days[part])
            best = int(np.argmax(statistics.max(axis=1) + 2 * np.log(chances)))
            cuts[at] = part.start + 1 + best
            p_values.append(noise.p_value(statistics[best]) * _step_tests(part.stop - part.start))
        if max(p_values) < level:
            break
        del cuts[np.argmax(p_values)]
    return cuts


def _shift(series: _Series, cuts: list[int], at: int) -> Shift:
    noise = series.noise(cuts)
    part = _between_neighbours(series, cuts, at)
    statistics = series.steps(noise, part)
    position = cuts[at] - part.start
    moved = statistics[position - 1].argmax()
    as_good = statistics[:, moved] >= statistics[position - 1, moved] - _DATE_SLACK
    possible = part.start + 1 + np.flatnonzero(as_good)

    def misfit(shape: np.ndarray) -> float:
        means = series.means[part, moved]
        weights = noise.trials[part, moved]
        fitted = np.polyval(np.polyfit(shape, means, 1, w=np.sqrt(weights)), shape)
        return float(weights @ (means - fitted) ** 2)

    # Days are counted and not dated, or else a step across a gap would pass for a slope.
    order = np.arange(part.stop - part.start)
    return Shift(
        day=int(series.days[cuts[at]]),
        # After days without posts, the change may have come on any of them.
        earliest=int(series.days[possible[0] - 1]) + 1,
        latest=int(series.days[possible[-1]]),
        gradual=len(order) > 2 and misfit(order) < misfit(np.where(order < position, 0, 1)),
    )
