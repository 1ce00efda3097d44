"""The true share of each class among a cell's unlabelled posts, from a model's probabilities.

Labelled rows show what probabilities the posts of each class get on average. A cell's mean
probabilities are then noisy evidence of its mix of classes. Solving for the mix outright would
magnify that noise, so the estimate is the posterior mean of the model in `share_posterior`.
This file does the calibration, and turns posts into the evidence that the model takes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import helmert

from snasa_core.evaluation.share_posterior import Evidence, Posterior
from snasa_core.stats.calibration import softmax

# Held-out rows tell less of the posts' scores than their number suggests. A fold's model errs
# otherwise than the final one, which costs as much as having this many times fewer rows.
FOLD_DISCOUNT = 3.0
# And however many there are, they are not quite like the posts. This is the variance of the gap in
# mean scores, as a multiple of that of one post's score.
MISMATCH = 0.001
# The same for the gap between cells: the least that is assumed, and how many times larger it was
# on real topics than the part of it that `_topic_variance` can see.
LEAST_TOPIC_VARIANCE = 0.001
TOPIC_FACTOR = 2.5
_Z = 1.96
_PASSES = 3
_BIAS_STEPS = 20
_RAREST = 0.005  # of the mix that the model is linearized around
_PSEUDO_ROWS = 2  # of each class, so that one with no labelled row still has a profile
_PSEUDO_POSTS = 50  # that vote for leaving the held-out logits as sharp as they are
_SHARPENING = (0.8, 1.5)


@dataclass(frozen=True)
class Sample:
    """Labelled rows that were drawn at random, scored by a model that did not learn from them."""

    probabilities: np.ndarray  # (row, class)
    labels: np.ndarray  # positions of classes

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
        """From a row per unlabelled post, a row per cell."""
        sums = [np.bincount(self.cell, column, len(self.given)) for column in values.T]
        return np.stack(sums, axis=1) / np.maximum(self.sizes, 1)


@dataclass(frozen=True)
class Shares:
    """Among each cell's unlabelled posts, with a 95% interval. Each is (cell, class)."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


def estimate_shares(cells: Cells, held_out: Sample, audit: Sample) -> Shares:
    """The probabilities may hold at any mix of classes, since they are calibrated here."""
    labelled_mix = _smoothed(held_out.counts)
    bias = _balancing_bias(held_out)
    posts, held, audited = (_logits(one.probabilities, bias) for one in (cells, held_out, audit))
    labels = np.concatenate([held_out.labels, audit.labels])

    # Probabilities say most when they hold at the posts' own mix, which each pass knows better.
    mix = labelled_mix
    for _ in range(_PASSES):
        sharpening = _sharpening(held, (mix / labelled_mix)[held_out.labels], posts)
        old = Sample(softmax(held * sharpening + np.log(mix)), held_out.labels)
        new = Sample(softmax(audited + np.log(mix)), audit.labels)
        weights = np.repeat([_trust(old, new), 1], [len(held), len(audited)])
        rows = Sample(np.concatenate([old.probabilities, new.probabilities]), labels)
        axes = _Axes.around(mix, _Profiles.fit(rows, weights))
        evidence = axes.evidence(cells, softmax(posts + np.log(mix)))
        posterior = Posterior.fit(evidence, axes.place(labelled_mix), len(held))
        mix = axes.shares(posterior.overall.mix, least=_RAREST)
    return _with_intervals(posterior, axes)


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
    posts = np.maximum(posterior.evidence.posts, 1)
    low = np.round((middle - reach) * posts) / posts
    high = np.round((middle + reach) * posts) / posts
    return Shares(share, np.clip(low, 0, share), np.clip(high, share, 1))


def _smoothed(counts: np.ndarray) -> np.ndarray:
    return (counts + 0.5) / (counts + 0.5).sum()


def _logits(probabilities: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Centred on zero. Stored probabilities have six decimals, so less than that is no news."""
    logits = np.log(np.maximum(probabilities, 1e-6)) + bias
    return logits - logits.mean(axis=1, keepdims=True)


def _balancing_bias(rows: Sample) -> np.ndarray:
    """What to add to the logits for them to hold where all classes are equally common."""
    mix = _smoothed(rows.counts)
    bias = np.zeros(len(mix))
    for _ in range(_BIAS_STEPS):
        expected = softmax(_logits(rows.probabilities, bias)).sum(axis=0)
        bias += np.log(mix / _smoothed(expected))
    return bias - np.log(mix)


def _sharpening(held_out: np.ndarray, weights: np.ndarray, posts: np.ndarray) -> float:
    """The factor that makes held-out logits as large as the posts', at the same mix of classes.

    A fold's model learned from fewer rows than the one that scored the posts, and is less sure.
    """
    then = np.average((held_out**2).sum(axis=1), weights=weights) + 1e-9
    now = ((posts**2).sum() + _PSEUDO_POSTS * then) / (len(posts) + _PSEUDO_POSTS)
    return float(np.clip(np.sqrt(now / then), *_SHARPENING))


def _trust(held_out: Sample, audit: Sample) -> float:
    """A held-out row's weight beside an audited post's. It falls as far as the two disagree."""
    mismatch = MISMATCH
    both = np.flatnonzero((held_out.counts > 0) & (audit.counts > 0))
    if len(both):
        old = _Profiles.fit(held_out, np.ones(len(held_out.labels)))
        new = np.stack([audit.probabilities[audit.labels == k].mean(axis=0) for k in both])
        noise = np.trace(old.covariances[both], axis1=1, axis2=2)
        gaps = ((new - old.means[both]) ** 2).sum(axis=1) / noise
        chance = 1 / held_out.counts[both] + 1 / audit.counts[both]
        per_mismatch = 1 / (chance * _smoothed(held_out.counts)[both])
        mismatch = max(mismatch, (gaps / chance - 1).sum() / per_mismatch.sum())
    return 1 / (FOLD_DISCOUNT + mismatch * len(held_out.labels))


def _topic_variance(cells: Cells, scores: np.ndarray) -> float:
    """How much the cells' mean scores differ for reasons other than their mixes of classes.

    The model errs in its own way on each brand or topic, and that must not be taken for a change of
    mix. No labels are needed to see it: if probabilities are calibrated, whatever is uncorrelated
    with them is uncorrelated with the class too, and so differs between cells only by topic.
    """
    sizes = cells.sizes[:, 0]
    freedom = np.count_nonzero(sizes) - 1
    if freedom < 1:
        return LEAST_TOPIC_VARIANCE
    rest = scores**2 - scores @ np.linalg.lstsq(scores, scores**2)[0]
    rest /= rest.std(axis=0) + 1e-9
    between = sizes @ (cells.means(rest) ** 2).mean(axis=1)
    by_chance = freedom + np.sqrt(2 * freedom)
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
    mean_score: np.ndarray  # of posts at that mix
    to_shares: np.ndarray  # (axis, class)
    from_shares: np.ndarray  # (class, axis)
    from_scores: np.ndarray  # (class, axis)
    signal: np.ndarray  # (axis,)
    profile_errors: np.ndarray  # (true class, axis): the variance of the class's mean score

    @classmethod
    def around(cls, mix: np.ndarray, profiles: _Profiles) -> Self:
        plane = helmert(len(mix))  # a basis of the changes that keep a sum at 1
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

    def place(self, shares: np.ndarray) -> np.ndarray:
        return (shares - self.mix) @ self.from_shares

    def shares(self, place: np.ndarray, least: float = 0) -> np.ndarray:
        shares = np.maximum(self.mix + place @ self.to_shares, least)
        return shares / shares.sum(axis=-1, keepdims=True)

    def evidence(self, cells: Cells, scores: np.ndarray) -> Evidence:
        mean_scores = (cells.means(scores) - self.mean_score) @ self.from_scores
        topic_variance = _topic_variance(cells, scores)

        def with_labels(counts: np.ndarray) -> Evidence:
            labels = counts.sum(axis=1, keepdims=True)
            return Evidence(
                posts=cells.sizes,
                scores=mean_scores,
                labels=labels,
                labelled_mix=self.place(counts / np.maximum(labels, 1)),
                signal=self.signal,
                offset_variance=self.mix**2 @ self.profile_errors,
                topic_variance=topic_variance,
            )

        # A file's labels may have been chosen, as in a file of complaints. An audit's never are.
        random = with_labels(cells.given).labels_look_random()
        return with_labels(cells.audited + np.where(random[:, None], cells.given, 0))
