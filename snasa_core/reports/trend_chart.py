"""The chart of a timeline, as SVG that can stand alone on a slide.

From the top it has a headline, the classes' shares, the number of posts, dates, and notes. One
class is featured: only it has its interval drawn, since several wide bands would hide each other.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby
from statistics import mean, median
from typing import Any

from snasa_core.evaluation.timeline import Period, Timeline
from snasa_core.reports import trend_words as words
from snasa_core.reports.charts import class_colour
from snasa_core.reports.pages import render

_MOST_DOTS = 45
_FEW_POSTS = 10
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Format:
    width: int
    height: int
    margin: int
    headline: int  # a font size, as are the next two
    label: int
    note: int


SLIDE = Format(width=960, height=540, margin=32, headline=26, label=15, note=13)
PHONE = Format(width=380, height=520, margin=8, headline=18, label=12, note=11)


def trend_chart(timeline: Timeline, form: Format = SLIDE) -> str:
    """It is empty if no post is counted."""
    if not timeline.n:
        return ""
    return _NOT_IN_XML.sub(" ", _Chart(timeline, form).svg())


class _Chart:
    def __init__(self, timeline: Timeline, form: Format) -> None:
        self.timeline = timeline
        self.form = form
        self.periods = timeline.periods
        change = words.main_change(timeline)
        self.featured = change.label if change else timeline.classes[0]
        self.headline_stretches = [change.before, change.after] if change else []
        self.usual_posts = median(period.n for period in self.periods if period.n)

        self.heading = self._heading()
        self.notes = self._notes()
        longest = max(_width(self._label(name), form.label) for name in timeline.classes)
        self.left = form.margin + 3 * form.label
        self.right = form.width - form.margin - longest - form.label
        self.top = self.heading[-1]["y"] + 2.6 * form.label
        self.floor = self.notes[0]["y"] - 4 * form.label  # of the bars, with the dates below it
        self.bars = 3 * form.label
        self.bottom = self.floor - self.bars - 1.4 * form.label

    def svg(self) -> str:
        most = max(period.n for period in self.periods)
        return render(
            "trend.svg",
            chart=self,
            form=self.form,
            title=" ".join(line["text"] for line in self.heading),
            most_posts=most,
            bars=[self._bar(period, most) for period in self.periods if period.n],
            gaps=list(self._gaps()),
            ticks=self._ticks(),
            series=self._series(),
            levels=self._levels(),
            marks=self._marks(),
        )

    def x(self, day: date) -> float:
        """Where a day begins."""
        first, end = self.periods[0].start, self.periods[-1].end
        return round(self.left + (self.right - self.left) * ((day - first) / (end - first)), 1)

    def y(self, share: float) -> float:
        return round(self.bottom - (self.bottom - self.top) * share, 1)

    def _middle(self, period: Period) -> float:
        return round((self.x(period.start) + self.x(period.end)) / 2, 1)

    def _wrapped(self, text: str, size: int, most_lines: int) -> list[str]:
        room = self.form.width - 2 * self.form.margin
        lines = [""]
        for word in text.split():
            if lines[-1] and _width(f"{lines[-1]} {word}", size) > room:
                lines.append("")
            lines[-1] = f"{lines[-1]} {word}".strip()
        lines[most_lines - 1 :] = filter(None, [" ".join(lines[most_lines - 1 :])])
        return [_shortened(line, size, room) for line in lines if line]

    def _heading(self) -> list[dict[str, Any]]:
        form = self.form
        parts = [
            (words.group_name(self.timeline), form.label + 2, "group", 1),
            (words.headline(self.timeline), form.headline, "headline", 3),
            (words.scope(self.timeline), form.label, "faint", 2),
        ]
        lines = []
        y = form.margin * 0.6
        for text, size, kind, most_lines in parts:
            # Bold letters are wider.
            for line in self._wrapped(text, size if kind == "faint" else size + 2, most_lines):
                y += 1.35 * size
                lines.append({"text": line, "size": size, "kind": kind, "y": round(y)})
        return lines

    def _notes(self) -> list[dict[str, Any]]:
        timeline = self.timeline
        size = self.form.note
        notes = ["Raw counts of the model's labels: its errors are unmeasured."]
        if timeline.has_intervals:
            featured = words.class_name(self.featured).lower()
            notes = [
                f"Corrected for the model's errors; the band is the 95% interval of {featured}."
            ]
        if any(map(self._is_thin, self.periods)):
            notes.append(f"Hollow dots have under {_FEW_POSTS} posts.")
        notes.append(words.left_out(timeline.left_out, timeline.out_of_scope))
        lines = self._wrapped(" ".join(notes), size, 6)
        last = self.form.height - self.form.margin * 0.6
        return [
            {"text": line, "y": round(last - 1.35 * size * (len(lines) - 1 - number))}
            for number, line in enumerate(lines)
        ]

    def _label(self, name: str) -> str:
        room = self.form.width / 5
        return _shortened(words.class_name(name), self.form.label, room)

    def _is_thin(self, period: Period) -> bool:
        """A period with far fewer posts than usual would bend the line for no reason."""
        return 0 < period.n < min(_FEW_POSTS, self.usual_posts / 3)

    def _bar(self, period: Period, most: int) -> dict[str, Any]:
        left, right = self.x(period.start), self.x(period.end)
        width = min(0.8 * (right - left), 48)
        shares = [
            f"{words.class_name(name)} {words.share(row['share'])}"
            for name, row in period.rows.items()
        ]
        name = words.period_name(period, self.timeline.every)
        return {
            "x": round((left + right - width) / 2, 1),
            "width": round(width, 1),
            "height": round(self.bars * period.n / most, 1),
            "column": (left, round(right - left, 1)),
            "tip": ", ".join([f"{name}: {words.posts(period.n)}", *shares]),
        }

    def _gaps(self) -> Iterator[dict[str, Any]]:
        for run in _runs(self.periods, lambda period: not period.n):
            left, right = self.x(run[0].start), self.x(run[-1].end)
            text = "none in scope" if any(period.rows for period in run) else "no posts"
            fits = _width(text, self.form.note) < right - left
            yield {"x": left, "width": round(right - left, 1), "text": text if fits else ""}

    def _series(self) -> list[dict[str, Any]]:
        """The featured class comes last, so that it is drawn on top."""
        # A line never crosses a gap, where it would show a movement that nobody saw.
        runs = _runs(self.periods, lambda period: period.n > 0 and not self._is_thin(period))
        dotted = [one for run in runs for one in run if len(run) == 1 or self._has_dots]
        classes = self.timeline.classes
        # A label stands by the last few periods, since the very last may be far off by chance.
        since = max((change.after.first for change in self.timeline.changes), default=date.min)
        latest = runs[-1][-1 - len(self.periods) // 15 :]
        latest = [period for period in latest if period.end > since] or latest
        ends = [self.y(mean(one.rows[name]["share"] for one in latest)) for name in classes]
        label_heights = _spread(ends, 1.15 * self.form.label, self.top, self.bottom)
        series = [
            {
                "label": self._label(name),
                "label_y": label_heights[number],
                "colour": class_colour(name, number),
                "is_featured": name == self.featured,
                "lines": [self._points(run, name, "share") for run in runs if len(run) > 1],
                "bands": self._bands(runs, name) if name == self.featured else [],
                "dots": self._points(dotted, name, "share"),
                "hollow": self._points(list(filter(self._is_thin, self.periods)), name, "share"),
            }
            for number, name in enumerate(classes)
        ]
        return sorted(series, key=lambda one: one["is_featured"])

    @property
    def _has_dots(self) -> bool:
        return len(self.periods) <= _MOST_DOTS

    def _points(self, periods: list[Period], name: str, column: str) -> list[tuple[float, float]]:
        return [(self._middle(one), self.y(one.rows[name][column])) for one in periods]

    def _bands(self, runs: list[list[Period]], name: str) -> list[list[tuple[float, float]]]:
        bands = []
        for run in runs:
            for periods in _runs(run, lambda period: period.rows[name]["low"] is not None):
                low, high = (self._points(periods, name, end) for end in ("low", "high"))
                if len(periods) == 1:  # Without a width, a lone period's would not show.
                    low, high = ([(x - 4, y), (x + 4, y)] for x, y in (*low, *high))
                bands.append(low + high[::-1])
        return bands

    def _levels(self) -> list[dict[str, Any]]:
        """The featured class's share in each stretch between changes."""
        changes = self.timeline.changes
        stretches = [change.before for change in changes[:1]] + [one.after for one in changes]
        levels = []
        for stretch in stretches:
            share = stretch.shares[self.featured]
            end = stretch.last + timedelta(days=1)
            pieces = [
                (self.x(max(run[0].start, stretch.first)), self.x(min(run[-1].end, end)))
                for run in _runs(self.periods, lambda period: period.n > 0)
                if run[0].start < end and stretch.first < run[-1].end
            ]
            left, right = max(pieces, key=lambda piece: piece[1] - piece[0])
            y = self.y(share)
            # The label of a short stretch would hide it, and so stands above it.
            is_short = right - left < 5 * self.form.label
            above = max(y - 1.6 * self.form.label, self.top + self.form.label)
            has_room = right - left > 3 * self.form.label or stretch in self.headline_stretches
            levels.append(
                {
                    "pieces": pieces,
                    "y": y,
                    "text": words.share(share) if has_room else "",
                    "text_x": round((left + right) / 2, 1),
                    "text_y": above if is_short else y,
                }
            )
        return levels

    def _marks(self) -> list[dict[str, Any]]:
        """A line at each abrupt change. Where their dates would not fit, they are numbered."""
        changes = enumerate(self.timeline.changes, 1)
        days = {number: change.after.first for number, change in changes if not change.gradual}
        texts = [f"{day.day} {day:%b}" for day in days.values()]
        room = _width("28 May", self.form.label) + self.form.label
        if room * len(days) > self.right - self.left:
            texts = list(map(str, days))
            room = 1.3 * self.form.label
        places = list(map(self.x, days.values()))
        return [
            {"x": x, "text": text, "text_x": text_x}
            for x, text, text_x in zip(
                places, texts, _spread(places, room, self.left, self.right), strict=True
            )
        ]

    def _ticks(self) -> list[dict[str, Any]]:
        """Each has its year under it, if that differs from the tick before."""
        most = int((self.right - self.left) / (4.2 * self.form.label))
        first, end = self.periods[0].start, self.periods[-1].end
        days, pattern = _tick_days(first, end, self.timeline.every, most)
        # A tick that names a whole period stands under its middle, as the period's point does.
        middles = {one.start: self._middle(one) for one in self.periods}
        names_periods = self.timeline.every != "week" and pattern != "{0:%Y}"
        ticks = []
        for previous, day in zip([None, *days], days, strict=False):
            is_new_year = not previous or previous.year != day.year
            ticks.append(
                {
                    "x": middles[day] if names_periods else self.x(day),
                    "text": pattern.format(day),
                    "year": day.year if is_new_year and pattern != "{0:%Y}" else "",
                }
            )
        return ticks


def _runs(periods: list[Period], test: Callable[[Period], bool]) -> list[list[Period]]:
    """The unbroken runs of periods that pass a test."""
    return [list(run) for passes, run in groupby(periods, test) if passes]


def _tick_days(first: date, end: date, every: str, most: int) -> tuple[list[date], str]:
    """Evenly spaced days, Mondays, months or years, and the pattern that names them."""
    days = [first + timedelta(days=number) for number in range((end - first).days)]
    mondays = [day for day in days if day.weekday() == 0]
    months = [day for day in days if day.day == 1]
    options = []
    if every == "day":
        options += [(days[::step], "{0.day} {0:%b}") for step in (1, 2, 3)]
    if every != "month":
        options += [(mondays[::step], "{0.day} {0:%b}") for step in (1, 2)]
    pattern = "{0:%b}" if every == "month" else "{0.day} {0:%b}"
    for step in (1, 2, 3, 6):
        options.append(([day for day in months if (day.month - 1) % step == 0], pattern))
    years = [day for day in months if day.month == 1]
    options.append((years[:: len(years) // max(most, 1) + 1], "{0:%Y}"))
    return next(option for option in options if len(option[0]) <= max(most, 1))


def _spread(places: list[float], apart: float, low: float, high: float) -> list[float]:
    """The nearest places that keep their order and are `apart`, within the limits if they fit."""
    order = sorted(range(len(places)), key=places.__getitem__)
    # Neighbours that collide form a block, which is centred on where they want to be.
    blocks: list[list[float]] = []

    def start_of(block: list[float]) -> float:
        length = apart * (len(block) - 1)
        return min(max(sum(block) / len(block) - length / 2, low), high - length)

    for position in order:
        blocks.append([places[position]])
        while len(blocks) > 1 and (
            start_of(blocks[-2]) + apart * len(blocks[-2]) > start_of(blocks[-1])
        ):
            blocks[-2:] = [blocks[-2] + blocks[-1]]
    spread = [start_of(block) + apart * at for block in blocks for at in range(len(block))]
    return [round(spread[order.index(position)], 1) for position in range(len(places))]


def _width(text: str, size: float) -> float:
    """A generous guess, since the reader's fonts are not known."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return size * (0.53 * len(text) + 0.47 * wide)


def _shortened(text: str, size: float, room: float) -> str:
    if _width(text, size) <= room:
        return text
    # Long names often differ only at their ends.
    kept = min(len(text), int(room)) // 2
    while kept > 1 and _width(f"{text[:kept]}…{text[-kept:]}", size) > room:
        kept -= 1
    return f"{text[:kept]}…{text[-kept:]}"
