from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest

from snasa_core.evaluation.shares import corrected_shares
from snasa_core.evaluation.trends import trend

RATES = np.array([[0.7, 0.2, 0.1], [0.2, 0.6, 0.2], [0.1, 0.2, 0.7]])
CLASSES = ["negative", "positive"]


@pytest.mark.parametrize("negative", [0.05, 0.3, 0.6])
@pytest.mark.parametrize(("posts", "held_out"), [(200, 3000), (5000, 300)])
def test_corrected_shares_are_unbiased_and_their_intervals_cover(negative, posts, held_out):
    rng = np.random.default_rng(0)
    true = (
        (posts * np.array([negative, (1 - negative) / 2, (1 - negative) / 2])).round().astype(int)
    )
    found = []
    for _ in range(600):
        errors = np.array([rng.multinomial(held_out // 3, row) for row in RATES])
        counts = sum(map(rng.multinomial, true, RATES))
        found.append([value[0, 0] for value in corrected_shares(counts[None], errors)])
    shares, widths = np.array(found).T
    assert shares.mean() == pytest.approx(negative, abs=0.02)
    assert 0.92 < np.mean(abs(shares - negative) <= widths) < 0.985


def posts(*groups):
    rows = [
        {"corpus": "c", "label": label, "given_label": given, "in_scope": in_scope}
        | {"time": day and datetime(2024, 1, day, 12, tzinfo=UTC), "extra": [("brand", brand)]}
        for count, day, brand, label, given, in_scope in groups
        for _ in range(count)
    ]
    types = {"time": pa.timestamp("us", "UTC"), "extra": pa.map_(pa.string(), pa.string())}
    schema = dict.fromkeys(["corpus", "label", "given_label"], pa.string()) | types
    return pa.Table.from_pylist(rows, pa.schema(schema | {"in_scope": pa.bool_()}))


def test_a_trend_corrects_guesses_takes_given_labels_as_they_are_and_counts_the_rest_apart():
    table = posts(
        (26, 2, "a", "negative", None, True),
        (74, 3, "a", "positive", None, True),
        (7, 3, "a", "negative", None, False),
        (10, 9, "b", "positive", "negative", False),
        (5, None, "b", "negative", None, False),
    )
    errors = np.array([[8000, 2000], [2000, 8000]])
    rows = trend(table, CLASSES, errors, "week", "brand").to_pylist()
    a, b, undated = (row for row in rows if row["class"] == "negative")
    assert (a["period"], a["group"]) == (date(2024, 1, 1), "a")
    assert (a["n"], a["raw_count"], a["out_of_scope"]) == (100, 26, 7)
    assert a["low"] < a["share"] == pytest.approx(0.1, abs=0.001) and a["high"] > 0.2
    assert (b["share"], b["low"], b["labelled"], b["out_of_scope"]) == (1, 1, 10, 0)
    assert (undated["period"], undated["share"], undated["out_of_scope"]) == (None, None, 5)


def test_a_useless_model_gives_the_widest_interval():
    table = posts((50, 1, "a", "negative", None, True))
    row = trend(table, CLASSES, np.array([[50, 0], [50, 0]]), "day").to_pylist()[0]
    assert (row["share"], row["low"], row["high"]) == (None, 0, 1)
