"""The true share of each class among a cell's unlabelled posts, from a model's probabilities.

Labelled rows show what probabilities the posts of each class get on average. A cell's mean
probabilities are then noisy evidence of its mix of classes. Solving for the mix outright would
magnify that noise, so the estimate is the posterior mean of the model in `share_posterior`.
This file does the calibration, and turns posts into the observations that the model takes.

A cell is a group of posts, a mix is the classes' shares, and a post's scores are its calibrated
probabilities.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import helmert

from snasa_core.evaluation.share_posterior import Observations, Posterior
from snasa_core.stats.calibration import centred, smoothed_shares, softmax

# Held-out rows tell less of the posts' scores than their number suggests. A fold's model errs
# otherwise than the final one, which costs as much as having this many times fewer rows.
FOLD_DISCOUNT = 3.0
# And however many there are, they are not quite like the posts. This is the variance of the gap in
# mean scores, as a multiple of that of one post's score.
MISMATCH = 0.001
# The gap between cells is assumed to have at least this variance.
LEAST_TOPIC_VARIANCE = 0.001
# On real topics, that variance was this many times the part that `_topic_variance` can see.
TOPIC_FACTOR = 2.5
_Z = 1.96
_PASSES = 3
_BIAS_STEPS = 20
_RAREST = 0.005  # No class has a smaller share of the mix that the model is linearized around.
_PSEUDO_ROWS = 2  # Each class gets these, so that one with no labelled row still has a profile.
_PSEUDO_POSTS = 50  # These vote for leaving the held-out logits as sharp as they are.
_SHARPENING_LIMITS = (0.8, 1.5)


@dataclass(frozen=True)
class Sample:
    """Labelled rows that were drawn at random, scored by a model that did not learn from them."""

    probabilities: np.ndarray  # (row, class)
    labels: np.ndarray  # (row,): positions of classes

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=self.probabilities.shape[1])


@dataclass(frozen=True)
class Cells:
    """Posts in groups, such as those of one week and brand."""

    probabilities: np.ndarray  # (post, class), of the unlabelled posts
    cell: np.ndarray  # (post,)
    given: np.ndarray  # (cell, class): counts of other posts, which came with a label
    audited: np.ndarray  # (cell, class): counts of other posts, which an audit labelled

    @property
    def sizes(self) -> np.ndarray:
        """(cell, 1): the unlabelled posts."""
        return np.bincount(self.cell, minlength=len(self.given))[:, None]

    def means(self, values: np.ndarray) -> np.ndarray:
        """Average `values`, which has a row for each unlabelled post, within each cell."""
        sums = [np.bincount(self.cell, column, len(self.given)) for column in values.T]
        return np.stack(sums, axis=1) / np.maximum(self.sizes, 1)


@dataclass(frozen=True)
class Shares:
    """The classes' shares of each cell's unlabelled posts, with 95% intervals, as (cell, class)."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


def estimate_shares(cells: Cells, held_out: Sample, audit: Sample) -> Shares:
    """Estimate each cell's shares, calibrating on held-out rows and on audited posts.

    The probabilities may hold at any mix of classes, since they are calibrated here.
    """
    labelled_mix = smoothed_shares(held_out.counts)
    bias = _balancing_bias(held_out)
    post_logits = _logits(cells.probabilities, bias)
    held_out_logits = _logits(held_out.probabilities, bias)
    audit_logits = _logits(audit.probabilities, bias)

    # Probabilities say most when they hold at the posts' own mix, which each pass knows better.
    mix = labelled_mix
    for _ in range(_PASSES):
        reweighting = (mix / labelled_mix)[held_out.labels]
        sharpening = _sharpening(held_out_logits, reweighting, post_logits)
        profiles = _pooled_profiles(
            held_out=Sample(softmax(held_out_logits * sharpening + np.log(mix)), held_out.labels),
            audit=Sample(softmax(audit_logits + np.log(mix)), audit.labels),
        )
        axes = _Axes.around(mix, profiles)
        observed = axes.observations(cells, softmax(post_logits + np.log(mix)))
        posterior = Posterior.fit(observed, axes.coordinates(labelled_mix), len(held_out.labels))
        mix = axes.shares(posterior.overall.mix, least=_RAREST)
    return _with_intervals(posterior, axes)


def _pooled_profiles(held_out: Sample, audit: Sample) -> "_Profiles":
    """Fit the profiles to both samples. An audited post counts for more than a held-out row."""
    pooled = Sample(
        np.concatenate([held_out.probabilities, audit.probabilities]),
        np.concatenate([held_out.labels, audit.labels]),
    )
    weights = np.ones(len(pooled.labels))
    weights[: len(held_out.labels)] = _held_out_weight(held_out, audit)
    return _Profiles.fit(pooled, weights)


def _with_intervals(posterior: Posterior, axes: "_Axes") -> Shares:
    share = axes.shares(posterior.means(posterior.overall))
    middle = axes.shares(posterior.means(posterior.cautious))
    # The profiles' errors weigh otherwise in a cell that is far from the overall mix.
    farther = np.maximum(middle**2 - axes.mix**2, (middle - axes.mix) ** 2)
    shared = posterior.shared_variance(farther @ axes.profile_errors) @ axes.to_shares**2
    # A class that is much commoner in a cell than overall also varies more there.
    commoner = middle * (1 - middle) / (axes.mix * (1 - axes.mix))
    own = posterior.own_variance(axes.to_shares) * np.maximum(commoner, 1)
    reach = _Z * np.sqrt(shared + own)
    # The true share is a whole number of posts, so each end is rounded to one.
    posts = np.maximum(posterior.observed.posts, 1)
    low = np.round((middle - reach) * posts) / posts
    high = np.round((middle + reach) * posts) / posts
    return Shares(share, np.clip(low, 0, share), np.clip(high, share, 1))


def _logits(probabilities: np.ndarray, bias: np.ndarray) -> np.ndarray:
    # Stored probabilities have six decimals, so a smaller one says nothing more.
    return centred(np.log(np.maximum(probabilities, 1e-6)) + bias)


def _balancing_bias(rows: Sample) -> np.ndarray:
    """What to add to the logits for them to hold where all classes are equally common."""
    mix = smoothed_shares(rows.counts)
    bias = np.zeros(len(mix))
    for _ in range(_BIAS_STEPS):
        expected = softmax(_logits(rows.probabilities, bias)).sum(axis=0)
        bias += np.log(mix / smoothed_shares(expected))
    return bias - np.log(mix)


def _sharpening(held_out: np.ndarray, weights: np.ndarray, posts: np.ndarray) -> float:
    """The factor that makes held-out logits as large as the posts', at the same mix of classes.

    A fold's model learned from fewer rows than the one that scored the posts, and is less sure.
    """
    held_out_size = np.average((held_out**2).sum(axis=1), weights=weights) + 1e-9
    posts_size = ((posts**2).sum() + _PSEUDO_POSTS * held_out_size) / (len(posts) + _PSEUDO_POSTS)
    return float(np.clip(np.sqrt(posts_size / held_out_size), *_SHARPENING_LIMITS))


def _held_out_weight(held_out: Sample, audit: Sample) -> float:
    """A held-out row's weight beside an audited post's. It falls as far as the two disagree."""
    mismatch = MISMATCH
    both = np.flatnonzero((held_out.counts > 0) & (audit.counts > 0))
    if len(both):
        old = _Profiles.fit(held_out, np.ones(len(held_out.labels)))
        new = np.stack([audit.probabilities[audit.labels == k].mean(axis=0) for k in both])
        noise = np.trace(old.covariances[both], axis1=1, axis2=2)
        gaps = ((new - old.means[both]) ** 2).sum(axis=1) / noise
        chance = 1 / held_out.counts[both] + 1 / audit.counts[both]
        per_mismatch = 1 / (chance * smoothed_shares(held_out.counts)[both])
        mismatch = max(mismatch, (gaps / chance - 1).sum() / per_mismatch.sum())
    return 1 / (FOLD_DISCOUNT + mismatch * len(held_out.labels))


def _topic_variance(cells: Cells, scores: np.ndarray) -> float:
    """How much the cells' mean scores differ for reasons other than their mixes of classes.

    The model errs in its own way on each brand or topic, and that must not be taken for a change of
    mix. No labels are needed to see it: if probabilities are calibrated, whatever is uncorrelated
    with them is uncorrelated with the class too, and so differs between cells only by topic.
    """
    sizes = cells.sizes[:, 0]
    degrees_of_freedom = np.count_nonzero(sizes) - 1
    if degrees_of_freedom < 1:
        return LEAST_TOPIC_VARIANCE
    rest = scores**2 - scores @ np.linalg.lstsq(scores, scores**2)[0]
    rest /= rest.std(axis=0) + 1e-9
    between = sizes @ (cells.means(rest) ** 2).mean(axis=1)
    by_chance = degrees_of_freedom + np.sqrt(2 * degrees_of_freedom)
    seen = (between - by_chance) / (sizes.sum() - sizes @ sizes / sizes.sum())
    return max(LEAST_TOPIC_VARIANCE, TOPIC_FACTOR * seen)


@dataclass(frozen=True)
class _Profiles:
    """The probabilities that the posts of each true class get."""

    means: np.ndarray  # (true class, class)
    covariances: np.ndarray  # (true class, class, class)
    rows: np.ndarray  # (true class,): the total weight of the rows that they were measured on

    @classmethod
    def fit(cls, sample: Sample, weights: np.ndarray) -> Self:
        scores = sample.probabilities
        identity = np.eye(scores.shape[1])
        members = identity[sample.labels] * weights[:, None]  # (row, true class)
        members += _PSEUDO_ROWS * scores / scores.sum(axis=0)
        rows = members.sum(axis=0)
        covariances = np.stack([np.cov(scores.T, aweights=own, ddof=0) for own in members.T])
        return cls(members.T @ scores / rows[:, None], covariances + 1e-6 * identity, rows)


@dataclass(frozen=True)
class _Axes:
    """Coordinates for mixes and for scores, in which each axis can be solved alone.

    They are the canonical correlation axes of a post's class and its probabilities. There is one
    fewer than there are classes. Along each, the class of a post has variance 1, and its score is
    `signal` times its class plus noise of variance 1. The origin is `mix`.
    """

    mix: np.ndarray
    mean_score: np.ndarray  # (class,): the mean probabilities of posts at that mix
    to_shares: np.ndarray  # (axis, class)
    from_shares: np.ndarray  # (class, axis)
    from_scores: np.ndarray  # (class, axis)
    signal: np.ndarray  # (axis,)
    profile_errors: np.ndarray  # (true class, axis): the variance of the class's mean score

    @classmethod
    def around(cls, mix: np.ndarray, profiles: _Profiles) -> Self:
        plane = helmert(len(mix))  # Its rows span the changes that keep a sum at 1.
        of_classes = np.diag(mix) - np.outer(mix, mix)
        of_noise = np.tensordot(mix, profiles.covariances, 1)
        class_root = np.linalg.cholesky(plane @ of_classes @ plane.T)
        noise_root = np.linalg.cholesky(plane @ of_noise @ plane.T)
        whitening = np.linalg.solve(noise_root, plane).T
        left, signal, right = np.linalg.svd(class_root.T @ plane @ profiles.means @ whitening)
        from_scores = whitening @ right.T
        noise = np.einsum("ia,kij,ja->ka", from_scores, profiles.covariances, from_scores)
        # A fold's model differs from the final one about as much in every direction, which weighs
        # most on the axes along which the probabilities hardly vary.
        per_direction = np.trace(profiles.covariances, axis1=1, axis2=2) / len(plane)
        of_folds = np.outer(per_direction, (from_scores**2).sum(axis=0))
        errors = (noise + (FOLD_DISCOUNT - 1) * of_folds) / FOLD_DISCOUNT
        return cls(
            mix=mix,
            mean_score=mix @ profiles.means,
            to_shares=left.T @ class_root.T @ plane,
            from_shares=np.linalg.solve(class_root, plane).T @ left,
            from_scores=from_scores,
            signal=signal,
            profile_errors=errors / profiles.rows[:, None],
        )

    def coordinates(self, shares: np.ndarray) -> np.ndarray:
        return (shares - self.mix) @ self.from_shares

    def shares(self, coordinates: np.ndarray, least: float = 0) -> np.ndarray:
        shares = np.maximum(self.mix + coordinates @ self.to_shares, least)
        return shares / shares.sum(axis=-1, keepdims=True)

    def observations(self, cells: Cells, scores: np.ndarray) -> Observations:
        mean_scores = (cells.means(scores) - self.mean_score) @ self.from_scores
        topic_variance = _topic_variance(cells, scores)

        def with_labels(counts: np.ndarray) -> Observations:
            labels = counts.sum(axis=1, keepdims=True)
            return Observations(
                posts=cells.sizes,
                scores=mean_scores,
                labels=labels,
                labelled_mix=self.coordinates(counts / np.maximum(labels, 1)),
                signal=self.signal,
                offset_variance=self.mix**2 @ self.profile_errors,
                topic_variance=topic_variance,
            )

        # A file's labels may have been chosen, as in a file of complaints. An audit's never are.
        look_random = with_labels(cells.given).labels_look_random()
        return with_labels(cells.audited + np.where(look_random[:, None], cells.given, 0))
