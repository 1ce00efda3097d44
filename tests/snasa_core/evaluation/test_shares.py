"""On a simulated model, whose logits are the post's class plus normal noise."""

import numpy as np
import pytest

from snasa_core.evaluation.shares import Cells, Sample, estimate_shares
from snasa_core.stats.calibration import softmax

USUAL, MOVED = np.array([0.2, 0.45, 0.35]), np.array([0.6, 0.2, 0.2])


def sample(rng, mix, size, skill=1.2, lean=0.0):
    """Its probabilities hold where the classes are equally common, unless it leans to the first."""
    labels = rng.choice(len(mix), size, p=mix)
    logits = skill * np.eye(len(mix))[labels] + rng.normal(size=(size, len(mix)))
    logits[:, 0] += lean
    return Sample(softmax(max(skill, 0.1) * logits), labels)


def estimated(posts, held_out, audit=None, given=None):
    """Of a sample for each cell. Any audit or given labels are of the first cell."""
    none = np.zeros((len(posts), len(held_out.counts)), int)
    audit = audit or Sample(held_out.probabilities[:0], held_out.labels[:0])
    cells = Cells(
        probabilities=np.concatenate([one.probabilities for one in posts]),
        cell=np.repeat(np.arange(len(posts)), [len(one.labels) for one in posts]),
        given=none if given is None else np.vstack([given, none[1:]]),
        audited=np.vstack([audit.counts, none[1:]]),
    )
    return estimate_shares(cells, held_out, audit)


def true(posts):
    return np.array([one.counts / len(one.labels) for one in posts])


def raw(posts):
    return true([Sample(one.probabilities, one.probabilities.argmax(axis=1)) for one in posts])


def covered(found, truth):
    return (found.low <= truth) & (truth <= found.high)


@pytest.mark.slow
@pytest.mark.parametrize("mix", [USUAL, MOVED], ids=["usual", "moved"])
@pytest.mark.parametrize(("labels", "size"), [(200, 4), (200, 150), (1000, 150), (1000, 3000)])
def test_shares_beat_the_raw_count_and_intervals_cover(mix, labels, size):
    rng, results = np.random.default_rng(0), []
    for _ in range(12):
        posts = [sample(rng, own, size) for own in rng.dirichlet(30 * mix, 12)]
        found, truth = estimated(posts, sample(rng, USUAL, labels)), true(posts)
        errors = [np.std(shares - truth) for shares in (found.share, raw(posts))]
        results.append([*errors, covered(found, truth).mean(), (found.high - found.low).mean()])
    error, raw_error, coverage, width = np.mean(results, axis=0)
    assert error < (0.8 if labels == 1000 else 1) * raw_error
    assert coverage >= 0.9
    assert width < (0.3 if labels == 1000 else 0.75)


@pytest.mark.parametrize("mix", [[0.03, 0.97], [0.02, 0.49, 0.49], [0.01] + [0.11] * 9])
def test_a_rare_class_stays_rare_and_its_one_bad_day_shows(mix):
    rng, mix = np.random.default_rng(0), np.array(mix)
    bad_day = np.r_[0.4, 0.6 * mix[1:] / mix[1:].sum()]
    posts = [sample(rng, own, 500, skill=2) for own in [bad_day] + [mix] * 20]
    found, truth = estimated(posts, sample(rng, mix, 1000, skill=2)), true(posts)
    assert abs(found.share - truth)[1:, 0].mean() < 0.02
    assert found.share[0, 0] > 0.25
    assert found.low[0, 0] > found.high[1:, 0].max()
    assert covered(found, truth)[:, 0].mean() >= 0.9


def test_it_does_not_matter_at_which_mix_the_probabilities_hold():
    def shares(lean):
        rng = np.random.default_rng(0)
        posts = [sample(rng, MOVED, 200, lean=lean) for _ in range(5)]
        return estimated(posts, sample(rng, USUAL, 300, lean=lean)).share

    np.testing.assert_allclose(shares(0), shares(-1.5), atol=0.005)


def test_a_lean_that_differs_by_topic_is_not_magnified():
    rng = np.random.default_rng(0)
    posts = [sample(rng, USUAL, 500, lean=lean) for lean in rng.normal(0, 0.7, 20)]
    found, truth = estimated(posts, sample(rng, USUAL, 1000)), true(posts)
    assert abs(found.share - truth).mean() < 1.2 * abs(raw(posts) - truth).mean()
    assert covered(found, truth).mean() >= 0.9


def test_an_audit_corrects_every_cell_when_the_model_errs_otherwise_on_new_posts():
    rng = np.random.default_rng(0)
    held_out = sample(rng, USUAL, 1000)
    *posts, audit = [sample(rng, USUAL, size, lean=1) for size in (2000, 2000, 300)]
    before, after = estimated(posts, held_out), estimated(posts, held_out, audit)
    assert abs(before.share - true(posts))[:, 0].min() > 0.2
    assert abs(after.share - true(posts)).max() < 0.06
    assert covered(after, true(posts)).all()


def test_a_cells_labels_narrow_its_interval_unless_they_were_plainly_chosen():
    rng = np.random.default_rng(0)
    posts, held_out = [sample(rng, MOVED, 2000)], sample(rng, USUAL, 200)
    alone = estimated(posts, held_out)
    random = estimated(posts, held_out, given=sample(rng, MOVED, 300).counts)
    assert (random.high - random.low).mean() < 0.6 * (alone.high - alone.low).mean()
    assert covered(random, true(posts)).all()
    np.testing.assert_allclose(estimated(posts, held_out, given=[0, 0, 300]).share, alone.share)


def test_a_useless_model_gives_the_labels_mix_and_a_wide_interval():
    rng = np.random.default_rng(0)
    posts = [sample(rng, MOVED, 500, skill=0)]
    found = estimated(posts, sample(rng, USUAL, 300, skill=0))
    np.testing.assert_allclose(found.share[0], USUAL, atol=0.1)
    assert covered(found, true(posts)).all()


@pytest.mark.parametrize("skill", [0, 1, 30])
@pytest.mark.parametrize("size", [0, 1, 200])
@pytest.mark.parametrize("labelled_mix", [USUAL, [0, 0.5, 0.5], [1, 0, 0]])
def test_there_is_always_a_share_within_its_interval(skill, size, labelled_mix):
    rng = np.random.default_rng(0)
    posts = [sample(rng, own, size, skill) for own in (MOVED, [0, 0, 1])]
    found = estimated(posts, sample(rng, labelled_mix, 10, skill))
    np.testing.assert_allclose(found.share.sum(axis=1), 1)
    assert (np.diff([0 * found.low, found.low, found.share, found.high], axis=0) >= 0).all()
    assert (found.high <= 1).all()


def test_a_perfect_model_is_believed():
    rng = np.random.default_rng(0)
    posts = [sample(rng, own, 100, skill=8) for own in (MOVED, USUAL, [0, 0, 1], [1, 0, 0])]
    found = estimated(posts, sample(rng, USUAL, 100, skill=8))
    np.testing.assert_allclose(found.share, true(posts), atol=0.01)
