"""The scikit-learn learners of the classical kinds.

Each fits one `Problem` at every point of its grid, and yields the point with a scorer, which is
the fitted estimator as plain arrays.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from snasa_core.models.baselines.grid import Point, as_count
from snasa_core.models.baselines.scorers import forest, layers
from snasa_core.models.state import State

TREES = 200
MLP_ROWS = 120_000  # The perceptron reads about this many rows in all its epochs.
MLP_CHECKS = 8  # It is judged this many times on the way.
Grid = dict[str, list[float]]
Scorers = Iterator[tuple[Point, State]]


@dataclass(frozen=True)
class Problem:
    """The training rows of one fold."""

    rows: Any  # (text, feature), dense or sparse
    labels: np.ndarray
    weights: np.ndarray
    seed: int

    def fit(self, estimator: Any, labels: np.ndarray | None = None) -> Any:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            labels = self.labels if labels is None else labels
            return estimator.fit(self.rows, labels, sample_weight=self.weights)


def svm(problem: Problem, grid: Grid) -> Scorers:
    for c in grid["C"]:
        fitted = problem.fit(LinearSVC(C=c, tol=1e-3, random_state=problem.seed))
        yield {"learner": "svm", "C": c}, layers([fitted.coef_.T], [fitted.intercept_])


def logistic(problem: Problem, grid: Grid) -> Scorers:
    """L2-regularized logistic regression, to the SNASA paper's tolerance."""
    for c in grid["C"]:
        fitted = problem.fit(LogisticRegression(alpha=1 / c, tol=1e-3, max_iter=300))
        yield {"C": c}, layers([fitted.coef_.T], [fitted.intercept_])


def one_against_the_rest(problem: Problem, grid: Grid) -> Scorers:
    for c in grid["C"]:
        each = [
            problem.fit(LogisticRegression(alpha=1 / c, max_iter=300), problem.labels == label)
            for label in np.unique(problem.labels)
        ]
        weights = np.vstack([one.coef_ for one in each]).T
        biases = np.concatenate([one.intercept_ for one in each])
        yield {"C": c}, layers([weights], [biases], "sigmoids")


def naive_bayes(problem: Problem, grid: Grid) -> Scorers:
    for alpha in grid["alpha"]:
        fitted = problem.fit(MultinomialNB(alpha=alpha))
        yield {"alpha": alpha}, layers([fitted.feature_log_prob_.T], [fitted.class_log_prior_])


def random_forest(problem: Problem, grid: Grid) -> Scorers:
    for leaf in map(as_count, grid["leaf"]):
        options = {"min_samples_leaf": leaf, "n_jobs": pa.cpu_count(), "random_state": problem.seed}
        fitted = problem.fit(RandomForestClassifier(TREES, **options))
        yield {"learner": "random-forest", "leaf": leaf}, forest(fitted)


def perceptron(problem: Problem, grid: Grid) -> Scorers:
    """The epochs are part of its grid. A small corpus gets smaller batches, and more epochs."""
    rows = len(problem.labels)
    classes = np.unique(problem.labels)
    epochs_per_check = int(np.clip(MLP_ROWS // (MLP_CHECKS * rows), 1, 5))
    batch_size = min(int(np.clip(rows // 60, 16, 200)), rows)
    for units, alpha in product(grid["units"], grid["alpha"]):
        # Given a number for a seed, every epoch would take the rows in the same order.
        rng = np.random.RandomState(problem.seed)
        mlp = MLPClassifier([as_count(units)], alpha=alpha, batch_size=batch_size, random_state=rng)
        for epoch in range(1, epochs_per_check * MLP_CHECKS + 1):
            mlp.partial_fit(problem.rows, problem.labels, problem.weights, classes)
            if epoch % epochs_per_check == 0:
                point = {"units": units, "alpha": alpha, "epochs": epoch}
                yield point, layers(mlp.coefs_, mlp.intercepts_)


LEARNERS: dict[str, list[Callable[[Problem, Grid], Scorers]]] = {
    "svm": [svm],
    "random-forest": [random_forest],
    "ovr-lr": [one_against_the_rest],
    "mlp": [perceptron],
    "asv": [logistic],
    "dsc-t": [svm, random_forest],
    "mnb-h": [naive_bayes],
}
