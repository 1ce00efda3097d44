import numpy as np
import pytest
from sklearn import metrics as reference

from snasa_core.stats import metrics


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


def population(mix, skill):
    """The chance of each true and predicted class, if the model knows a share and else guesses."""
    mix = np.array(mix)
    return mix[:, None] * (skill * np.eye(len(mix)) + (1 - skill) * mix)


def covers(found, name, true):
    return found[f"{name}_low"] <= true <= found[f"{name}_high"]


@pytest.mark.parametrize(
    ("n", "mix", "skill"),
    [(10, [0.4, 0.3, 0.3], 0.85), (30, [0.9, 0.1], 0.6), (200, [0.8, 0.17, 0.03], 0.85)],
)
def test_intervals_cover_the_true_score_as_often_as_they_claim(n, mix, skill, monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 300)
    chances = population(mix, skill)
    samples = np.random.default_rng(0).multinomial(n, chances.ravel(), 250)
    samples = samples.reshape(-1, *chances.shape)
    overall = [metrics.scores_with_intervals(matrix) for matrix in samples]
    for name, true in metrics.scores(chances).items():
        assert np.mean([covers(found, name, true) for found in overall]) > 0.91, name
    rarest = [metrics.class_with_intervals(matrix, -1) for matrix in samples]
    for name, true in metrics.per_class(chances).items():
        assert np.mean([covers(found, name, true[-1]) for found in rarest]) > 0.91, name


def test_a_perfect_score_is_uncertain_and_many_rows_give_a_narrow_interval():
    for matrix in (np.diag([4, 3, 3]), np.diag([10, 0, 0])):
        found = metrics.scores_with_intervals(matrix)
        for name in metrics.scores(matrix):
            assert found[f"{name}_low"] < 0.75 and found[name] == found[f"{name}_high"] == 1
    # The third class is another corpus's, and must not widen the interval.
    found = metrics.scores_with_intervals(np.array([[800, 200, 0], [200, 800, 0], [0, 0, 0]]))
    assert (found["macro_f1_low"], found["macro_f1_high"]) == pytest.approx((0.782, 0.817), 0.003)


def test_the_paired_interval_covers_a_lead_that_few_rows_seldom_show(monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 300)
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        truth = rng.integers(3, size=20)
        theirs = noisy(truth, rng)
        ours = np.where(rng.random(20) < 0.25, truth, theirs)
        covered.append(
            covers(metrics.paired_difference(truth, ours, theirs, 3), "difference", 0.05)
        )
    assert np.mean(covered) > 0.93


def test_random_labels_are_seldom_better_than_guessing_and_a_fair_model_is():
    rng = np.random.default_rng(0)

    def passes(skill):
        samples = rng.multinomial(100, population([0.5, 0.3, 0.2], skill).ravel(), 60)
        return np.mean([metrics.against_guessing(one.reshape(3, 3))[1] for one in samples])

    assert passes(0) < 0.07 and passes(0.35) > 0.9
    assert metrics.against_guessing(np.array([[90, 0], [10, 0]]))[1] is False


def test_the_paired_interval_sees_a_small_consistent_lead_and_no_lead_between_equals():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=500)
    theirs = noisy(truth, rng)
    ours = np.concatenate([truth[:50], theirs[50:]])
    assert 0 < metrics.paired_difference(truth, ours, theirs, 3)["difference_low"] < 0.03
    equals = metrics.paired_difference(truth, theirs, theirs, 3)
    assert -0.01 < equals["difference_low"] < equals["difference"] == 0 < equals["difference_high"]


def test_cross_validation_gives_the_same_scores_and_the_intervals_of_fewer_rows():
    matrix = np.array([[30, 9, 6], [12, 24, 9], [3, 6, 21]])
    found = metrics.scores_with_intervals(matrix, cross_validated=True)
    assert found == pytest.approx(metrics.scores_with_intervals(matrix * 2 // 3))


def test_the_majority_class_is_not_credited_with_classes_that_it_never_gives():
    matrix = np.array([[900, 0, 0], [600, 0, 0], [500, 0, 0]])
    found = metrics.scores_with_intervals(matrix, constant=True)
    assert found["precision"] == pytest.approx(0.15) and found["precision_high"] < 0.16
