"""Nothing that users do in good faith may flatter a score, or mislead the gate."""

import csv
import random

import numpy as np
import pytest

from snasa_core.project.registry import Registry

CLASSES = ["negative", "neutral", "positive"]
SWAP = {"negative": "positive", "neutral": "neutral", "positive": "negative"}


def with_random_labels(rows, share):
    draw = random.Random(0)
    return [row | {"label": draw.choice(CLASSES)} if draw.random() < share else row for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["the true label", "drop"])
def test_a_review_neither_flatters_a_model_nor_gets_it_refused(workspace, starter, answer):
    rows = starter("english")[:240]
    truth = {row["text"]: row["label"] for row in rows}
    workspace.add("en", with_random_labels(rows, 0.3), "--kind", "linear")
    workspace.build()
    (before,) = workspace.json("report")
    workspace.snasa("review", "en", "-o", "sheet.csv")
    with (workspace.root / "sheet.csv").open(encoding="utf-8-sig") as file:
        sheet = list(csv.DictReader(file))
    assert len(sheet) > 30
    labels = ["drop" if answer == "drop" else truth[row["text"].lstrip("'")] for row in sheet]
    answered = [row | {"your_label": label} for row, label in zip(sheet, labels, strict=True)]
    workspace.drop("en", "review.csv", answered)
    workspace.build()

    (after,) = workspace.json("report")
    assert after["version"] != before["version"]
    assert after["n"] == before["n"] == 240
    assert after["accuracy"] < before["accuracy"] + 0.06
    confusion = np.array(Registry(workspace.project, "en").load().about.held_out.confusion)
    assert np.trace(confusion) / confusion.sum() == pytest.approx(after["accuracy"], abs=0.04)


def test_a_helpers_near_copies_do_not_give_away_the_labels_of_a_fold(workspace, starter):
    rows = with_random_labels(starter("english")[:150], 1)
    workspace.add("copies", [row | {"text": row["text"] + " !!"} for row in rows], "--no-model")
    workspace.add("en", rows, "--kind", "linear", "--with", "copies")
    workspace.build(until="evaluation")
    assert workspace.json("report")[0]["accuracy"] < 0.45


@pytest.mark.slow
def test_a_large_corpus_does_not_hide_harm_to_a_small_one(workspace, starter):
    english = starter("english")
    cues = {"negative": "ఘోరం", "neutral": "రేపు", "positive": "సూపర్"}
    telugu = [{"text": f"{cue} {n}", "label": c} for c, cue in cues.items() for n in range(30)]
    dev = [row | {"text": f"{mark} {row['text']}"} for mark in "abc" for row in english[180:]]
    workspace.add("te", telugu, "--no-model", language="te")
    workspace.add("en", english[:180], "--kind", "linear", "--dev", workspace.save("dev.csv", dev))
    workspace.set("models.en", corpora=["en", "te"], lexicons=[])
    workspace.build(until="evaluation")
    served = workspace.versions("en").promoted
    assert workspace.json("report")[1]["n"] == 90

    workspace.drop("te", "te.csv", [row | {"label": SWAP[row["label"]]} for row in telugu])
    workspace.build(until="promoted")
    assert workspace.versions("en").promoted == served
    scores = workspace.table("models/en/validation", "scores")
    earlier = [row for row in scores if (row["set"], row["corpus"]) == ("earlier dev", "te")]
    by_role = {row["role"]: row["macro_f1"] for row in earlier}
    assert by_role["candidate"] < by_role["promoted"] - 0.15


def test_a_rare_class_gives_no_test_row_that_it_cannot_spare_or_has_trained_on(trained, starter):
    def negatives(split):
        rows = workspace.table("models/few/dataset", split)
        return {row["text"] for row in rows if row["label"] == "negative"}

    workspace = trained
    drawn = [r for r in trained.table("models/en/dataset", "test") if r["label"] == "negative"]
    three = [{"text": row["text"], "label": "negative"} for row in drawn[:3]]
    others = [row for row in starter("english") if row["label"] != "negative"][:97]
    rows = three + [{"text": row["text"], "label": row["label"]} for row in others]
    workspace.add("few", rows, "--kind", "linear")
    workspace.build(until="few/dataset")
    first = negatives("train")
    assert len(first) == 3

    workspace.drop("few", "more.csv", starter("english"))
    workspace.build(until="few/dataset")
    assert first < negatives("train") and negatives("test")


def test_a_model_declared_later_has_the_same_test_rows(trained, starter):
    trained.drop("en", "test/five.csv", starter("hinglish")[:5])
    trained.set("models.later", corpora=["en"], kind="linear")
    trained.build(until="later/dataset")
    first, later = (trained.table(f"models/{name}/dataset", "test") for name in ("en", "later"))
    assert len(first) > 20 and first == later
