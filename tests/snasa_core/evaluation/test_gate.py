import numpy as np
import pytest

from snasa_core.evaluation.gate import Scores, f1_margin, loss_margin, objections


def scores(loss=0.7, f1=0.7, **right):
    return Scores(loss, f1, 0.7, right or {"negative": 50, "positive": 50}, 3000)


def test_an_equal_model_passes_and_either_measure_can_stop_one():
    loss, f1 = loss_margin(3000), f1_margin(3000)
    assert objections(scores(0.7 + 0.9 * loss, 0.7 - 0.9 * f1), scores(), "it") == []
    assert "log loss" in objections(scores(0.7 + 1.1 * loss, 0.9), scores(), "it")[0]
    assert "macro-F1" in objections(scores(0.1, 0.7 - 1.1 * f1), scores(), "it")[0]


def test_an_objection_gives_scores_in_percent():
    (said,) = objections(scores(f1=0.612), scores(), "it")
    assert said == "its macro-F1 is 61.2, against 70.0 for it (margin 2.0)"


def test_a_lost_class_stops_a_candidate_whatever_it_scores():
    for right in ({"negative": 0, "positive": 90}, {"positive": 90}):
        assert "lost the class negative" in objections(scores(0.1, 0.9, **right), scores(), "it")[0]


def test_a_version_is_wrong_about_a_class_that_it_lacks():
    found = Scores.of(["a", "b", "c"], np.array([[1.0, 0], [0, 1], [1, 0]]), ["a", "b"])
    assert found.accuracy == 2 / 3
    assert found.log_loss > 3


def test_a_change_in_the_mix_of_classes_is_no_loss_but_widens_the_margins():
    def of(a, b):
        probabilities = np.array([[0.9, 0.1]] * a + [[0.4, 0.6]] * b)
        return Scores.of(["a"] * a + ["b"] * b, probabilities, ["a", "b"])

    assert of(50, 50).log_loss == pytest.approx(of(97, 3).log_loss)
    assert of(50, 50).effective_rows == pytest.approx(100)
    assert of(97, 3).effective_rows < 12
