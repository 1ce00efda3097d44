"""A timeline for a terminal: a row for each period, and then the changes."""

from typing import Any

from tabulate import tabulate

from snasa_core.evaluation.timeline import Change, Evidence, Period, Timeline
from snasa_core.reports import trend_words as words

_POST_CHARS = 110


def timeline_text(timeline: Timeline) -> str:
    title = ": ".join(filter(None, [words.group_name(timeline), words.headline(timeline)]))
    interval = " (95%)" if timeline.has_intervals else ""
    headings = [timeline.every, "posts", *(name + interval for name in timeline.classes), ""]
    rows = [_row(timeline, period) for period in words.with_gaps_joined(timeline)]
    alignment = ["left", *["right"] * (len(headings) - 2), "left"]
    if not any(row[-1] for row in rows):
        rows = [row[:-1] for row in rows]
        del headings[-1], alignment[-1]
    table = tabulate(rows, headings, disable_numparse=True, colalign=alignment)
    lines = [title, words.scope(timeline), "", table]
    if left_out := words.left_out(timeline.left_out, timeline.out_of_scope):
        lines.append(left_out)
    for number, (change, sides) in enumerate(words.with_evidence(timeline), 1):
        lines += ["", *_change_lines(number, change, sides)]
    return "\n".join(lines)


def _row(timeline: Timeline, period: Period) -> list[str]:
    shares = [_share(period.rows[name]) if period.n else "-" for name in timeline.classes]
    marks = [
        f"<- change {number}"
        for number, change in enumerate(timeline.changes, 1)
        if period.start <= change.after.first < period.end
    ]
    return [words.period_name(period, timeline.every), f"{period.n:,}", *shares, " ".join(marks)]


def _share(row: dict[str, Any]) -> str:
    if row["low"] is None:
        return words.share(row["share"])
    interval = f"({100 * row['low']:.0f}-{100 * row['high']:.0f})"
    return f"{words.share(row['share'])} {interval:>8}"


def _change_lines(number: int, change: Change, sides: list[tuple[str, Evidence]]) -> list[str]:
    lines = [f"{number}. {words.change_in_brief(change)}.", f"   {words.change_in_detail(change)}"]
    for title, side in sides:
        found = ", ".join(
            f"{one.text} ({words.share(one.before)} -> {words.share(one.after)} of posts)"
            for one in side.words
        )
        lines.append(f"   {title}: {found or 'no word stands out'}")
        lines += [f"     > {words.excerpt(post.text, side, _POST_CHARS)}" for post in side.posts]
    return lines
