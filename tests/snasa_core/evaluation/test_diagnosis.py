import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import binomtest

from snasa_core.evaluation import diagnosis
from snasa_core.stats.metrics import share_with_interval


@pytest.mark.parametrize(("count", "n"), [(0, 12), (7, 20), (500, 500)])
def test_the_interval_of_a_share_is_the_exact_one(count, n):
    found, expected = (
        share_with_interval("x", count, n),
        binomtest(count, n).proportion_ci(method="exact"),
    )
    assert (found["x_low"], found["x_high"]) == pytest.approx(expected, abs=1e-4)


def test_coverage_and_reliability_worked_by_hand():
    confidence, right = np.repeat([0.45, 0.92], 10), np.arange(20) % 10 < np.repeat([4, 9], 10)
    kept = {
        row["threshold"]: (row["coverage"], row["accuracy"])
        for row in diagnosis.coverage(right, confidence)
    }
    assert kept[0.4] == (1, 0.65) and kept[0.5] == kept[0.9] == (0.5, 0.9) and 0.95 not in kept
    bins = [
        (row["confidence"], row["accuracy"]) for row in diagnosis.reliability(right, confidence)
    ]
    np.testing.assert_allclose(bins, [(0.45, 0.4), (0.92, 0.9)])


def test_slices_by_script_mixing_emoji_and_length():
    texts = ["బాగుంది"] * 10 + ["बहुत अच्छा film 😍"] * 20 + ["one two three four five"] * 12 + ["😡"]
    rows = pa.table({"text": texts, "clean": texts, "mixing": [0] * 10 + [0.33] * 20 + [0] * 13})
    found = {
        (row["by"], row["slice"]): (row["n"], row["accuracy"])
        for row in diagnosis.slices(rows, np.arange(43) < 20)
    }
    assert found["script", "Telugu"] == (10, 1) and found["script", "Latin"] == (12, 0)
    assert found["script", "Devanagari"] == found["mixing", "more"] == (20, 0.5)
    assert found["emoji", "with"][0] == 21 and found["length", "over 4 words"] == (12, 0)
    assert ("script", "none") not in found
