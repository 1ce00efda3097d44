"""Timelines in HTML: a page of their own, or one as a part of a model's report."""

from base64 import b64encode
from datetime import date

from snasa_core.evaluation.timeline import LeftOut, Timeline
from snasa_core.reports import trend_words
from snasa_core.reports.pages import render
from snasa_core.reports.trend_chart import PHONE, trend_chart


def trend_page(
    name: str, version: str, timelines: list[Timeline], left_out: LeftOut, caveats: list[str]
) -> str:
    """`left_out` is of all the posts, including those of groups that have no chart."""
    return render(
        "trend.html",
        name=name,
        version=version,
        today=date.today(),
        sections=[(timeline, trend_section(timeline)) for timeline in timelines],
        left_out=trend_words.left_out(left_out),
        caveats=caveats,
        words=trend_words,
    )


def trend_section(timeline: Timeline) -> str:
    """The chart, its changes with their words and posts, and its figures."""
    chart = trend_chart(timeline)
    return render(
        "timeline.html",
        timeline=timeline,
        chart=chart,
        narrow_chart=trend_chart(timeline, PHONE),
        download=b64encode(chart.encode()).decode(),
        words=trend_words,
    )
