"""Probabilities hold at the real mix of classes, while rare classes are still found."""

import numpy as np
import pyarrow as pa
import pytest

import snasa_core
from snasa_core import SentimentClassifier
from snasa_core.fitting.distillation import taught
from snasa_core.fitting.examples import examples
from snasa_core.fitting.picking import most_useful
from snasa_core.fitting.recipe import fit_model
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import fit_calibration, softmax

CLASSES = ["negative", "neutral", "positive"]
MIX = [0.03, 0.57, 0.4]
CUES = ["bekaar", "kal", "mast"]


def posts(count, seed):
    """Each of a post's five cues is its class's own 57% of the time."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(range(3), np.round(np.multiply(MIX, count)).astype(int)))
    cues = np.where(rng.random((count, 5)) < 0.35, truth[:, None], rng.integers(3, size=(count, 5)))
    kinds = rng.choice(list("bcdfg"), (count, 5))
    texts = [
        " ".join(CUES[cue] + kind for cue, kind in zip(*row, strict=True))
        for row in zip(cues, kinds, strict=True)
    ]
    return texts, np.array(CLASSES)[truth]


def fit(count, seed):
    rows = examples(*posts(count, seed), "und")
    return fit_model(rows, rows[:0], CLASSES, ["und"], ModelSettings(kind="linear", lexicons=[]))


@pytest.fixture(scope="module")
def model():
    return fit(1000, seed=0)


@pytest.fixture(scope="module")
def new():
    return posts(4000, seed=99)


@pytest.mark.slow
@pytest.mark.parametrize(("labels", "draws"), [(100, 20), (300, 8), (1000, 3)])
def test_confidence_holds_for_each_class_with_3_percent_negatives(labels, draws, new):
    texts, truth = new
    tables = [fit(labels, seed).predict_table(texts) for seed in range(draws)]
    found = pa.concat_tables(tables).to_pandas().assign(truth=np.tile(truth, draws))
    for name, share in zip(CLASSES, MIX, strict=True):
        called = found[found.label == name]
        assert called.confidence.mean() == pytest.approx((called.truth == name).mean(), abs=0.1)
        assert found[f"p_{name}"].mean() == pytest.approx(share, abs=0.03)


def test_a_rare_class_is_found_though_it_is_seldom_the_likeliest(model, new):
    texts, truth = new
    labels, likeliest = model.predict(texts), model.predict_proba(texts).argmax(axis=1)
    assert (labels[truth == "negative"] == "negative").mean() > 0.5
    assert (likeliest[truth == "negative"] == 0).mean() < 0.3
    uncalibrated = np.concatenate(model.in_batches(texts, model.classifier.predict_proba))
    assert labels.tolist() == model.classes_[uncalibrated.argmax(axis=1)].tolist()


def test_every_way_to_score_gives_the_same_label_and_its_probability(model, new, save):
    texts = new[0][:60]
    labels, probabilities = model.predict(texts), model.predict_proba(texts)
    positions = [CLASSES.index(label) for label in labels]
    assert (probabilities.argmax(axis=1) != positions).any()
    confidence = probabilities[np.arange(len(texts)), positions]

    table = snasa_core.load(save(model)).predict_table(texts)
    assert table["label"].to_pylist() == labels.tolist()
    np.testing.assert_allclose(table["confidence"], confidence, atol=1e-6)
    explained = model.explain(texts)
    assert [one.label for one in explained] == labels.tolist()
    np.testing.assert_allclose([one.confidence for one in explained], confidence, atol=1e-6)
    unlabelled = examples(texts, [None] * len(texts), "und")
    assert taught(unlabelled, model)["label"].to_pylist() == labels.tolist()


def test_the_estimator_labels_as_its_model_does(new):
    estimator, texts = SentimentClassifier(kind="linear").fit(*posts(600, seed=0)), new[0]
    labels = estimator.predict(texts)
    assert labels.tolist() == estimator.model_.predict(texts).tolist()
    assert (labels != estimator.classes_[estimator.predict_proba(texts).argmax(axis=1)]).any()


def test_the_text_most_worth_a_label_is_the_closest_call_between_two_labels(model, new):
    texts = pa.array(new[0])
    picked = texts.take(most_useful(model, texts, 1))
    (logits,) = np.sort(np.log(model.classifier.predict_proba(model.cleaner(picked))))
    assert logits[-1] - logits[-2] < 0.01


def test_calibration_recovers_the_true_probabilities_at_any_scale_of_logits():
    rng = np.random.default_rng(0)
    evidence = rng.normal(size=(20_000, 3))
    true = softmax(evidence + np.log(MIX))
    truth = (np.log(true) + rng.gumbel(size=true.shape)).argmax(axis=1)
    for scale in (0.01, 1, 8):
        stated = softmax(scale * evidence)
        assert np.abs(fit_calibration(truth, stated)(stated) - true).mean() < 0.01


def test_a_class_with_no_held_out_row_stays_possible():
    stated = np.full((100, 3), 1 / 3)
    found = fit_calibration(np.arange(100) % 2, stated)(stated)
    assert 0.001 < found[0, 2] < 0.02
