import numpy as np

from snasa_core.data.screening import suspects, suspicion

CLASSES = ["negative", "neutral", "positive"]
RATES = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.1, 0.2, 0.7]])
WEAK = np.array([[0.44, 0.3, 0.26], [0.28, 0.44, 0.28], [0.26, 0.3, 0.44]])


def draws(rates, sizes, count, seed=0):
    rng = np.random.default_rng(seed)
    return [np.array(list(map(rng.multinomial, sizes, rates))) for _ in range(count)]


def held(rates, sizes, usual=RATES):
    """The share of such files that a model with 90 held-out rows holds."""
    found = [suspicion(matrix, 30 * usual, CLASSES) for matrix in draws(rates, sizes, 300)]
    return np.mean([reason is not None for reason in found])


def test_honest_files_pass_even_if_they_are_mostly_or_wholly_one_class():
    assert held(RATES, [50, 50, 50]) == held(RATES, [12, 300, 12]) == held(RATES, [0, 0, 150]) == 0


def test_shuffled_labels_are_held():
    assert held([RATES.mean(axis=0)] * 3, [50, 50, 50]) > 0.97
    assert held([[0.1, 0.8, 0.1]] * 3, [15, 300, 15]) > 0.97


def test_swapped_labels_are_held_although_most_rows_still_agree():
    assert held(RATES[::-1], [40, 400, 40]) == 1


def test_a_small_file_is_not_judged():
    assert held(RATES[::-1], [30, 30, 30]) == 0


def test_honest_files_pass_a_weak_model():
    assert held(WEAK, [35, 35, 35], usual=WEAK) < 0.02
    assert held(WEAK, [0, 0, 150], usual=WEAK) < 0.02


def test_files_too_small_to_judge_alone_are_judged_together():
    for rates, count in ((RATES[::-1], 40), ([RATES.mean(axis=0)] * 3, 40), (RATES, 0)):
        files = dict(enumerate(draws(rates, [3, 3, 3], 40)))
        assert count - 2 <= len(suspects(files, 30 * RATES, CLASSES)) <= count


def test_good_files_neither_hide_bad_ones_nor_are_held_for_them():
    for good, bad in ((30, 3), (3, 30)):
        matrices = draws(RATES[::-1], [33] * 3, bad) + draws(RATES, [33] * 3, good, seed=1)
        assert set(suspects(dict(enumerate(matrices)), 30 * RATES, CLASSES)) == set(range(bad))


def test_checked_posts_that_the_model_called_negative_pass_unless_it_was_mostly_wrong():
    expected = np.array([[60, 20, 20], [20, 60, 20], [20, 20, 60]])
    classes = ["negative", "neutral", "positive"]
    confirmed = np.array([[123, 0, 0], [18, 0, 0], [9, 0, 0]])
    assert suspicion(confirmed, expected, classes) is None
    assert "no better than chance" in suspicion(confirmed[::-1], expected, classes)
