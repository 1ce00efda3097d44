"""`snasa evaluate`."""

import csv

import pyarrow.parquet as pq
import pytest
from sklearn.metrics import f1_score

import snasa_core
from snasa_core.data.sheets import tickets
from snasa_core.reports.verdict import verdict_of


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


def test_the_errors_say_where_they_are_and_keep_the_users_columns(trained, unseen):
    rows = [{"text": row["text"], "label": row["label"], "Zip": "00123"} for row in unseen]
    printed = trained.snasa("evaluate", trained.save("gold.csv", rows), "-o", "wrong.parquet")
    wrong = pq.read_table(trained.root / "wrong.parquet").to_pylist()
    assert f"Wrote {len(wrong)} errors" in printed.stderr
    assert {row["Zip"] for row in wrong} == {"00123"}
    assert all(rows[row["line"] - 2]["text"] == row["text"] for row in wrong)
    assert "must end with" in trained.refused("evaluate", "missing.csv", "-o", "wrong.txt")


def test_it_says_what_the_model_is_fit_for_and_what_it_cannot_know(trained, starter):
    rows = [{"text": row["text"], "label": row["label"]} for row in starter("telugu")[:40]]
    rows[0]["label"] = "very_positive"
    printed = trained.snasa("evaluate", trained.save("gold.csv", rows))
    assert f"en: {verdict_of(trained.json('evaluate', 'gold.csv')[0])}" in printed.stdout
    assert "no class 'very_positive', so 1 rows" in printed.stderr
    assert "40 of the rows are out of the scope of en" in printed.stderr


@pytest.mark.slow
def test_it_says_when_the_labels_may_be_the_weak_ones_that_taught_the_model(workspace, starter):
    rows = [{"text": row["text"], "label": row["label"]} for row in starter("english")[:120]]
    workspace.add("en", rows, "--weak", "--kind", "linear")
    workspace.build(until="promoted")
    assert "120 of the rows were in the training" in workspace.snasa("evaluate", "en.csv").stderr


def test_a_sheet_of_random_posts_is_scored_and_one_of_picked_posts_refused(trained, unseen):
    def sheet(purpose):
        made = tickets(purpose, "en", list(range(len(unseen))))
        rows = [
            {"text": row["text"], "your_label": row["label"], "snasa_ticket": ticket}
            for row, ticket in zip(unseen, made, strict=True)
        ]
        return trained.save("sheet.csv", rows)

    (result,) = trained.json("evaluate", sheet("audit"))
    assert result["n"] == len(unseen)
    assert "picked" in trained.refused("evaluate", sheet("review"))
