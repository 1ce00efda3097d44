import numpy as np
import pyarrow as pa
import pytest

from snasa_core.fitting.distillation import taught
from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.blend import Blend, cascade, fit_mixes
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import calibration_error, fit_weights, softmax
from snasa_core.stats.metrics import log_loss

CLASSES = ["negative", "neutral", "positive"]


def drawn(rows):
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(3, rows, 3))
    truth = (parts[0] + 2 * parts[1] + rng.gumbel(size=(rows, 3))).argmax(axis=1)
    return truth, parts


def test_the_weights_recover_those_that_made_the_labels():
    truth, parts = drawn(20_000)
    weights, bias = fit_weights(truth, [softmax(part) for part in parts])
    np.testing.assert_allclose(weights, [1, 2, 0], atol=0.07)
    np.testing.assert_allclose(bias, 0, atol=0.05)


def through_cascade(mixes, members):
    """The probabilities, and how many rows each member read."""
    counts = [0] * len(members)

    def read(member, rows):
        counts[member] += len(rows)
        return members[member][rows]

    return cascade(mixes, read, len(members[0])), counts


def three_members(scales):
    """Labels that follow from the members' logits, each times its scale."""
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(3, 24_000, 3))
    truth = (np.tensordot(scales, parts, 1) + rng.gumbel(size=(24_000, 3))).argmax(axis=1)
    return truth, [softmax(part) for part in parts]


def test_slow_members_skip_sure_texts_and_labels_and_calibration_hold():
    truth, members = three_members([2, 0.5, 0.25])
    mixes = fit_mixes(truth[:4000], [member[:4000] for member in members])
    truth, members = truth[4000:], [member[4000:] for member in members]
    found, counts = through_cascade(mixes, members)
    whole, _ = through_cascade(mixes[-1:], members)
    assert counts[0] == 20_000 and counts[1] < 17_000 and counts[2] < 0.8 * counts[1]
    assert (found.argmax(axis=1) != whole.argmax(axis=1)).mean() < 0.012
    assert log_loss(truth, found) < log_loss(truth, whole) + 0.015
    error, floor = calibration_error(found.argmax(axis=1) == truth, found.max(axis=1))
    assert error < 3 * floor


@pytest.mark.parametrize(("scales", "held_out"), [([0.1, 0.1, 3], 4000), ([2, 0.5, 0.25], 150)])
def test_the_last_member_reads_nearly_all_if_it_decides_or_few_rows_show_otherwise(
    scales, held_out
):
    truth, members = three_members(scales)
    mixes = fit_mixes(truth[:held_out], [member[:held_out] for member in members])
    assert through_cascade(mixes, members)[1][2] > 0.96 * len(truth)


def test_a_stored_blend_keeps_its_shortcuts():
    truth, members = three_members([2, 0.5, 0.25])
    blend = Blend({}, fit_mixes(truth[:1000], [member[:1000] for member in members]))
    stored = Blend.load(blend.save())
    before, after = (through_cascade(one.mixes, members) for one in (blend, stored))
    np.testing.assert_array_equal(before[0], after[0])
    assert before[1] == after[1]


def test_calibration_error_is_at_its_floor_only_for_honest_confidence():
    rng = np.random.default_rng(1)
    confidence = rng.uniform(0.4, 0.9, 5000)
    right = rng.random(5000) < confidence
    error, floor = calibration_error(right, confidence)
    assert error < 2 * floor < 0.03
    assert calibration_error(right, confidence + 0.1)[0] == pytest.approx(0.1, abs=0.015)
    by_hand = (abs(1 - 1.9) + abs(1 - 0.55)) / 3
    assert calibration_error(np.array([1, 0, 1]), np.array([0.95, 0.95, 0.55]))[0] == pytest.approx(
        by_hand
    )


@pytest.fixture(scope="module")
def sparse_words():
    """Texts of 150 cue words, most of which 60 labelled rows never show."""
    rng = np.random.default_rng(0)
    cues = np.array(["".join(w) for w in rng.choice(list("bcdfghjklmnpqrstvz"), (150, 7))])

    def rows(count, noise=False, language="und", helper=False):
        labels = np.arange(count) % 3
        texts = [" ".join(cues[3 * rng.integers(50, size=2) + label]) for label in labels]
        return examples(
            texts, np.array(CLASSES)[rng.permutation(labels) if noise else labels], language, helper
        )

    return rows


@pytest.mark.slow
@pytest.mark.parametrize("dev_rows", [510, 210], ids=["by blends", "by linear models"])
def test_a_helper_that_helps_is_used_and_one_of_noise_gains_little(sparse_words, dev_rows):
    helpers = [sparse_words(600, False, "good", True), sparse_words(600, True, "bad", True)]
    train = pa.concat_tables([sparse_words(60), *helpers, sparse_words(6, False, "few", True)])
    settings = ModelSettings(lexicons=[], training={"epochs": 8})
    model = fit_model(train, sparse_words(dev_rows), CLASSES, ["und"], settings)
    gains = {row["aid"]: row for row in model.about.stages["aids"]["gains"]}
    assert gains["good"]["used"] and not gains["few"]["used"]
    assert gains["bad"]["log_loss_gain"] < gains["good"]["log_loss_gain"] / 5
    assert gains["good"]["difference_low"] > 0
    test = sparse_words(300)
    assert (model.predict(test["text"]) == np.array(test["label"])).mean() > 0.9


def test_a_student_learns_from_unlabelled_texts_what_only_its_teacher_knew(sparse_words):
    def fit(train):
        return fit_model(train, dev, CLASSES, ["und"], ModelSettings(kind="linear", lexicons=[]))

    few, dev, test, pool = (sparse_words(n) for n in (30, 90, 300, 900))
    pool = pool.set_column(2, "label", pa.nulls(len(pool), pa.string()))
    rows = taught(pa.concat_tables([few, pool]), teacher=fit(sparse_words(900)))
    assert sum(rows["weight"].to_pylist()[30:]) == pytest.approx(4 * 30)
    alone, student = (
        (fit(train).predict(test["text"]) == np.array(test["label"])).mean()
        for train in (few, rows)
    )
    assert alone < 0.8 < 0.95 < student
