import numpy as np

from snasa_core.evaluation.gate import Standing, margins, objections


def standing(loss=0.7, f1=0.7, **right):
    return Standing(loss, f1, 0.7, right or {"negative": 50, "positive": 50})


def test_an_equal_model_passes_and_either_measure_can_stop_one():
    loss, f1 = margins(3000)
    old = {"the promoted version": standing()}
    assert objections(standing(0.7 + 0.9 * loss, 0.7 - 0.9 * f1), old, 3000) == []
    assert "log loss" in objections(standing(0.7 + 1.1 * loss, 0.9), old, 3000)[0]
    assert "macro-F1" in objections(standing(0.1, 0.7 - 1.1 * f1), old, 3000)[0]


def test_small_losses_cannot_add_up():
    step = 0.7 * margins(3000)[1]
    others = {"the promoted version": standing(f1=0.7 - step), "the best version": standing()}
    (reason,) = objections(standing(f1=0.7 - 2 * step), others, 3000)
    assert "the best version" in reason


def test_a_lost_class_stops_a_candidate_whatever_it_scores():
    old = {"the promoted version": standing()}
    for right in ({"negative": 0, "positive": 90}, {"positive": 90}):
        assert "lost the class negative" in objections(standing(0.1, 0.9, **right), old, 3000)[0]


def test_a_version_is_wrong_about_a_class_that_it_lacks():
    found = Standing.of(["a", "b", "c"], np.array([[1.0, 0], [0, 1], [1, 0]]), ["a", "b"])
    assert found.accuracy == 2 / 3
    assert found.log_loss > 3
