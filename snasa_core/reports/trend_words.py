"""A timeline in words. Its chart, its page and the terminal all say the same."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import groupby

from snasa_core.evaluation.changes import FEWEST_POSTS
from snasa_core.evaluation.timeline import Change, Evidence, LeftOut, Period, Stretch, Timeline

_DAY = timedelta(days=1)


def group_name(timeline: Timeline) -> str:
    names = (value or f"no {column}" for column, value in timeline.group.items())
    return " · ".join(" ".join(name.split()) for name in names)


def main_change(timeline: Timeline) -> Change | None:
    """The largest. Of a spike it is the beginning, although the end may be a little larger."""
    changes: list[Change] = []
    for change in timeline.changes:
        if changes and _continues(change, changes[-1]):
            changes[-1] = replace(changes[-1], after=change.after, gradual=True)
        else:
            changes.append(change)
    largest = max((abs(change.size) for change in changes), default=0)
    return next((one for one in changes if abs(one.size) >= 0.7 * largest), None)


def _continues(later: Change, change: Change) -> bool:
    """A long slope is found as several steps, of which one may look abrupt by chance."""
    ratio = later.moved(change.label) / change.size
    if later.gradual and change.gradual:
        return ratio > 0
    return (later.gradual or change.gradual) and 0.5 < ratio < 2


def headline(timeline: Timeline) -> str:
    change = main_change(timeline)
    if change is None:
        return _without_change(timeline)
    if not change.gradual and any(_undoes(later, change) for later in timeline.changes):
        return f"{_moved(change)} during {dates(change.after.first, change.after.last)}"
    return change_in_brief(change)


def _without_change(timeline: Timeline) -> str:
    counted = [period for period in timeline.periods if period.n]
    if not counted:
        return "No post can be counted"
    label = timeline.classes[0]
    overall = sum(period.n * period.rows[label]["share"] for period in counted) / timeline.n
    level = f"{share(overall)} {label.replace('_', ' ')} overall"
    if timeline.n < 2 * FEWEST_POSTS or len(counted) < 2:
        return f"Too little to show a change: {level}"
    return f"No clear change: {level}"


def change_in_brief(change: Change) -> str:
    if change.gradual:
        return f"{_moved(change)} over {dates(change.before.first, change.after.last)}"
    return f"{_moved(change)} {when(change)}"


def _moved(change: Change) -> str:
    before, after = (share(one.shares[change.label]) for one in (change.before, change.after))
    verb = "rose" if change.size > 0 else "fell"
    how = " gradually" if change.gradual else ""
    return f"{class_name(change.label)} posts {verb}{how} from {before} to {after}"


def when(change: Change) -> str:
    day = change.after.first
    if change.before.last + 7 * _DAY < day:
        return f"between {dates(change.before.last, day, 'and')}"
    return f"{'on' if change.earliest == change.latest else 'around'} {dates(day, day)}"


def change_in_detail(change: Change) -> str:
    def described(stretch: Stretch) -> str:
        figure = share(stretch.shares[change.label])
        low, high = stretch.low[change.label], stretch.high[change.label]
        if low is not None and high is not None:
            figure += f" (95% interval {100 * low:.0f} to {100 * high:.0f})"
        return f"{dates(stretch.first, stretch.last)}: {figure} of {posts(stretch.n)}."

    compared = f"{described(change.before)} {described(change.after)}"
    if change.gradual or change.earliest == change.latest:
        return compared
    return f"{compared} It may have begun on any day from {dates(change.earliest, change.latest)}."


def with_evidence(timeline: Timeline) -> Iterator[tuple[Change, list[tuple[str, Evidence]]]]:
    """Each change, with the evidence that is worth showing under its title."""
    previous = None
    for change in timeline.changes:
        assert change.gained and change.lost
        sides = []
        if change.size > 0 or change.gained.words:
            sides.append((f"{class_name(change.gained.label)} posts after it", change.gained))
        # The end of a spike would repeat the words and posts of its beginning.
        is_repeated = previous and _undoes(change, previous) and change.size < 0
        if (change.size < 0 or change.lost.words) and not is_repeated:
            sides.append((f"{class_name(change.lost.label)} posts before it", change.lost))
        yield change, sides
        previous = change


def excerpt(text: str, side: Evidence, most: int) -> str:
    """About `most` characters of a post, with the first of the side's words that it has."""
    text = " ".join(text.split())
    matches = (re.search(re.escape(word.text), text, re.IGNORECASE) for word in side.words)
    word = next(filter(None, matches), None)
    start = 0
    if word and word.end() > most:
        start = min(max(word.start() - most // 2, 0), len(text) - most)
    end = start + most
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"


def _undoes(later: Change, change: Change) -> bool:
    return later.before == change.after and later.moved(change.label) / change.size < -0.5


def scope(timeline: Timeline) -> str:
    periods = timeline.periods
    span = dates(periods[0].start, periods[-1].end - _DAY)
    if timeline.every == "month":
        span = " to ".join(dict.fromkeys(f"{periods[end].start:%b %Y}" for end in (0, -1)))
    return f"Share of {posts(timeline.n)}, by {timeline.every} · {span} · {timeline.zone}"


def left_out(unplaced: LeftOut, out_of_scope: int = 0) -> str:
    reasons = []
    if out_of_scope:
        reasons.append(f"{posts(out_of_scope)} out of the model's scope")
    if unplaced.undated:
        reasons.append(f"{posts(unplaced.undated)} without a time")
    if unplaced.first_stray and unplaced.last_stray:
        days = dates(unplaced.first_stray, unplaced.last_stray)
        reasons.append(f"{posts(unplaced.strays)} dated far from the rest ({days})")
    return f"Left out: {'; '.join(reasons)}." if reasons else ""


def with_gaps_joined(timeline: Timeline) -> list[Period]:
    """The periods, with one in place of each run that has no posts at all."""
    joined = []
    for has_posts, run in groupby(timeline.periods, lambda period: bool(period.rows)):
        periods = list(run)
        joined += periods if has_posts else [Period(periods[0].start, periods[-1].end, {})]
    return joined


def period_name(period: Period, every: str) -> str:
    if every == "month" and period.rows:
        return f"{period.start:%b %Y}"
    return dates(period.start, period.end - _DAY)


def dates(first: date, last: date, word: str = "to") -> str:
    """A day or a range of days, without the parts that its two ends share."""
    end = f"{last.day} {last:%b %Y}"
    if first == last:
        return end
    if first.year != last.year:
        return f"{first.day} {first:%b %Y} {word} {end}"
    if first.month != last.month:
        return f"{first.day} {first:%b} {word} {end}"
    return f"{first.day} {word} {end}"


def class_name(label: str) -> str:
    name = label.replace("_", " ")
    return name[:1].upper() + name[1:]


def share(value: float) -> str:
    return "<1%" if 0 < value < 0.005 else f"{value:.0%}"


def posts(count: int) -> str:
    return "1 post" if count == 1 else f"{count:,} posts"
