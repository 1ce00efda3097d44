"""A hierarchical model of the mix of classes in many cells of posts, and its posterior.

    the labelled rows' mix  ->  the overall mix  ->  a cell's mix  ->  the cell's posts

The first two arrows add noise with the covariance of a Dirichlet distribution, of a size that is
learned from the data. The error of the calibration is one more unknown: an offset to the scores,
which all cells share. With normal approximations every step has a closed form.

A mix is the classes' shares, and a post's score is its probabilities. Both arrive here in
coordinates with one axis fewer than there are classes, in which the axes are independent.
Variances are multiples of that of one post. Arrays are (cell, axis) unless marked otherwise.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtri

from snasa_core.stats.calibration import softmax

# A cell's mix varies around the overall one as a mixture of components with these variances. Each
# cell weighs them for itself, so that one stormy day is not smoothed away among many calm ones.
CELL_VARIANCES = np.array([0.001, 0.004, 0.015, 0.04, 0.1, 0.3])
CELL_VARIANCE_PRIOR = np.array([0.5, 0.5, 0.5, 0.5, 0.5, 0.25])  # It counts as so many cells.
# The overall mix varies around that of the labelled rows by one of these variances.
SHIFTS = np.array([0.002, 0.03, 0.3])
SHIFT_PRIOR = np.array([0.4, 0.1, 0.5])
_EM_STEPS = 10
_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class Observations:
    """What was seen in each cell, and how noisy it is."""

    posts: np.ndarray  # (cell, 1): how many are unlabelled
    scores: np.ndarray  # (cell, axis): the mean score of those posts
    labels: np.ndarray  # (cell, 1): how many other posts are labelled
    labelled_mix: np.ndarray
    signal: np.ndarray  # (axis,): how far the mean score moves with the mix
    offset_variance: np.ndarray  # (axis,)
    topic_variance: float  # Each cell has a further offset of its own, with this variance.

    @cached_property
    def score_precision(self) -> np.ndarray:
        return self.posts / (1 + self.signal**2 + self.posts * self.topic_variance)

    @cached_property
    def mix_precision(self) -> np.ndarray:
        """How precisely a cell's scores and labels together tell its mix."""
        return self.signal * self.coupling + self.labels

    @cached_property
    def coupling(self) -> np.ndarray:
        """The entry of the precision matrix between a cell's mix and the offset."""
        return self.signal * self.score_precision

    def gradient(self, mix: np.ndarray | float, offset: np.ndarray | float) -> np.ndarray:
        """The gradient of each cell's log-likelihood with respect to its mix."""
        at_origin = self.coupling * self.scores + self.labels * self.labelled_mix
        return at_origin - self.mix_precision * mix - self.coupling * offset

    def labels_look_random(self) -> np.ndarray:
        """A mask of the cells whose labels agree with their scores, both alone and all together."""
        gaps = self.signal * self.labelled_mix - self.scores
        precision = self.labels * self.score_precision / (self.mix_precision + 1e-12)

        def agree(gap: np.ndarray, precision: np.ndarray) -> np.ndarray:
            chi_square = (gap**2 * precision / (1 + precision * self.offset_variance)).sum(axis=-1)
            return chi_square < chdtri(len(self.signal), _SIGNIFICANCE)

        total = precision.sum(axis=0) + 1e-12
        together = agree((precision * gaps).sum(axis=0) / total, total)
        alone = agree(gaps, precision)
        has_scores = self.posts[:, 0] > 0
        return alone & together & has_scores


@dataclass(frozen=True)
class Overall:
    """A normal posterior of what all cells share."""

    mix: np.ndarray  # (axis,)
    offset: np.ndarray  # (axis,)
    covariance: np.ndarray  # (axis, 2, 2), of those two


@dataclass(frozen=True)
class Posterior:
    """What is believed of every cell's mix, once the observations are taken in."""

    observed: Observations
    overall: Overall  # This is averaged over SHIFTS.
    cautious: Overall  # This assumes the largest shift, so that intervals hold after any change.
    component_weights: np.ndarray  # (cell, component)
    component_variances: np.ndarray  # (component, cell, axis): of a cell's mix, given the overall

    @classmethod
    def fit(cls, observed: Observations, anchor: np.ndarray, anchor_rows: int) -> Self:
        """Fit by variational EM. `anchor` is the mix of the labelled rows."""
        prior_variances = CELL_VARIANCES[:, None, None]
        variances = prior_variances / (1 + prior_variances * observed.mix_precision)
        complexity = np.log(prior_variances / variances).sum(axis=2).T
        weights = np.tile(CELL_VARIANCE_PRIOR / CELL_VARIANCE_PRIOR.sum(), (len(observed.posts), 1))
        for _ in range(_EM_STEPS):
            variance = np.einsum("cs,sca->ca", weights, variances)
            overall, cautious = _fit_overall(observed, variance, anchor, anchor_rows)
            gradient = observed.gradient(overall.mix, overall.offset)
            uncertainty = _variance_of(observed.mix_precision, observed.coupling, cautious)
            fit = np.einsum("sca,ca->cs", variances, gradient**2 + uncertainty)
            popularity = weights[observed.posts[:, 0] > 0].sum(axis=0) + CELL_VARIANCE_PRIOR
            weights = softmax((fit - complexity) / 2 + np.log(popularity))
        return cls(observed, overall, cautious, weights, variances)

    def means(self, overall: Overall) -> np.ndarray:
        """The mix among each cell's unlabelled posts themselves."""
        cell_mix = overall.mix + self._variance * self.observed.gradient(
            overall.mix, overall.offset
        )
        return self._unexplained * cell_mix + self._gain * (self.observed.scores - overall.offset)

    def shared_variance(self, more_offset_variance: np.ndarray) -> np.ndarray:
        """The variance that the cautious means owe to the overall mix and to the calibration."""
        by_mix = self._unexplained * (1 - self._variance * self.observed.mix_precision)
        by_offset = -self._unexplained * self._variance * self.observed.coupling - self._gain
        return _variance_of(by_mix, by_offset, self.cautious) + by_offset**2 * more_offset_variance

    def own_variance(self, to_shares: np.ndarray) -> np.ndarray:
        """(cell, class): the variance of the cautious means that is each cell's own, as shares."""
        observed = self.observed
        unexplained = self._unexplained
        own = unexplained**2 * self._variance + unexplained / np.maximum(observed.posts, 1)
        total = own @ to_shares**2
        # The components also disagree on where the mean is.
        gradient = observed.gradient(self.cautious.mix, self.cautious.offset)
        for weight, variance in zip(
            self.component_weights.T, self.component_variances, strict=True
        ):
            apart = (unexplained * (variance - self._variance) * gradient) @ to_shares
            total += weight[:, None] * apart**2
        return total

    @cached_property
    def _variance(self) -> np.ndarray:
        return np.einsum("cs,sca->ca", self.component_weights, self.component_variances)

    @cached_property
    def _gain(self) -> np.ndarray:
        """How far the posts' own mix follows their mean score, if the cell's mix is known."""
        return self.observed.coupling / np.maximum(self.observed.posts, 1)

    @cached_property
    def _unexplained(self) -> np.ndarray:
        """The part of the variance of the posts' own mix that their scores do not explain."""
        return 1 - self._gain * self.observed.signal


def _fit_overall(
    observed: Observations, variance: np.ndarray, anchor: np.ndarray, anchor_rows: int
) -> tuple[Overall, Overall]:
    """The posterior of what cells share: averaged over SHIFTS, and under the largest of them.

    Each cell's own mix is integrated out. An axis of size 2 is the overall mix, then the offset.
    """
    gradient = observed.gradient(0, 0)
    links = np.stack([observed.mix_precision, observed.coupling])  # (2, cell, axis)
    of_offset = np.stack([observed.coupling, observed.score_precision])
    precision = np.stack([links.sum(axis=1), of_offset.sum(axis=1)]).T  # (axis, 2, 2)
    precision = precision - np.einsum("ica,jca->aij", links * variance, links)
    precision[:, 1, 1] += 1 / observed.offset_variance
    slope = (
        np.stack([gradient, observed.score_precision * observed.scores])
        - links * variance * gradient
    )
    slope = slope.sum(axis=1).T  # (axis, 2)

    prior = 1 / (SHIFTS + 1 / anchor_rows)[:, None]  # (shift, 1): the precision of the overall mix
    covariances = np.linalg.inv(precision + prior[..., None, None] * np.diag([1, 0]))
    slopes = slope + (prior * anchor)[..., None] * [1, 0]
    means = np.einsum("saij,saj->sai", covariances, slopes)
    fit = (means * slopes).sum(axis=2) - prior * anchor**2
    log_evidence = (fit + np.log(prior * np.linalg.det(covariances))).sum(axis=1) / 2
    (weights,) = softmax(log_evidence[None] + np.log(SHIFT_PRIOR))
    mean = np.tensordot(weights, means, 1)
    averaged = Overall(mean[:, 0], mean[:, 1], np.tensordot(weights, covariances, 1))
    cautious = Overall(means[-1, :, 0], means[-1, :, 1], covariances[-1])
    return averaged, cautious


def _variance_of(by_mix: np.ndarray, by_offset: np.ndarray, overall: Overall) -> np.ndarray:
    """The variance of `by_mix` times the overall mix plus `by_offset` times the offset."""
    mix = overall.covariance[:, 0, 0]
    both = overall.covariance[:, 1, 0]
    offset = overall.covariance[:, 1, 1]
    return by_mix**2 * mix + 2 * by_mix * by_offset * both + by_offset**2 * offset
