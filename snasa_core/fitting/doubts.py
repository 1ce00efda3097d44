"""Which labels are probably wrong, judging by models that never saw them."""

import numpy as np

from snasa_core.models.inputs import TrainingData
from snasa_core.models.linear import out_of_fold
from snasa_core.stats.calibration import fit_weights, logits_of, softmax

FOLDS = 5


def second_opinion(data: TrainingData) -> np.ndarray:
    """(row, class) out-of-fold probabilities, calibrated to the classes as they occur."""
    found = out_of_fold(data, data.groups % FOLDS)
    (weight,), bias = fit_weights(data.labels, [found], balance=0)
    return softmax(weight * logits_of(found) + bias)


def doubtful(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The rows for which another class is likelier, with the least likely label first."""
    order = np.argsort(probabilities[np.arange(len(labels)), labels], kind="stable")
    return order[probabilities.argmax(axis=1)[order] != labels[order]]
