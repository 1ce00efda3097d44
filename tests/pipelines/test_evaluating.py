"""`snasa evaluate` and `snasa posts`."""

import csv

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import f1_score

import snasa_core


@pytest.fixture
def unseen(starter):
    return starter("hinglish")[:90]


def test_scores_are_those_of_the_predictions_and_the_project_stays_as_it_is(trained, unseen):
    file = trained.save("gold.csv", unseen)
    before = trained.project.lake.files("")
    own, ready = trained.json(
        "evaluate", file, "--model", "en", "--model", "ready", "-o", "wrong.csv"
    )
    assert trained.project.lake.files("") == before
    assert own.keys() == trained.json("report")[0].keys()

    labels = [row["label"] for row in unseen]
    predicted = snasa_core.ready().predict([row["text"] for row in unseen])
    assert ready["macro_f1"] == pytest.approx(f1_score(labels, predicted, average="macro"))
    lead = own["baselines"]["ready"]["difference"]
    assert lead == pytest.approx(own["macro_f1"] - ready["macro_f1"])
    with (trained.root / "wrong.csv").open(encoding="utf-8-sig", newline="") as errors:
        wrong = [row for row in csv.DictReader(errors) if row["model"] == "ready"]
    assert len(wrong) == (predicted != labels).sum() > 0
    printed = trained.snasa("evaluate", file, "--model", "en", "--model", "ready").stdout
    assert "en against ready" in printed


def test_rows_that_were_in_training_are_left_out_for_every_model(trained, unseen):
    learned = [
        {"text": row["text"], "label": row["label"]}
        for row in trained.table("models/en/dataset", "train")[:25]
    ]
    file = trained.save(
        "mixed.csv", learned + [{"text": row["text"], "label": row["label"]} for row in unseen]
    )
    results = trained.json("evaluate", file, "--model", "ready", "--model", "en")
    assert [(row["n"], row["left_out"]) for row in results] == [(90, 25), (90, 25)]
    assert "were in training" in trained.refused("evaluate", trained.save("old.csv", learned))


def test_a_file_without_labels_or_one_that_would_be_overwritten_is_refused(trained, unseen):
    texts = trained.save("texts.csv", [{"text": row["text"]} for row in unseen])
    assert "has no labels" in trained.refused("evaluate", texts)
    assert "would be lost" in trained.refused("evaluate", texts, "-o", texts)


def test_posts_have_the_users_columns_with_their_types(trained, unseen):
    extra = {"likes": 3, "share": 0.5, "zip": "00123", "verified": "true", "version": "v2"}
    rows = [{"text": row["text"], **extra} for row in unseen[:2]]
    trained.drop("en", "new.csv", [rows[0], rows[1] | {"likes": "", "share": 2}])
    trained.build()
    trained.snasa("posts", "en", "-o", "posts.parquet")
    posts = pq.read_table(trained.root / "posts.parquet")
    assert len(posts) == len(trained.table("models/en/predictions", "posts"))
    new = posts.filter(pa.compute.field("file") == "new.csv")
    assert new.select(["likes", "share", "zip", "verified", "input_version"]).to_pylist() == [
        {"likes": 3, "share": 0.5, "zip": "00123", "verified": True, "input_version": "v2"},
        {"likes": None, "share": 2.0, "zip": "00123", "verified": True, "input_version": "v2"},
    ]
    assert trained.lines("posts", "en")[0]["label"] == posts["label"][0].as_py()
