"""Calibrating a classifier's probabilities on held-out rows, and measuring how well they hold.

This also fits a blend's weights and a classifier's thresholds, which are the same problem: a small
softmax regression on logits. `truth` is always each row's class, as a position, and probabilities
are (row, class).
"""

from dataclasses import dataclass

import numpy as np

from snasa_core.stats.metrics import balancing_weights, log_loss

BINS = 10
# At 1 the classes would weigh equally, which suits macro-F1. At 0 they would weigh as they occur,
# which suits calibration.
BALANCE = 0.7
# This L2 penalty pulls a blend towards equal weights and no bias. It is as strong as a few dozen
# held-out rows.
BLEND_PENALTY = 10.0
# A hundred held-out rows can look far better or worse than the model is, so `fit_calibration` is
# pulled towards a usual slope. That slope is for logits with a standard deviation of 1.
USUAL_SLOPE = 0.3
USUAL_SLOPE_WITH_PRIOR = 0.7  # Such a model is good from its first labels on.
SLOPE_PENALTY = 20.0
OFFSET_PENALTY = 0.3


def softmax(logits: np.ndarray) -> np.ndarray:
    # NumPy is slow along a short last axis, so the classes go first.
    by_class = np.array(logits.T, np.float64, order="C")
    by_class = np.exp(by_class - by_class.max(axis=0))
    return (by_class / by_class.sum(axis=0)).T


def logits_of(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.astype(np.float64) + 1e-30)


def centred(logits: np.ndarray) -> np.ndarray:
    """Give each row a mean of 0, which leaves its softmax as it is."""
    return logits - logits.mean(axis=1, keepdims=True)


def smoothed_shares(counts: np.ndarray) -> np.ndarray:
    """Each class's share. Half a row is added to each, because a class may have none."""
    smoothed = counts + 0.5
    return smoothed / smoothed.sum()


@dataclass(frozen=True)
class Calibration:
    """Turns a classifier's probabilities into ones that hold at the real mix of classes.

    Classifiers are trained as if the classes were about equally common, so that rare ones are
    found. The offsets put the real mix back, and labels are decided without them.
    """

    temperature: float
    offsets: np.ndarray  # (class,), added to the logits

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(logits_of(probabilities) / self.temperature + self.offsets)

    def balanced(self, calibrated: np.ndarray) -> np.ndarray:
        """Take the offsets out again, as if the classes were about equally common."""
        odds = calibrated * np.exp(-self.offsets)
        return odds / odds.sum(axis=1, keepdims=True)


def fit_calibration(
    truth: np.ndarray, probabilities: np.ndarray, usual_slope: float = USUAL_SLOPE
) -> Calibration:
    """Bias-corrected temperature scaling, by log loss on held-out rows as they occur."""
    classes = probabilities.shape[1]
    logits = centred(logits_of(probabilities))
    deviation = max(logits.std(), 1e-6)
    targets = np.eye(classes)[truth]
    prior = np.append(usual_slope, np.log(smoothed_shares(targets.sum(axis=0))))
    penalty = np.append(SLOPE_PENALTY, np.full(classes, OFFSET_PENALTY))
    slopes, offsets = _fit_softmax(logits[:, :, None] / deviation, targets, prior, penalty)
    return Calibration(temperature=float(deviation / slopes[0]), offsets=offsets)


def fit_temperature(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The temperature with the lowest log loss, from a grid whose steps are about 5%."""
    logits = logits_of(probabilities)
    grid = np.geomspace(0.2, 20, 93).tolist()
    return min(grid, key=lambda value: log_loss(truth, softmax(logits / value), weights))


def balanced_log_loss(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """The log loss at the best temperature, with the classes weighed equally.

    Every choice between models is made by it. It follows macro-F1, and on a few hundred rows it
    is far less noisy.
    """
    weights = balancing_weights(truth)
    temperature = fit_temperature(truth, probabilities, weights)
    return log_loss(truth, softmax(logits_of(probabilities) / temperature), weights)


def fit_weights(
    truth: np.ndarray, probabilities: list[np.ndarray], balance: float = BALANCE
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a blend by log loss, given each member's probabilities for the held-out rows.

    Returns a weight for each member's logits, and a bias for each class.
    """
    temperatures = np.array([fit_temperature(truth, member) for member in probabilities])
    logits = logits_of(np.stack(probabilities, axis=2)) / temperatures
    equal = np.full(len(probabilities), 1 / len(probabilities))
    weights, bias = fit_mixture(truth, logits, equal, BLEND_PENALTY, balance)
    return weights / temperatures, bias


def fit_mixture(
    truth: np.ndarray,
    logits: np.ndarray,
    usual: np.ndarray,
    penalty: float,
    balance: float = BALANCE,
) -> tuple[np.ndarray, np.ndarray]:
    """A weight for each member of (row, class, member) logits, and a bias for each class.

    The `penalty` pulls them towards the `usual` weights, and towards no bias.
    """
    classes = logits.shape[1]
    row_weights = np.bincount(truth)[truth] ** -float(balance)
    targets = np.eye(classes)[truth] * (row_weights / row_weights.mean())[:, None]
    prior = np.concatenate([usual, np.zeros(classes)])
    return _fit_softmax(logits, targets, prior, np.full(len(prior), penalty))


def shares_of(logits: list[np.ndarray], weights: np.ndarray) -> list[float]:
    """Each member's share of a mixture. Its weight alone would mislead: logits differ in size."""
    contributions = weights * [centred(member).std() for member in logits]
    return (contributions / max(contributions.sum(), 1e-9)).tolist()


def _fit_softmax(
    logits: np.ndarray, targets: np.ndarray, prior: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a positive weight for each member of (row, class, member) logits, and class biases.

    `targets` are one-hot rows, each scaled by its weight. `prior` and `penalty` list the weights
    and then the biases: the value that each is pulled towards, and how strongly.
    """
    from scipy.optimize import minimize

    classes, members = logits.shape[1:]

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        predicted = softmax(logits @ parameters[:members] + parameters[members:])
        errors = predicted * targets.sum(axis=1, keepdims=True) - targets
        gradient = np.concatenate([np.einsum("rc,rcm->m", errors, logits), errors.sum(axis=0)])
        from_prior = parameters - prior
        loss = penalty * from_prior @ from_prior / 2 - (targets * logits_of(predicted)).sum()
        return loss, gradient + penalty * from_prior

    bounds = [(1e-3, None)] * members + [(None, None)] * classes
    best = minimize(loss_and_gradient, prior, jac=True, bounds=bounds).x
    return best[:members], best[members:]


def fit_shift(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Find what to add to each class's logit, so that its threshold suits the held-out rows."""
    weights, bias = fit_weights(truth, [probabilities])
    # A classifier that has learned little gets a weight near 0, which would blow the shift up.
    return bias / max(weights[0], 0.2)


def shifted(probabilities: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return softmax(logits_of(probabilities) + shift)


def calibration_error(right: np.ndarray, confidence: np.ndarray) -> tuple[float, float]:
    """The expected calibration error, and its floor: what chance alone gives on so few rows.

    `right` is a mask of the rows whose label was predicted correctly.
    """
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)

    def error(outcomes: np.ndarray) -> float:
        gaps = np.bincount(bins, weights=outcomes.astype(confidence.dtype) - confidence)
        return float(np.abs(gaps).sum() / len(bins))

    rng = np.random.default_rng(0)
    by_chance = [error(rng.random(len(bins)) < confidence) for _ in range(200)]
    return error(right), float(np.mean(by_chance))
