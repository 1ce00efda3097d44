"""The classical learners. Each gives a scorer for every point of its grid."""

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

from snasa_core.models.baselines.grid import Point
from snasa_core.models.baselines.scorers import forest, layers
from snasa_core.models.state import State

TREES = 200
MLP_ROWS, MLP_CHECKS = 120_000, 8  # how many rows it reads in all, and how often it is judged
Grid = dict[str, list[float]]
Candidates = Iterator[tuple[Point, State]]


@dataclass(frozen=True)
class Problem:
    rows: Any  # (text, feature), dense or sparse
    labels: np.ndarray
    weights: np.ndarray
    seed: int

    def fit(self, estimator: Any, labels: np.ndarray | None = None) -> Any:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            labels = self.labels if labels is None else labels
            return estimator.fit(self.rows, labels, sample_weight=self.weights)


def svm(problem: Problem, grid: Grid) -> Candidates:
    for strength in grid["C"]:
        found = problem.fit(LinearSVC(C=strength, tol=1e-3, random_state=problem.seed))
        yield {"learner": "svm", "C": strength}, layers([found.coef_.T], [found.intercept_])


def logistic(problem: Problem, grid: Grid) -> Candidates:
    """L2-regularized, to the SNASA paper's tolerance."""
    for strength in grid["C"]:
        found = problem.fit(LogisticRegression(C=strength, tol=1e-3, max_iter=300))
        yield {"C": strength}, layers([found.coef_.T], [found.intercept_])


def one_against_the_rest(problem: Problem, grid: Grid) -> Candidates:
    for strength in grid["C"]:
        each = [
            problem.fit(LogisticRegression(C=strength, max_iter=300), problem.labels == label)
            for label in np.unique(problem.labels)
        ]
        weights = np.vstack([one.coef_ for one in each]).T
        biases = np.concatenate([one.intercept_ for one in each])
        yield {"C": strength}, layers([weights], [biases], "sigmoids")


def naive_bayes(problem: Problem, grid: Grid) -> Candidates:
    for alpha in grid["alpha"]:
        found = problem.fit(MultinomialNB(alpha=alpha))
        yield {"alpha": alpha}, layers([found.feature_log_prob_.T], [found.class_log_prior_])


def random_forest(problem: Problem, grid: Grid) -> Candidates:
    for leaf in (max(round(one), 1) for one in grid["leaf"]):
        options = {"min_samples_leaf": leaf, "n_jobs": pa.cpu_count(), "random_state": problem.seed}
        found = problem.fit(RandomForestClassifier(TREES, **options))
        yield {"learner": "random-forest", "leaf": leaf}, forest(found)


def perceptron(problem: Problem, grid: Grid) -> Candidates:
    """The epochs are part of its grid. A small corpus gets smaller steps, and more epochs."""
    count, classes = len(problem.labels), np.unique(problem.labels)
    stride = int(np.clip(MLP_ROWS // (MLP_CHECKS * count), 1, 5))
    for units, alpha in product(grid["units"], grid["alpha"]):
        size = min(int(np.clip(count // 60, 16, 200)), count)
        rng = np.random.RandomState(problem.seed)  # a number would repeat one order every epoch
        found = MLPClassifier(
            [max(round(units), 1)], alpha=alpha, batch_size=size, random_state=rng
        )
        for epoch in range(1, stride * MLP_CHECKS + 1):
            found.partial_fit(problem.rows, problem.labels, problem.weights, classes)
            if epoch % stride == 0:
                point = {"units": units, "alpha": alpha, "epochs": epoch}
                yield point, layers(found.coefs_, found.intercepts_)


LEARNERS: dict[str, list[Callable[[Problem, Grid], Candidates]]] = {
    "svm": [svm],
    "random-forest": [random_forest],
    "ovr-lr": [one_against_the_rest],
    "mlp": [perceptron],
    "asv": [logistic],
    "dsc-t": [svm, random_forest],
    "mnb-h": [naive_bayes],
}
