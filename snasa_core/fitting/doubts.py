"""Which labels are probably wrong, judging by models that never saw them."""

import numpy as np

from snasa_core.models.inputs import TrainingData
from snasa_core.models.linear import out_of_fold
from snasa_core.stats.calibration import fit_weights, logits_of, softmax

FOLDS = 5
# A label is doubted if its text cuts its probability to less than this much of its class's share.
# With a tenth of the labels wrong, that lists about a tenth of the rows, whatever their class.
MOST_LIFT = 2 / 3


def second_opinion(data: TrainingData) -> np.ndarray:
    """(row, class) out-of-fold probabilities, calibrated to the classes as they occur."""
    found = out_of_fold(data, data.groups % FOLDS)
    (weight,), bias = fit_weights(data.labels, [found], balance=0)
    return softmax(weight * logits_of(found) + bias)


def doubtful(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The rows whose texts speak against their labels, with the least likely label first.

    It is not enough that another class is likelier. That holds for nearly every row of a rare
    class, and for half of all rows while there are too few to learn from.
    """
    of_label = probabilities[np.arange(len(labels)), labels]
    share_of_class = np.bincount(labels)[labels] / len(labels)
    is_doubted = (probabilities.argmax(axis=1) != labels) & (of_label < MOST_LIFT * share_of_class)
    order = np.argsort(of_label, kind="stable")
    return order[is_doubted[order]]
