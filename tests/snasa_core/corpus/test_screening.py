import numpy as np

from snasa_core.corpus.screening import suspicion

CLASSES = ["negative", "neutral", "positive"]
RATES = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.1, 0.2, 0.7]])


def held(rates, sizes):
    rng = np.random.default_rng(0)
    draws = (np.array(list(map(rng.multinomial, sizes, rates))) for _ in range(300))
    return np.mean([suspicion(matrix, CLASSES) is not None for matrix in draws])


def test_honest_files_pass_even_if_they_are_mostly_or_wholly_one_class():
    assert held(RATES, [50, 50, 50]) == held(RATES, [12, 300, 12]) == held(RATES, [0, 0, 150]) == 0


def test_shuffled_labels_are_held():
    assert held([RATES.mean(axis=0)] * 3, [50, 50, 50]) > 0.97
    assert held([[0.1, 0.8, 0.1]] * 3, [15, 300, 15]) > 0.97


def test_swapped_labels_are_held_although_most_rows_still_agree():
    assert held(RATES[::-1], [40, 400, 40]) == 1


def test_a_small_file_is_not_judged():
    assert held(RATES[::-1], [30, 30, 30]) == 0
