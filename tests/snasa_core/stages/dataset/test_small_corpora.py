"""With few labels, nearly all of them train, and all of them judge."""

import random

import pytest

from snasa_core.project.registry import Registry

DATASET = "models/en/dataset"
QUESTION = "In your own words, please tell us how you felt about your last visit to us: "


def texts(workspace, split):
    return {row["text"] for row in workspace.table(DATASET, split)}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))]
)
def test_a_hundred_labels_are_judged_by_cross_validation(workspace, starter, seed):
    workspace.add("en", random.Random(seed).sample(starter("english"), 100), "--kind", "linear")
    workspace.build(until="evaluation")
    (result,) = workspace.json("report")
    assert (result["method"], result["n"]) == ("cross-validation", 100)
    assert len(texts(workspace, "train")) + len(texts(workspace, "test")) == 100
    assert workspace.facts("models/en/validation")["scores"]["n"] == len(texts(workspace, "train"))


def test_cross_validation_gives_no_credit_for_memorized_labels(workspace, starter):
    shuffle = random.Random(0)
    classes = ["negative", "neutral", "positive"]
    rows = [row | {"label": shuffle.choice(classes)} for row in starter("english")]
    workspace.add("en", rows, "--kind", "linear")
    workspace.set("models.en", lexicons=[])  # With a prior, it would not learn them by heart.
    workspace.build(until="evaluation")
    labels = Registry(workspace.project, "en").load().predict([row["text"] for row in rows])
    assert (labels == [row["label"] for row in rows]).mean() > 0.6
    assert workspace.json("report")[0]["accuracy"] < 0.42


def test_an_official_test_set_is_scored_alone(workspace, starter):
    rows = starter("english")
    workspace.add("en", rows[40:], "--kind", "linear", "--test", workspace.save("t.csv", rows[:40]))
    workspace.build(until="evaluation")
    (result,) = workspace.json("report")
    assert (result["method"], result["n"]) == ("test rows", 40)


def test_a_large_corpus_has_dev_rows(workspace, starter):
    rows = [r | {"text": f"{k} {r['text']}"} for k in "abcde" for r in starter("english")]
    workspace.add("en", rows, "--kind", "linear")
    workspace.build(until="dataset")
    assert 150 <= len(texts(workspace, "dev")) < 220


def test_drawn_test_rows_stay_in_test_when_test_files_come_later(trained, starter):
    before = texts(trained, "test")
    trained.drop("en", "test/five.csv", starter("hinglish")[:5])
    trained.build(until="dataset")
    assert texts(trained, "test") == before | {row["text"] for row in starter("hinglish")[:5]}
    assert not before & texts(trained, "train")


def test_answers_to_one_question_are_split_like_any_other_texts(workspace, starter):
    workspace.add("en", [row | {"text": QUESTION + row["text"]} for row in starter("english")])
    workspace.build(until="dataset")
    assert 20 <= len(texts(workspace, "test")) <= 55
    assert len(texts(workspace, "train")) + len(texts(workspace, "test")) == 360


@pytest.mark.parametrize("question", [f"{QUESTION} {QUESTION}", f"Hello. {QUESTION}"])
def test_a_row_that_has_trained_never_moves_to_test_as_its_template_grows(
    workspace, starter, question
):
    rows = starter("english")
    answers = [row | {"text": question + row["text"]} for row in rows[:40]]
    workspace.add("en", rows[40:] + answers[:10])
    workspace.set("corpora.en", test_share=0.4)
    workspace.build(until="dataset")
    before = texts(workspace, "train")
    workspace.drop("en", "more.csv", answers[10:])
    workspace.build(until="dataset")
    assert before <= texts(workspace, "train")


def test_spam_counts_as_a_few_rows(workspace, starter):
    spam = [
        {"text": f"Win a free phone today, click the link and claim prize {n}", "label": "neutral"}
        for n in range(600)
    ]
    workspace.add("en", starter("english") + spam)
    workspace.build(until="dataset")
    assert len(texts(workspace, "train") | texts(workspace, "test")) == 363
    assert workspace.facts(DATASET)["left_out"] == {"one of many near copies": 597}


@pytest.mark.slow
def test_a_version_counts_only_the_rows_that_it_learned_from(workspace, starter):
    workspace.add("few", starter("spanish")[:10], "--no-model", language="es")
    workspace.add("en", starter("english")[:60], "--with", "few")
    workspace.hurry("en")
    workspace.build(until="trained")
    (version,) = workspace.versions("en").versions
    learned = workspace.table("models/en/aids", "train")
    assert len(learned) < len(workspace.table(DATASET, "train"))
    assert [(file["corpus"], file["train"]) for file in version.inputs] == [("en", len(learned))]
