"""Doubtful labels, review sheets and audits, from the sheet's writing to the next model."""

import csv
import io

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from snasa_core.data.sheets import read_sheet, tickets
from snasa_core.engine.work import Output
from snasa_core.fitting.picking import most_useful
from snasa_core.project.registry import Registry
from snasa_core.readers.options import ReadOptions
from snasa_core.stages.graph import steps
from snasa_core.stages.publish.checks import model_still_works, review_answers_are_used
from snasa_core.workflows.triggers import new_rows

NEXT = {"negative": "neutral", "neutral": "positive", "positive": "negative"}


def sheet(workspace, *options, name="sheet.csv"):
    workspace.snasa("review", "en", "-o", name, *options)
    with (workspace.root / name).open(encoding="utf-8-sig", newline="") as file:
        return [row | {"text": row["text"].removeprefix("'")} for row in csv.DictReader(file)]


def rows_of(workspace, split):
    return {row["text"]: row for row in workspace.table("models/en/dataset", split)}


def step(workspace, path):
    return next(one for one in steps(workspace.project.config) if one.path == path)


def stored(workspace, path):
    return Output(workspace.project, "en", workspace.manifest(path), [])


@pytest.fixture(scope="module")
def _noisy(new_workspace, starter):
    """A tenth of the labels are wrong, and a fifth are missing."""
    made, rows = new_workspace(), starter("english")
    made.truth = {row["text"]: row["label"] for row in rows}
    given = [
        {
            "body": row["text"],
            "stars": {0: NEXT[row["label"]], 1: "", 2: ""}.get(i % 10, row["label"]),
        }
        | {"time": f"2024-0{1 + i % 3}-{10 + 5 * (i % 3)} 12:00"}
        for i, row in enumerate(rows)
    ]
    made.add("en", given, "--kind", "linear", "--text-column", "body", "--label-column", "stars")
    made.build()
    return made


@pytest.fixture
def noisy(_noisy, tmp_path):
    made = _noisy.copy(tmp_path / "project")
    made.truth = _noisy.truth
    made.build()
    return made


def test_wrong_labels_come_first_with_the_right_suggestion(noisy):
    doubts = noisy.table("models/en/doubts", "doubts")[:15]
    assert sum(row["label"] != noisy.truth[row["text"]] for row in doubts) >= 12
    assert sum(row["suggested"] == noisy.truth[row["text"]] for row in doubts) >= 12
    assert {row["text"] for row in doubts} <= rows_of(noisy, "train").keys()


@pytest.mark.slow
def test_only_train_rows_are_offered_even_where_labels_conflict(noisy):
    held = rows_of(noisy, "dev") | rows_of(noisy, "test")
    twice = [*list(rows_of(noisy, "train").values())[:3], *list(held.values())[:3]]
    noisy.drop("en", "again.csv", [{"body": r["text"], "stars": NEXT[r["label"]]} for r in twice])
    noisy.build()
    assert len(noisy.table("models/en/doubts", "conflicts")) == 12
    offered = sheet(noisy, "--rows", 1000)
    assert {row["text"] for row in offered if " and " in row["why"]} == {
        r["text"] for r in twice[:3]
    }
    answers = [row | {"your_label": "neutral"} for row in offered]
    noisy.drop("en", "sheet.csv", answers)
    noisy.build()
    assert {"uncertain", "doubtful label"} < {row["why"] for row in offered}
    assert {row["text"] for row in offered} <= rows_of(noisy, "train").keys()


def test_answers_win_are_in_the_lineage_and_are_no_posts(noisy):
    before = [rows_of(noisy, name) for name in ("dev", "test")]
    posts, offered = noisy.facts("models/en/predictions")["posts"], sheet(noisy, "--rows", 40)
    answers = [
        row | {"your_label": f" {noisy.truth[row['text']].upper()}", "text": "?"} for row in offered
    ]
    answers[0]["your_label"], answers[1]["your_label"] = "drop", ""
    noisy.drop("en", "sheet.csv", answers)
    noisy.build(until="clean")
    assert new_rows(noisy.project, step(noisy, "models/en/dataset"))[0] > 30
    assert "models/en/trained" in noisy.build()
    train = rows_of(noisy, "train")
    for row in offered[2:]:
        found = train[row["text"]]
        assert (found["label"], found["label_source"]) == (noisy.truth[row["text"]], "review")
    assert offered[0]["text"] not in train and train[offered[1]["text"]]["label_source"] == "given"
    (used,) = (f for f in noisy.versions("en").versions[-1].inputs if f["file"] == "sheet.csv")
    assert used["train"] == 38 == noisy.facts("models/en/dataset")["reviewed"]
    assert [rows_of(noisy, name) for name in ("dev", "test")] == before
    assert noisy.facts("models/en/predictions")["posts"] == posts
    again = {row["text"] for row in sheet(noisy, name="next.csv")}
    assert not again & {row["text"] for row in [offered[0], *offered[2:]]}


@pytest.mark.slow
def test_the_newest_sheet_wins_and_copies_of_one_vote(noisy):
    (old,), (new,) = (sheet(noisy, "--rows", 1, name=name) for name in ("a.csv", "b.csv"))

    def after(name, row, label):
        noisy.drop("en", name, [row | {"your_label": label}])
        noisy.build(until="dataset")
        found = rows_of(noisy, "train")[old["text"]]
        return found["label"] if found["label_source"] == "review" else None

    assert after("1.csv", new, "positive") == after("2.csv", old, "negative") == "positive"
    assert after("3.csv", new, "neutral") is None
    assert "3.csv, line 2" in review_answers_are_used(stored(noisy, "models/en/dataset"))
    assert after("4.csv", new, "neutral") == "neutral"
    assert review_answers_are_used(stored(noisy, "models/en/dataset")) is None
    noisy.snasa(
        "add", "en", noisy.save("5.csv", [new | {"your_label": "POS"}]), "--replace", "4.csv"
    )
    assert after("6.csv", old, "negative") == "positive"


def test_a_class_name_in_an_answer_is_not_mapped_again(noisy):
    (row,) = sheet(noisy, "--rows", 1)
    options = ReadOptions(classes=list(NEXT), label_map={"negative": "positive", "0": "neutral"})
    path = noisy.save("filled.csv", [row | {"your_label": label} for label in ("negative", "0")])
    assert read_sheet(path, "en", options, "")["label"].to_pylist() == ["negative", "neutral"]


@pytest.mark.slow
def test_an_audit_leaves_out_posts_whose_labels_trained_the_version(noisy):
    audit = sheet(noisy, "--audit", 1000, name="a.csv")
    noisy.project.lake.remove_folder("corpora/en/sheets")  # Release 0.1.0 kept no record of it.
    review = sheet(noisy, "--rows", 1000)
    noisy.drop(
        "en", "review.csv", [row | {"your_label": noisy.truth[row["text"]]} for row in review]
    )
    noisy.build()
    Registry(noisy.project, "en").pin(noisy.versions("en").versions[-1].id)
    noisy.drop("en", "audit.csv", [row | {"your_label": "neutral"} for row in audit])
    noisy.build()
    both = {row["text"] for row in audit} & {row["text"] for row in review}
    assert noisy.facts("models/en/audit")["left_out"] == len(both) > 5
    assert noisy.table("models/en/audit", "months")[0]["n"] == len(audit) - len(both)


def test_a_workbook_has_a_menu_and_comes_back_through_add(noisy):
    noisy.snasa("review", "en", "-o", "sheet.xlsx")
    book = openpyxl.load_workbook(noisy.root / "sheet.xlsx")
    assert (
        book.active.data_validations.dataValidation[0].formula1
        == '"negative,neutral,positive,drop"'
    )
    book.active["B2"] = noisy.truth[book.active["A2"].value]
    book.save(noisy.root / "sheet.xlsx")
    assert "1 answers" in noisy.snasa("add", "en", "sheet.xlsx").stderr
    noisy.build(until="dataset")
    assert noisy.facts("models/en/dataset")["reviewed"] == 1
    assert "may hold someone's answers" in noisy.refused("review", "en", "-o", "sheet.xlsx")


def test_a_sheet_that_excel_saved_with_semicolons_in_a_legacy_encoding_is_read(noisy):
    rows, text = sheet(noisy, "--rows", 6), io.StringIO()
    writer = csv.DictWriter(text, [*reversed(rows[0]), "notes"], delimiter=";")
    writer.writeheader()
    writer.writerows(
        row | {"your_label": "Neutral", "text": "???? ???", "notes": "sí"} for row in rows
    )
    (noisy.root / "data_lake/inbox/en/sheet.csv").write_bytes(text.getvalue().encode("cp1252"))
    noisy.build(until="dataset")
    assert noisy.facts("models/en/dataset")["reviewed"] == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: {k: row[k] for k in ("text", "your_label")}, "Keep its columns"),
        (lambda row: row | {"your_label": "?"}, "nothing is filled in"),
        (lambda row: row | {"your_label": "postive"}, "line 2 has 'postive'. Write one of"),
        (lambda row: row | {"snasa_ticket": row["snasa_ticket"][:-1]}, "is changed or gone"),
        (
            lambda row: row | {"snasa_ticket": row["snasa_ticket"].replace(" en ", " te ")},
            "corpus te",
        ),
        (lambda row: {k: v for k, v in row.items() if k != "snasa_ticket"}, "Keep its columns"),
        (lambda row: {k: v for k, v in row.items() if k != "your_label"}, "your_label is gone"),
    ],
)
def test_a_damaged_sheet_is_set_aside_with_its_cause(change, message, noisy):
    rows = [change(row | {"your_label": "positive"}) for row in sheet(noisy, "--rows", 6)]
    assert message in noisy.refused("add", "en", noisy.save("filled.csv", rows))
    noisy.drop("en", "filled.csv", rows)
    noisy.build(until="raw")
    (file,) = (row for row in noisy.table("corpora/en/raw", "files") if row["file"] == "filled.csv")
    assert file["status"] == "set aside" and message in file["reason"]


@pytest.mark.slow
def test_an_audit_with_two_classes_swapped_is_held_until_accepted(workspace, starter):
    def audited():
        workspace.build(until="en/audit")
        return sum(month["n"] for month in workspace.table("models/en/audit", "months"))

    rows = starter("english")
    truth = {row["text"]: row["label"] for row in rows}
    swap = {"negative": "positive", "neutral": "neutral", "positive": "negative"}
    workspace.add("en", rows[:150], "--kind", "linear")
    workspace.drop("en", "posts.csv", [{"text": row["text"]} for row in rows[150:]])
    workspace.build(until="promoted")
    drawn = sheet(workspace, "--audit", 120)
    honest = [row | {"your_label": truth[row["text"]]} for row in drawn[:60]]
    swapped = [row | {"your_label": swap[truth[row["text"]]]} for row in drawn[60:]]
    workspace.drop("en", "honest.csv", honest)
    workspace.drop("en", "swapped.csv", swapped)
    assert audited() == 60
    files = workspace.table("corpora/en/raw", "files")
    assert [row["file"] for row in files if row["status"] == "held"] == ["swapped.csv"]
    workspace.snasa("accept", "en", "swapped.csv")
    assert audited() == 120


@pytest.mark.slow
def test_an_audit_hides_predictions_never_trains_and_reports_by_month(noisy):
    march = sheet(noisy, "--audit", 1000)
    assert list(march[0]) == ["text", "your_label", "id", "date", "snasa_ticket"]
    assert 15 < len(march) <= 24
    noisy.drop("en", "march.csv", [row | {"your_label": noisy.truth[row["text"]]} for row in march])
    noisy.drop(
        "en",
        "may.csv",
        [{"body": f"I love it {i}, great", "time": "2024-05-02"} for i in range(20)],
    )
    noisy.build()
    noisy.drop(
        "en",
        "may-audit.csv",
        [r | {"your_label": "negative"} for r in sheet(noisy, "--audit", 12, name="b.csv")],
    )
    output = noisy.snasa("run", "--no-train")
    (result,) = noisy.json("report")
    texts = [row["text"] for row in march]
    right = np.mean(
        Registry(noisy.project, "en").load().predict(texts) == [noisy.truth[t] for t in texts]
    )
    assert [(m["month"], m["n"], m["accuracy"], m["verdict"]) for m in result["audit"]] == [
        ("2024-03", len(march), right, "not measurably worse"),
        ("2024-05", 12, 0, "worse"),
    ]
    assert "Audit of en, 2024-05" in output.stdout and "12 audited posts" in output.stderr
    assert model_still_works(stored(noisy, "models/en/audit"))
    noisy.drop("en", "copies.csv", [{"body": text, "stars": "neutral"} for text in texts])
    noisy.build(until="dataset")
    assert not rows_of(noisy, "train").keys() & set(texts)


def test_picking_prefers_close_calls_that_differ(trained):
    model = Registry(trained.project, "en").load()
    sure = [f"I love it, wonderful, brilliant {i}" for i in range(40)]
    texts = pa.array([*sure, *["qqq zzz"] * 4, "qqq zzz qqq", "xylo wombat"])
    picked = texts.take(most_useful(model, texts, 2)).to_pylist()
    assert {text.split()[0] for text in picked} == {"qqq", "xylo"}


def test_a_superseded_sheet_can_come_back(noisy):
    (row,) = sheet(noisy, "--rows", 1)
    first, second = (
        noisy.save(f"{one}.csv", [row | {"your_label": one}]) for one in list(NEXT)[:2]
    )
    noisy.snasa("add", "en", first)
    noisy.snasa("add", "en", second, "--replace", first)
    noisy.snasa("add", "en", first, "--replace", second)
    noisy.build(until="raw")
    assert [row["label"] for row in noisy.table("corpora/en/raw", "answers")] == ["negative"]


def test_a_sheet_may_hold_any_class_that_it_offered(noisy, starter):
    noisy.add("two", [row for row in starter("spanish") if row["label"] != "neutral"], "--no-model")
    noisy.drop("two", "new.csv", [{"text": "the bus comes at nine"}])
    noisy.set("models.en", corpora=["en", "two"])
    noisy.build(until="models/en/dataset")
    (row,) = sheet(noisy, "--audit", 1, "--corpus", "two")
    filled = noisy.save("filled.csv", [row | {"your_label": "neutral"}])
    assert "1 answers" in noisy.snasa("add", "two", filled).stderr


@pytest.mark.slow
def test_emoji_never_overwrite_an_answer(noisy):
    noisy.set("models.en", kind="emoji-snasa")
    noisy.set("models.en.emoji", map="paper", overwrite=True)
    texts = [f"xyz {word}" for word in ("one", "two", "three", "four", "five")]
    noisy.drop("en", "new.csv", [{"body": f"{text} 😡", "stars": "positive"} for text in texts])
    noisy.build(until="dataset")
    answered, other, *_ = (row for text, row in rows_of(noisy, "train").items() if "xyz" in text)
    (ticket,) = tickets("review", "en", [answered["text_key"]])
    noisy.drop("en", "sheet.csv", [{"your_label": "neutral", "snasa_ticket": ticket}])
    noisy.build(until="emoji_labeled")
    labels = {row["text"]: row["label"] for row in noisy.table("models/en/emoji_labeled", "train")}
    assert (labels[answered["text"]], labels[other["text"]]) == ("neutral", "negative")
