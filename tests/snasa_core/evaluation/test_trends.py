from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from snasa_core.data.posts import extra_column
from snasa_core.evaluation.periods import periods_of
from snasa_core.evaluation.trends import trend

CLASSES = ["negative", "positive"]
SCHEMA = pa.schema(
    dict.fromkeys(["label", "given_label", "label_source", "file_label"], pa.string())
    | dict.fromkeys(["p_negative", "p_positive"], pa.float64())
    | {"time": pa.timestamp("us", "UTC"), "extra": pa.map_(pa.string(), pa.string())}
    | {"in_scope": pa.bool_(), "text_key": pa.int64()}
)


def some(count, guess, given=None, source="given", day=2, brand="a", **columns):
    """Posts as a model that is right four times in five scores them."""
    negative = 0.8 if guess == "negative" else 0.2
    row = {"label": guess, "p_negative": negative, "p_positive": 1 - negative, "in_scope": True}
    row |= {"time": day and datetime(2024, 1, day, 12, tzinfo=UTC), "extra": [("brand", brand)]}
    if given:
        row |= {"given_label": given, "label_source": source}
    if given and source == "given":
        row["file_label"] = given
    return [row | columns] * count


def table(rows):
    return pa.Table.from_pylist([{"text_key": i} | row for i, row in enumerate(rows)], SCHEMA)


HELD_OUT = table(
    some(400, "negative", "negative")
    + some(100, "positive", "negative")
    + some(100, "negative", "positive")
    + some(400, "positive", "positive")
)
STREAM = some(320, "negative") + some(680, "positive")  # what a fifth of negatives would give


def weekly(posts, audit=HELD_OUT[:0], by=None):
    periods = periods_of(posts["time"].cast(pa.date32()), "week")
    groups = extra_column(posts, by) if by else pa.repeat("all", len(posts))
    posts = posts.append_column("period", periods).append_column("group", groups)
    return trend(posts, CLASSES, HELD_OUT, audit).to_pylist()


def shares(rows, name="negative", by=None):
    return [row for row in weekly(table(rows), by=by) if row["class"] == name]


def test_a_trend_corrects_guesses_takes_given_labels_as_they_are_and_counts_the_rest_apart():
    a, b, undated = shares(
        STREAM
        + some(7, "negative", in_scope=False)
        + some(10, "positive", "negative", day=9, brand="b", in_scope=False)
        + some(5, "negative", day=None, in_scope=False),
        by="brand",
    )
    assert (a["period"], a["group"]) == (date(2024, 1, 1), "a")
    assert (a["n"], a["raw_count"], a["raw_share"], a["out_of_scope"]) == (1000, 320, 0.32, 7)
    assert a["low"] < a["share"] == pytest.approx(0.2, abs=0.015)
    assert a["share"] < a["high"] < 0.35
    assert (b["share"], b["low"], b["raw_share"], b["labelled"]) == (1, 1, 1, 10)
    assert (undated["period"], undated["share"], undated["out_of_scope"]) == (None, None, 5)


@pytest.mark.parametrize(
    ("source", "day", "speaks_for_others"),
    [("audit", 2, True), ("given", 2, True), ("given", None, False)],
)
def test_only_random_labels_speak_for_other_posts(source, day, speaks_for_others):
    stream = some(320, "negative", day=day) + some(680, "positive", day=day)
    labels = some(28, "negative", "negative", source, day)
    labels += some(72, "positive", "positive", source, day)
    (before,), (after,) = shares(stream), shares(stream + labels)
    among_others = (after["share"] * 1100 - 28) / 1000
    assert (abs(among_others - before["share"]) > 0.001) == speaks_for_others


def test_copies_of_a_labelled_text_count_as_its_label():
    original = some(1, "positive", "negative", day=None, text_key=-1)
    day, _ = shares(some(30, "positive", text_key=-1) + original)
    assert (day["share"], day["low"], day["raw_share"], day["labelled"]) == (1, 1, 0, 0)


def test_an_audit_tells_the_share_of_a_class_that_the_model_lacks():
    audit = some(20, "negative", "negative", "audit") + some(50, "positive", "positive", "audit")
    audit += some(10, "negative", "neutral", "audit") + some(20, "positive", "neutral", "audit")
    found = weekly(table(STREAM + audit), table(audit))
    (neutral,) = (row for row in found if row["class"] == "neutral")
    assert neutral["share"] == pytest.approx(0.3, abs=0.08)
    assert neutral["low"] < 0.3 < neutral["high"]


def test_no_posts_give_no_rows():
    assert shares([]) == []


@pytest.mark.parametrize("right", [75, 100])
def test_labelling_the_posts_that_score_most_negative_does_not_move_the_share(right):
    picked = some(right, "negative", "negative", "review")
    picked += some(100 - right, "negative", "positive", "review")
    (before,), (after,) = shares(STREAM), shares(picked + STREAM[100:])
    assert after["share"] == pytest.approx(before["share"], abs=0.001)
