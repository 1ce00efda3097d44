"""Thresholds, the learning curve, and the words that the report makes of them."""

import numpy as np
import pytest

from snasa_core.evaluation.learning_curve import learning_curve
from snasa_core.evaluation.thresholds import Answers, lowest_threshold, thresholds
from snasa_core.fitting.examples import examples
from snasa_core.models.inputs import TrainingData
from snasa_core.reports import next_steps
from snasa_core.reports.pages import language_name
from snasa_core.reports.verdict import verdict_of
from snasa_core.stats import metrics
from snasa_core.text.lexicon import Lexicon


def calibrated(rng, n, first_key=0):
    confidence = rng.uniform(0.4, 1, n)
    return Answers(first_key + np.arange(n), rng.random(n) < confidence, confidence)


def test_a_threshold_is_chosen_on_held_out_rows_and_holds_on_others():
    rng = np.random.default_rng(0)
    held_out = calibrated(rng, 5000)
    test = calibrated(rng, 5000, first_key=5000)
    eighty, ninety = thresholds(held_out, test)
    # Above t, such a model is right (1 + t) / 2 of the time.
    assert (eighty["threshold"], ninety["threshold"]) == pytest.approx((0.6, 0.8), abs=0.04)
    assert eighty["coverage"] == (test.confidence >= eighty["threshold"]).mean()
    assert eighty["accuracy_high"] > 0.8 and ninety["accuracy_high"] > 0.9

    all_wrong = Answers(test.keys, np.zeros(5000, bool), test.confidence)
    again, _ = thresholds(held_out, all_wrong)
    assert (again["threshold"], again["accuracy"]) == (eighty["threshold"], 0)


def test_rows_that_chose_a_threshold_do_not_flatter_it():
    """Confidence says nothing here, so every threshold is truly right 70% of the time."""
    rng = np.random.default_rng(0)
    reported = []
    flattered = []
    for _ in range(200):
        rows = Answers(np.arange(60), rng.random(60) < 0.7, rng.random(60))
        eighty, _ = thresholds(rows, rows)
        if eighty["threshold"] is not None and eighty["n"]:
            reported.append(eighty["accuracy"])
            flattered.append(rows.right[rows.confidence >= eighty["threshold"]].mean())
    assert np.mean(reported) < 0.82 < 0.88 < np.mean(flattered)


def test_a_handful_of_right_answers_earns_no_threshold():
    assert lowest_threshold(Answers(np.arange(9), np.ones(9, bool), np.ones(9)), 0.8) is None
    assert lowest_threshold(Answers(np.arange(10), np.ones(10, bool), np.ones(10)), 0.8) == 0


def curve_of(distinct_words, labels=400):
    """Each text has one made-up word, which gives away its class to a model that has seen it."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("bcdfghjklmnpqrstvwxz"), 8)) for _ in range(distinct_words)]
    drawn = rng.integers(distinct_words, size=labels)
    classes = ["negative", "positive"]
    texts = [f"{words[word]} {''.join(rng.choice(list('aeiouy'), 9))}" for word in drawn]
    rows = examples(texts, [classes[word % 2] for word in drawn], "en")
    return learning_curve(TrainingData.of(classes, rows, rows[:0], 0, Lexicon.of()), None)


def test_the_curve_rises_only_while_there_is_more_to_learn():
    curve = curve_of(distinct_words=150)
    assert [point["labels"] for point in curve] == pytest.approx([67, 133, 267], abs=2)
    assert next_steps.outlook(curve) == "rising"
    assert next_steps.outlook(curve_of(distinct_words=4)) == "slow"
    assert curve_of(distinct_words=4, labels=30) == []


def result_of(matrix, **more):
    matrix = np.array(matrix)
    guessing, beats = metrics.against_guessing(matrix)
    return metrics.scores_with_intervals(matrix) | {
        "n": int(matrix.sum()),
        "method": "test rows",
        "guessing_macro_f1": guessing,
        "beats_guessing": beats,
        "baselines": {"majority": {"accuracy": matrix.sum(axis=1).max() / matrix.sum()}},
        **more,
    }


def even(right, wrong):
    return np.where(np.eye(3), right, wrong)


@pytest.mark.parametrize(
    ("matrix", "grade", "words"),
    [
        (even(294, 3), "posts", "right on 98.0% (96.9 to 98.8) of 900 test rows"),
        (even(240, 30), "sorting", "commonest class would be right on 33.3%"),
        (even(180, 60), "trends", "not for single posts"),
        (even(120, 90), "weak", "only a little better than guessing"),
        (even(100, 100), "guessing", "not measurably better than guessing"),
        (even(4, 0), "sorting", "12 rows are too few to show that"),
        ([[950, 0], [45, 5]], "weak", "but would never find another class"),
    ],
)
def test_the_verdict_follows_what_the_rows_show(matrix, grade, words):
    verdict = verdict_of(result_of(matrix))
    assert verdict.grade == grade and words in str(verdict)


def test_a_worse_audit_overrules_the_test_rows():
    month = metrics.scores_with_intervals(even(60, 20)) | {"month": "2024-03", "n": 300}
    for found, grade in (("worse", "trends"), ("not measurably worse", "posts")):
        verdict = verdict_of(result_of(even(294, 3), audit=[month | {"verdict": found}]))
        assert verdict.grade == grade and "audit of 2024-03 it was right on 60.0%" in str(verdict)


def test_a_kind_of_text_is_called_weak_only_beyond_chance():
    def weakest(right_with_emoji):
        slices = [
            {"by": "script", "slice": "Latin", "n": 200, "accuracy": 0.7},
            {"by": "emoji", "slice": "with", "n": 50, "accuracy": right_with_emoji / 50},
            {
                "by": "emoji",
                "slice": "without",
                "n": 150,
                "accuracy": (140 - right_with_emoji) / 150,
            },
        ]
        telling = next_steps.telling_slices(slices)
        assert [row["name"] for row in telling] == ["texts with emoji", "texts without emoji"]
        return next_steps.weakest_slice(telling, {"n": 200, "accuracy": 0.7})

    assert weakest(20)["is_measurable"] and weakest(20)["rest"] == pytest.approx(0.8)
    assert not weakest(32)["is_measurable"]


def test_languages_are_named():
    names = {
        "te": "Telugu",
        "hi-en": "Hindi and English, mixed",
        "pt-BR": "Portuguese",
        "hi-Latn": "Hindi (Latin script)",
        "auto": "Several languages",
        "qqq": "qqq",
    }
    assert {tag: language_name(tag) for tag in names} == names
