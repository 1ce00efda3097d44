"""Making confidence honest, and measuring how honest it is."""

from dataclasses import dataclass

import numpy as np

from snasa_core.stats.metrics import log_loss

BINS = 10
BALANCE = 0.7  # 1 would weigh the classes equally, for macro-F1; 0 as they occur, for calibration
PULL = 10.0  # towards equal weights and no bias; as strong as a few dozen held-out rows
# What `fit_calibration` assumes until held-out rows show otherwise. A hundred of them can look far
# better or worse than the model is. The slope is that of logits scaled to a spread of 1.
USUAL_SLOPE, SLOPE_PULL, OFFSET_PULL = 0.3, 20.0, 0.3


def softmax(logits: np.ndarray) -> np.ndarray:
    by_class = np.array(logits.T, np.float64, order="C")  # NumPy is slow along a short last axis
    by_class = np.exp(by_class - by_class.max(axis=0))
    return (by_class / by_class.sum(axis=0)).T


def logits_of(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.astype(np.float64) + 1e-30)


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
        """Take the offsets out again."""
        odds = calibrated * np.exp(-self.offsets)
        return odds / odds.sum(axis=1, keepdims=True)


def fit_calibration(truth: np.ndarray, probabilities: np.ndarray) -> Calibration:
    """Bias-corrected temperature scaling, by log loss on held-out rows as they occur."""
    logits = logits_of(probabilities)
    logits -= logits.mean(axis=1, keepdims=True)
    spread = max(logits.std(), 1e-6)
    wanted = np.eye(logits.shape[1])[truth]
    counts = wanted.sum(axis=0) + 0.5  # a class may have no held-out row
    start = np.append(USUAL_SLOPE, np.log(counts / counts.sum()))
    pull = np.append(SLOPE_PULL, np.full(len(counts), OFFSET_PULL))
    (slope,), offsets = _fit_softmax(logits[:, :, None] / spread, wanted, start, pull)
    return Calibration(float(spread / slope), offsets)


def fit_temperature(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> float:
    logits = logits_of(probabilities)
    tried = np.geomspace(0.2, 20, 93).tolist()
    return min(tried, key=lambda t: log_loss(truth, softmax(logits / t), weights))


def merit(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """What choices are made by: log loss at the best temperature, with classes weighed equally.

    Lower is better. It follows macro-F1, and on a few hundred rows is far less noisy.
    """
    weights = 1 / np.bincount(truth)[truth]
    tempered = softmax(logits_of(probabilities) / fit_temperature(truth, probabilities, weights))
    return log_loss(truth, tempered, weights)


def fit_weights(
    truth: np.ndarray, guesses: list[np.ndarray], balance: float = BALANCE
) -> tuple[np.ndarray, np.ndarray]:
    """A weight for each member and a bias for each class, by log loss on held-out rows."""
    temperatures = np.array([fit_temperature(truth, found) for found in guesses])
    logits = logits_of(np.stack(guesses, axis=2)) / temperatures  # (row, class, member)
    classes, members = logits.shape[1:]
    rows = np.bincount(truth)[truth] ** -float(balance)
    wanted = np.eye(classes)[truth] * (rows / rows.mean())[:, None]
    start = np.concatenate([np.full(members, 1 / members), np.zeros(classes)])
    weights, bias = _fit_softmax(logits, wanted, start, np.full(len(start), PULL))
    return weights / temperatures, bias


def _fit_softmax(
    logits: np.ndarray, wanted: np.ndarray, start: np.ndarray, pull: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positive weights for (row, class, member) logits, and biases, each pulled to its start."""
    from scipy.optimize import minimize

    classes, members = logits.shape[1:]

    def loss(at: np.ndarray) -> tuple[float, np.ndarray]:
        found = softmax(logits @ at[:members] + at[members:])
        errors = found * wanted.sum(axis=1, keepdims=True) - wanted
        slope = np.concatenate([np.einsum("rc,rcm->m", errors, logits), errors.sum(axis=0)])
        away = at - start
        return pull * away @ away / 2 - (wanted * logits_of(found)).sum(), slope + pull * away

    bounds = [(1e-3, None)] * members + [(None, None)] * classes
    best = minimize(loss, start, jac=True, bounds=bounds).x
    return best[:members], best[members:]


def fit_shift(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """What to add to each class's logit, so that its threshold suits held-out rows."""
    (weight,), bias = fit_weights(truth, [probabilities])
    return bias / max(weight, 0.2)


def shifted(probabilities: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return softmax(logits_of(probabilities) + shift)


def calibration_error(right: np.ndarray, confidence: np.ndarray) -> tuple[float, float]:
    """The expected calibration error, and its floor: what chance alone gives on so few rows."""
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)

    def error(outcomes: np.ndarray) -> float:
        return float(np.abs(np.bincount(bins, outcomes - confidence)).sum() / len(bins))

    rng = np.random.default_rng(0)
    by_chance = [error(rng.random(len(bins)) < confidence) for _ in range(200)]
    return error(right), float(np.mean(by_chance))
