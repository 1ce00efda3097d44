"""A post is one post, with all that is known of it, whatever happens to the files that hold it."""

import csv

import pytest

from snasa_core.stages.graph import scoring, steps
from snasa_core.stages.step import materialize

PREDICTIONS = "models/en/predictions"


@pytest.fixture
def stream(starter):
    """Unlabelled posts without ids, each with a date and a brand."""
    return [
        {"text": row["text"], "date": f"2024-03-{n % 28 + 1:02} 10:30:15", "brand": "ab"[n % 2]}
        for n, row in enumerate(starter("english-unlabelled"))
    ]


def dated(workspace):
    return {row["id"]: row for row in workspace.table(PREDICTIONS, "posts") if row["time"]}


def answer(workspace, name, label, *options):
    """Draw a sheet, give every row one label, and put it in the inbox."""
    workspace.snasa("review", "en", "-o", name, *options)
    with (workspace.root / name).open(encoding="utf-8-sig") as file:
        rows = [row | {"your_label": label} for row in csv.DictReader(file)]
    workspace.drop("en", name, rows)
    return rows


def rescore(workspace):
    """Take in the inbox and score it, without training."""
    project = workspace.project
    for step in scoring(steps(project.config)):
        if step.area != "reports":
            materialize(project, step)


@pytest.mark.parametrize("names", ["abc", "cba", "bca"])
def test_copies_of_a_post_merge_column_by_column_in_any_order(trained, stream, names):
    posts = [row | {"id": f"p{n}"} for n, row in enumerate(stream)]
    known = [{"id": row["id"], "text": row["text"]} for row in posts[:10]]
    trained.drop("en", f"{names[0]}.csv", posts)
    trained.drop("en", f"{names[1]}.csv", [row | {"label": "negative"} for row in known])
    trained.drop("en", f"{names[2]}.csv", [row | {"Brand": "", "city": "Pune"} for row in known])
    rescore(trained)

    found = dated(trained)
    assert len(trained.table(PREDICTIONS, "posts")) == 360 + len(posts) == 360 + len(found)
    for row in posts[:10]:
        post = found[row["id"]]
        assert (post["given_label"], post["label_source"]) == ("negative", "given")
        assert dict(post["extra"]) == {"brand": row["brand"], "city": "Pune"}
    assert found["p10"]["given_label"] is found["p10"]["label_source"] is None


def test_the_labels_of_sheets_reach_predictions_and_trends(trained, stream):
    trained.drop("en", "posts.csv", stream)
    rescore(trained)
    audit = {row["text"] for row in answer(trained, "audit.csv", "neutral", "--audit", 8)}
    rescore(trained)
    review = {row["text"] for row in answer(trained, "review.csv", "positive", "--rows", 12)}
    rescore(trained)

    posts = trained.table(PREDICTIONS, "posts")
    for source, texts, label in (("audit", audit, "neutral"), ("review", review, "positive")):
        found = {row["text"]: row["given_label"] for row in posts if row["label_source"] == source}
        assert found == dict.fromkeys(texts, label)
    assert any(row["file_label"] for row in posts if row["label_source"] == "review")
    answered = sum(row["text"] in audit | review for row in stream)
    trend = [row for row in trained.lines("trend", "en") if row["class"] == "neutral"]
    assert sum(row["labelled"] for row in trend if row["period"]) == answered > 8
