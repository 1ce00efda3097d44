"""Streams with known shares, scored by a simulated model, through to their changes and charts."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from lxml import etree, html

from snasa_core.evaluation.history import History
from snasa_core.evaluation.trends import trend
from snasa_core.reports import trend_words
from snasa_core.reports.trend_chart import PHONE, trend_chart
from snasa_core.reports.trend_page import trend_section
from snasa_core.stats.calibration import softmax
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.spelling import Spelling

CLASSES = ["negative", "neutral", "positive"]
START = date(2024, 1, 1)


def scored(truth, rng, lean=0.0):
    """The columns from a model that is right about two times in three."""
    logits = 1.2 * (1.2 * np.eye(3)[truth] + rng.normal(size=(len(truth), 3)))
    logits[:, 0] += lean
    scores = softmax(logits)
    columns = {"label": np.take(CLASSES, scores.argmax(axis=1)), "confidence": scores.max(axis=1)}
    return columns | {f"p_{name}": column for name, column in zip(CLASSES, scores.T, strict=True)}


def history(negative, posts=44, seed=0, labelled_days=0, lean=0.0, viral=0, brands=1):
    """`negative` has each day's true share, or NaN for a day without posts."""
    rng = np.random.default_rng(seed)
    negative = np.asarray(negative)
    day = np.repeat(np.flatnonzero(~np.isnan(negative)), posts)
    truth = np.where(rng.random(len(day)) < negative[day], 0, rng.integers(1, 3, len(day)))
    labels = pa.array(np.take(CLASSES, truth), mask=day >= labelled_days)
    is_new = (truth == 0) & (negative[day] > negative[0]) & (rng.random(len(day)) < 0.4)
    rows = pa.table(
        scored(truth, rng, lean)
        | {
            "time": pa.array(np.datetime64(START, "us") + day.astype("m8[D]")),
            "text": [f"the {'<b>Refund' if new else 'order'} {n}" for n, new in enumerate(is_new)],
            "text_key": np.arange(len(day)),
            "in_scope": np.ones(len(day), bool),
            "given_label": labels,
            "file_label": labels,
            "label_source": pa.nulls(len(day), pa.string()),
            "brand": rng.integers(brands, size=len(day)),
        }
    )
    angriest = int(np.argmax(rows["p_negative"]))
    rows = pa.concat_tables([rows, rows.take(np.full(viral, angriest))])
    known = np.arange(900) % 3
    held_out = pa.table(scored(known, rng, lean) | {"given_label": np.take(CLASSES, known)})

    def estimate(periods, groups):
        cells = rows.append_column("period", periods).append_column("group", pa.array(groups))
        return trend(cells, CLASSES, held_out, held_out[:0])

    found = History(rows, estimate, {"brand": rows["brand"]} if brands > 1 else None)
    found.texts = lambda positions: rows["text"].take(positions).combine_chunks()
    return found


def timeline(*arguments, every=None, **options):
    found = history(*arguments, **options)
    return found.timelines([0], every, found.texts, Cleaner(Spelling.of(["en"])))[0]


def drawn(timeline, path, *form):
    chart = etree.fromstring(trend_chart(timeline, *form))
    return chart.xpath(path, namespaces={"s": "http://www.w3.org/2000/svg"})


@pytest.fixture(scope="module")
def jump():
    return timeline([0.15] * 50 + [0.55] * 40)


def test_a_jump_at_44_posts_a_day_is_dated_and_sized(jump):
    (change,) = jump.changes
    assert (jump.every, change.label, change.gradual) == ("day", "negative", False)
    assert change.after.first == date(2024, 2, 20)
    assert change.size == pytest.approx(0.4, abs=0.05)
    assert drawn(jump, "//s:text[@class='mark']/text()") == ["20 Feb"]
    ticks = [text.strip() for text in drawn(jump, "//s:text[@class='tick']/text()")]
    assert ticks[:3] == ["1 Jan", "15 Jan", "29 Jan"]
    assert len(drawn(jump, "//s:text[@class='tick']", PHONE)) >= 3


def test_the_periods_average_to_the_figures_of_the_headline(jump):
    (change,) = jump.changes
    shares = [period.rows["negative"]["share"] for period in jump.periods]
    assert np.mean(shares[:50]) == pytest.approx(change.before.shares["negative"], abs=0.01)
    assert np.mean(shares[50:]) == pytest.approx(change.after.shares["negative"], abs=0.01)
    for period in jump.periods:
        assert sum(row["share"] for row in period.rows.values()) == pytest.approx(1, abs=1e-3)
        assert all(row["low"] <= row["share"] <= row["high"] for row in period.rows.values())


def test_a_change_comes_with_its_words_and_posts_which_stay_text(jump):
    gained = jump.changes[0].gained
    assert [(one.text, one.before) for one in gained.words] == [("refund", 0)]
    assert gained.words[0].after == pytest.approx(0.55 * 0.4, abs=0.03)
    section = html.fromstring(trend_section(jump))
    assert "the <b>Refund" in section.xpath("//blockquote")[0].text_content()
    assert not section.xpath("//b")


def test_with_4_posts_a_day_every_class_is_drawn_in_every_week():
    thin = timeline([0.05] * 91, posts=4)
    assert thin.every == "week"
    assert [len(line.split()) for line in drawn(thin, "//s:polyline/@points")] == [13] * 3


def test_empty_weeks_are_a_gap_and_no_rise():
    broken = timeline([0.15] * 28 + [np.nan] * 28 + [0.55] * 28, every="week")
    assert [period.n for period in broken.periods] == [308] * 4 + [0] * 4 + [308] * 4
    assert [len(line.split()) for line in drawn(broken, "//s:polyline/@points")] == [4] * 6
    assert "no posts" in drawn(broken, "//s:text/text()")
    assert trend_words.headline(broken).endswith("between 28 Jan and 26 Feb 2024")


def test_a_spike_has_a_beginning_and_an_end():
    spike = timeline([0.25] * 50 + [0.8] * 3 + [0.25] * 37)
    assert trend_words.headline(spike).endswith("during 20 to 22 Feb 2024")


def test_a_steady_climb_is_given_no_date():
    climb = timeline(np.linspace(0.1, 0.6, 120))
    assert "rose gradually" in trend_words.headline(climb)
    assert trend_words.headline(climb).endswith("over 1 Jan to 29 Apr 2024")


def test_many_changes_do_not_hide_each_other():
    (changes,) = history(([0.15] * 10 + [0.6] * 10) * 6, posts=80).changes.values()
    assert [(change.after.first - START).days for change in changes] == [*range(10, 120, 10)]


def test_labels_alone_show_a_change_and_their_shares_stay_exact():
    labelled = timeline([0.15] * 45 + [0.55] * 45, labelled_days=90, every="week")
    assert abs(labelled.changes[0].after.first - date(2024, 2, 15)) <= timedelta(days=1)
    assert all(row["share"] == pytest.approx(row["raw_share"], abs=2e-4) for row in labelled.rows)


@pytest.mark.parametrize(
    "options",
    [{}, {"posts": 4}, {"viral": 300}, {"labelled_days": 30, "lean": 1.0}, {"brands": 5}],
    ids=str,
)
def test_steady_streams_are_seldom_marked(options):
    marked = [bool(history([0.3] * 60, seed=seed, **options).changes) for seed in range(30)]
    assert sum(marked) <= 3


def test_the_usual_moods_of_a_large_stream_are_no_changes():
    moods = np.random.default_rng(0).normal(0.3, 0.06, (10, 40))
    assert sum(bool(history(days, posts=500).changes) for days in moods) <= 1


def test_any_name_leaves_the_chart_valid_and_within_its_edges(jump):
    named = replace(jump, group={"brand": "<a>&\x07" + "W" * 300, "city": None})
    (name, *_) = drawn(named, "//s:text/text()")
    assert name.startswith("<a>&") and len(name) < 100
