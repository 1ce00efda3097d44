"""A hierarchical model of the mix of classes in many cells, and its posterior.

    the labelled rows' mix  ->  the overall mix  ->  a cell's mix  ->  the cell's posts

The first two arrows add noise with the covariance of a Dirichlet distribution, of a size that is
learned from the data. The error of the calibration is one more unknown: an offset to the scores,
which all cells share. With normal approximations every step has a closed form.

Mixes and scores are in the coordinates of `shares._Axes`, where the axes are independent.
Variances are multiples of that of one post. Arrays are (cell, axis) unless marked otherwise.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtri

from snasa_core.stats.calibration import softmax

# The variances that a cell's mix may have around the overall one. Each cell weighs them for
# itself, so that one stormy day is not smoothed away among many calm ones.
CELL_SPREADS = np.array([0.001, 0.004, 0.015, 0.04, 0.1, 0.3])
CELL_SPREAD_PRIOR = np.array([0.5, 0.5, 0.5, 0.5, 0.5, 0.25])  # in cells
# The variances that the overall mix may have around that of the labelled rows.
SHIFTS = np.array([0.002, 0.03, 0.3])
SHIFT_PRIOR = np.array([0.4, 0.1, 0.5])
_STEPS = 10
_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class Evidence:
    posts: np.ndarray  # (cell, 1): how many are unlabelled
    scores: np.ndarray  # their mean score
    labels: np.ndarray  # (cell, 1): how many other posts are labelled
    labelled_mix: np.ndarray
    signal: np.ndarray  # (axis,): how far the mean score moves with the mix
    offset_variance: np.ndarray  # (axis,)
    topic_variance: float  # of a further offset, which is each cell's own

    @cached_property
    def score_precision(self) -> np.ndarray:
        return self.posts / (1 + self.signal**2 + self.posts * self.topic_variance)

    @cached_property
    def mix_precision(self) -> np.ndarray:
        """Of what a cell's scores and labels together say of its mix."""
        return self.signal * self.coupling + self.labels

    @cached_property
    def coupling(self) -> np.ndarray:
        """The entry of the precision matrix between a cell's mix and the offset."""
        return self.signal * self.score_precision

    def pull(self, mix: np.ndarray | float, offset: np.ndarray | float) -> np.ndarray:
        """The slope of each cell's log-likelihood with respect to its mix."""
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
        return agree(gaps, precision) & together & (self.posts[:, 0] > 0)


@dataclass(frozen=True)
class Overall:
    """A normal posterior of what all cells share."""

    mix: np.ndarray  # (axis,)
    offset: np.ndarray  # (axis,)
    covariance: np.ndarray  # (axis, 2, 2), of those two


@dataclass(frozen=True)
class Posterior:
    evidence: Evidence
    overall: Overall  # averaged over SHIFTS
    cautious: Overall  # under the largest shift. Intervals use it, so as to hold after any change.
    spread_weights: np.ndarray  # (cell, spread)
    variance_by_spread: np.ndarray  # (spread, cell, axis): of a cell's mix, given what is overall

    @classmethod
    def fit(cls, evidence: Evidence, anchor: np.ndarray, anchor_rows: int) -> Self:
        """By variational EM. `anchor` is the mix of the labelled rows."""
        spreads = CELL_SPREADS[:, None, None]
        variances = spreads / (1 + spreads * evidence.mix_precision)
        complexity = np.log(spreads / variances).sum(axis=2).T
        weights = np.tile(CELL_SPREAD_PRIOR / CELL_SPREAD_PRIOR.sum(), (len(evidence.posts), 1))
        for _ in range(_STEPS):
            variance = np.einsum("cs,sca->ca", weights, variances)
            overall, cautious = _fit_overall(evidence, variance, anchor, anchor_rows)
            pull = evidence.pull(overall.mix, overall.offset)
            doubt = _variance_of(evidence.mix_precision, evidence.coupling, cautious)
            fit = np.einsum("sca,ca->cs", variances, pull**2 + doubt)
            popularity = weights[evidence.posts[:, 0] > 0].sum(axis=0) + CELL_SPREAD_PRIOR
            weights = softmax((fit - complexity) / 2 + np.log(popularity))
        return cls(evidence, overall, cautious, weights, variances)

    def means(self, overall: Overall) -> np.ndarray:
        """The mix among each cell's unlabelled posts themselves."""
        cell_mix = overall.mix + self._variance * self.evidence.pull(overall.mix, overall.offset)
        return self._unseen * cell_mix + self._gain * (self.evidence.scores - overall.offset)

    def shared_variance(self, more_offset_variance: np.ndarray) -> np.ndarray:
        """The variance that the cautious means owe to the overall mix and to the calibration."""
        by_mix = self._unseen * (1 - self._variance * self.evidence.mix_precision)
        by_offset = -self._unseen * self._variance * self.evidence.coupling - self._gain
        return _variance_of(by_mix, by_offset, self.cautious) + by_offset**2 * more_offset_variance

    def own_variance(self, to_shares: np.ndarray) -> np.ndarray:
        """(cell, class): the rest of their variance, as shares."""
        evidence, unseen = self.evidence, self._unseen
        own = unseen**2 * self._variance + unseen / np.maximum(evidence.posts, 1)
        total = own @ to_shares**2
        # The spreads also disagree on where the mean is.
        pull = evidence.pull(self.cautious.mix, self.cautious.offset)
        for weight, variance in zip(self.spread_weights.T, self.variance_by_spread, strict=True):
            apart = (unseen * (variance - self._variance) * pull) @ to_shares
            total += weight[:, None] * apart**2
        return total

    @cached_property
    def _variance(self) -> np.ndarray:
        return np.einsum("cs,sca->ca", self.spread_weights, self.variance_by_spread)

    @cached_property
    def _gain(self) -> np.ndarray:
        """How far the posts' own mix follows their mean score, if the cell's mix is known."""
        return self.evidence.coupling / np.maximum(self.evidence.posts, 1)

    @cached_property
    def _unseen(self) -> np.ndarray:
        """The part of the variance of the posts' own mix that their scores do not explain."""
        return 1 - self._gain * self.evidence.signal


def _fit_overall(
    evidence: Evidence, variance: np.ndarray, anchor: np.ndarray, anchor_rows: int
) -> tuple[Overall, Overall]:
    """Averaged over SHIFTS, and under the largest. Each cell's own mix is integrated out."""
    pull = evidence.pull(0, 0)
    links = np.stack([evidence.mix_precision, evidence.coupling])  # (2, cell, axis)
    of_offset = np.stack([evidence.coupling, evidence.score_precision])
    precision = np.stack([links.sum(axis=1), of_offset.sum(axis=1)]).T  # (axis, 2, 2)
    precision = precision - np.einsum("ica,jca->aij", links * variance, links)
    precision[:, 1, 1] += 1 / evidence.offset_variance
    slope = np.stack([pull, evidence.score_precision * evidence.scores]) - links * variance * pull
    slope = slope.sum(axis=1).T  # (axis, 2)

    prior = 1 / (SHIFTS + 1 / anchor_rows)[:, None]  # (shift, 1): the precision of the overall mix
    covariances = np.linalg.inv(precision + prior[..., None, None] * np.diag([1, 0]))
    slopes = slope + (prior * anchor)[..., None] * [1, 0]
    means = np.einsum("saij,saj->sai", covariances, slopes)
    fit = (means * slopes).sum(axis=2) - prior * anchor**2
    log_evidence = (fit + np.log(prior * np.linalg.det(covariances))).sum(axis=1) / 2
    (weights,) = softmax(log_evidence[None] + np.log(SHIFT_PRIOR))
    mean, covariance = np.tensordot(weights, means, 1), np.tensordot(weights, covariances, 1)
    cautious = Overall(means[-1, :, 0], means[-1, :, 1], covariances[-1])
    return Overall(mean[:, 0], mean[:, 1], covariance), cautious


def _variance_of(by_mix: np.ndarray, by_offset: np.ndarray, overall: Overall) -> np.ndarray:
    """Of `by_mix` times the overall mix plus `by_offset` times the offset."""
    (mix, both), (_, offset) = overall.covariance.T
    return by_mix**2 * mix + 2 * by_mix * by_offset * both + by_offset**2 * offset
