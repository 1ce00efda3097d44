"""What a sheet shows, which posts it leaves out, and files that correct labels."""

import csv

import numpy as np
import openpyxl
import pytest

from snasa_core.fitting.doubts import doubtful

NEXT = {"negative": "neutral", "neutral": "positive", "positive": "negative"}
LABELLED = 160


def sheet(workspace, name, *options):
    workspace.snasa("review", "en", "-o", name, *options)
    with (workspace.root / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def ids(rows):
    return {row["id"] for row in rows}


@pytest.fixture(scope="module")
def posts(starter):
    return [
        {"id": f"p{at}", "text": row["text"], "label": row["label"] if at < LABELLED else ""}
        | {"time": "2024-03-05 12:00", "brand": f"=brand{at}", "Why": "mine"}
        for at, row in enumerate(starter("english"))
    ]


@pytest.fixture(scope="module")
def _shop(new_workspace, posts):
    made = new_workspace()
    made.add("en", posts, "--kind", "linear")
    made.build()
    return made


@pytest.fixture
def shop(_shop, tmp_path):
    return _shop.copy(tmp_path / "project")


@pytest.mark.parametrize("option", ["--rows", "--audit"])
def test_a_sheet_shows_the_id_the_date_and_the_users_columns(shop, posts, option):
    shop.snasa("review", "en", "-o", "sheet.xlsx", option, 6)
    book = openpyxl.load_workbook(shop.root / "sheet.xlsx")
    names, *rows = book.active.values
    assert names[-5:] == ("id", "date", "brand", "input_Why", "snasa_ticket")
    by_id = {post["id"]: post for post in posts}
    for text, *_, id, date, brand, why, _ in rows:
        assert (text, brand, why) == (by_id[id]["text"], by_id[id]["brand"], "mine")
        assert str(date) == "2024-03-05 12:00:00"
    assert all(cell.data_type != "f" for row in book.active for cell in row)
    book.active["B2"] = "neutral"
    book.save(shop.root / "sheet.xlsx")
    assert "1 answers" in shop.snasa("add", "en", "sheet.xlsx").stderr


@pytest.mark.parametrize("options", [("--rows", "--audit"), ("--audit", "--rows")])
def test_audit_and_review_sheets_never_overlap(shop, options):
    first = sheet(shop, "first.csv", options[0], 60)
    second = sheet(shop, "second.csv", options[1], 1000)
    assert len(first) == 60 and len(second) > 60
    assert not ids(first) & ids(second)


def test_an_audit_after_a_review_is_drawn_from_posts_that_the_review_could_not_pick(shop):
    sheet(shop, "review.csv", "--rows", 60)
    assert "too kind" not in shop.snasa("review", "en", "--audit", 30, "-o", "a.csv").stderr
    assert "too kind" in shop.snasa("review", "en", "--audit", 99, "-o", "b.csv").stderr


def test_sheets_that_never_come_back_can_be_released(shop):
    def uncertain(name):
        return sum(row["why"] == "uncertain" for row in sheet(shop, name))

    sheet(shop, "audit.csv", "--audit", 1000)
    shop.drop("en", "one.csv", [{"text": "the parcel came today and it is fine"}])
    shop.build(until="clean")
    assert uncertain("a.csv") <= 1
    shop.project.lake.remove_folder("corpora/en/sheets/audit")
    assert uncertain("b.csv") > 100


def test_a_class_is_not_doubted_for_being_rare_or_hard_to_learn():
    labels = np.repeat([0, 1, 2], [500, 30, 470])
    knows_nothing = np.random.default_rng(0).dirichlet([500, 30, 470], len(labels))
    assert len(doubtful(labels, knows_nothing)) < 3
    knows_nothing[510] = [0.989, 0.001, 0.01]
    assert doubtful(labels, knows_nothing)[0] == 510


def test_labels_that_no_run_has_read_are_not_asked_for_again(shop):
    first = sheet(shop, "first.csv", "--rows", 20)
    shop.drop("en", "answers.csv", [row | {"your_label": "neutral"} for row in first[:10]])
    in_a_file = [{"id": row["id"], "text": row["text"], "label": "neutral"} for row in first[10:15]]
    shop.drop("en", "labels.csv", in_a_file)
    (shop.root / "data_lake/inbox/en/broken.xlsx").write_bytes(b"PK")
    assert ids(sheet(shop, "second.csv", "--rows", 1000)) & ids(first) == ids(first[15:])


def correct(shop, file, post, label):
    shop.drop("en", file, [{"id": post["id"], "text": post["text"], "label": label}])


def label_in_dataset(shop, post):
    shop.build(until="dataset")
    rows = [row for split in ("train", "test") for row in shop.table("models/en/dataset", split)]
    return next((row["label"] for row in rows if row["id"] == post["id"]), None)


@pytest.mark.slow
def test_the_latest_correction_wins(shop, posts):
    post = posts[0]
    old, new = post["label"], NEXT[post["label"]]
    correct(shop, "b.csv", post, new)
    assert label_in_dataset(shop, post) == new
    shop.drop("en", "exported again.csv", posts)
    assert label_in_dataset(shop, post) == new
    shop.build()
    (scored,) = (row for row in shop.table("models/en/predictions", "posts") if row["id"] == "p0")
    assert (scored["given_label"], dict(scored["extra"])["brand"]) == (new, "=brand0")
    assert "p0" not in ids(sheet(shop, "sheet.csv", "--rows", 1000))

    correct(shop, "a.csv", post, NEXT[new])
    assert label_in_dataset(shop, post) == NEXT[new]
    correct(shop, "c.csv", post, old)
    assert label_in_dataset(shop, post) == old
    correct(shop, "other.csv", posts[1], NEXT[posts[1]["label"]])
    assert label_in_dataset(shop, post) == old


def test_of_files_that_arrive_together_only_a_short_one_corrects(workspace, posts):
    workspace.add("en", posts[:100], "--kind", "linear")
    correct(workspace, "fix.csv", posts[0], NEXT[posts[0]["label"]])
    second_opinion = posts[1] | {"label": NEXT[posts[1]["label"]]}
    workspace.drop("en", "second.csv", [second_opinion, *posts[2:90]])
    assert label_in_dataset(workspace, posts[0]) == NEXT[posts[0]["label"]]
    assert label_in_dataset(workspace, posts[1]) is None


@pytest.fixture
def unlabelled(workspace, posts):
    workspace.add("en", [post | {"label": ""} for post in posts], "--kind", "linear")
    return workspace


@pytest.mark.slow
def test_the_first_sheet_needs_no_run_and_its_answers_are_like_a_files(unlabelled, starter):
    truth = {f"p{at}": row["label"] for at, row in enumerate(starter("english"))}
    first, second = (sheet(unlabelled, name, "--rows", 160) for name in ("1.csv", "2.csv"))
    assert "suggested" not in first[0] and not ids(first) & ids(second)
    assert not ids(sheet(unlabelled, "audit.csv", "--audit", 10)) & ids(first + second)
    answers = [row | {"your_label": truth[row["id"]], "text": "?"} for row in first]
    answers[0]["your_label"] = "drop"
    unlabelled.snasa("add", "en", unlabelled.save("filled.csv", answers))
    unlabelled.build()

    train, test = (unlabelled.table("models/en/dataset", split) for split in ("train", "test"))
    learned = [row for row in train + test if row["label"]]
    assert test and {row["label_source"] for row in learned} == {"given"}
    assert {row["id"]: row["given_label"] for row in learned} == {
        row["id"]: truth[row["id"]] for row in first[1:]
    }
    scored = unlabelled.table("models/en/predictions", "posts")
    assert len(scored) == len(truth) and {row["file"] for row in scored} == {"en.csv"}
    assert ids(row for row in scored if row["file_label"]) == ids(first[1:])
    review = sheet(unlabelled, "review.csv")
    assert {row["why"] for row in review} == {"uncertain"} and not ids(review) & ids(first)


@pytest.mark.parametrize(
    ("answers", "classes"),
    [
        (["Billing", "billing ", "delivery", "neutral"], {"Billing", "delivery", "neutral"}),
        (["pos", "NEG", "neutral", "neutral"], {"positive", "negative", "neutral"}),
        (["pos", "negative", "neutral", "postive"], None),
        (["1", "2", "3", "1"], None),
    ],
)
def test_the_first_answers_may_be_the_users_own_classes(unlabelled, answers, classes):
    unlabelled.build(until="clean")
    rows = sheet(unlabelled, "first.csv", "--rows", len(answers))
    filled = [row | {"your_label": answer} for row, answer in zip(rows, answers, strict=True)]
    path = unlabelled.save("filled.csv", filled)
    if classes is None:
        assert "Write one of" in unlabelled.refused("add", "en", path)
        return
    unlabelled.snasa("add", "en", path)
    unlabelled.build(until="clean")
    labels = {row["label"] for row in unlabelled.table("corpora/en/clean", "posts")}
    assert labels == {None, *classes}
    offered = unlabelled.snasa("review", "en", "-o", "second.csv").stderr
    assert all(name in offered for name in classes)


@pytest.mark.slow
def test_sentiments_are_no_longer_offered_once_the_answers_are_own_classes(unlabelled):
    unlabelled.build(until="dataset")
    first, second = sheet(unlabelled, "first.csv", "--rows", 2)
    filled = [first | {"your_label": "billing"}, second | {"your_label": "delivery"}]
    unlabelled.snasa("add", "en", unlabelled.save("filled.csv", filled))
    unlabelled.build(until="clean")
    offered = unlabelled.snasa("review", "en", "-o", "second.csv").stderr
    assert "write: billing, delivery, drop." in offered
