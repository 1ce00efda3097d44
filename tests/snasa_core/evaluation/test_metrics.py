import numpy as np
import pytest
from sklearn import metrics as reference

from snasa_core.evaluation import metrics


def noisy(truth, rng, right=0.7):
    return np.where(rng.random(len(truth)) < right, truth, rng.integers(3, size=len(truth)))


def test_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 400, p=[0.6, 0.3, 0.1])
    for guesses in (noisy(truth, rng), np.zeros(400, int)):
        macro = {"average": "macro", "zero_division": 0}
        assert metrics.scores(metrics.confusion(truth, guesses, 4)) == pytest.approx(
            {
                "accuracy": reference.accuracy_score(truth, guesses),
                "precision": reference.precision_score(truth, guesses, **macro),
                "recall": reference.recall_score(truth, guesses, **macro),
                "macro_f1": reference.f1_score(truth, guesses, **macro),
                "weighted_f1": reference.f1_score(truth, guesses, average="weighted"),
            }
        )


def test_intervals_cover_the_true_score_as_often_as_they_claim():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        truth = rng.integers(3, size=300)
        found = metrics.scores_with_intervals(metrics.confusion(truth, noisy(truth, rng), 3))
        covered.append(found["macro_f1_low"] <= 0.8 <= found["macro_f1_high"])
    assert 0.91 < np.mean(covered) < 0.99


def test_the_paired_interval_sees_a_small_consistent_lead_and_no_lead_between_equals():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=500)
    theirs = noisy(truth, rng)
    ours = np.concatenate([truth[:50], theirs[50:]])
    assert 0 < metrics.paired_difference(truth, ours, theirs, 3)["difference_low"] < 0.03
    assert set(metrics.paired_difference(truth, theirs, theirs, 3).values()) == {0}
