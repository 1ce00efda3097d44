"""A post is one post, with all that is known of it, whatever happens to the files that hold it."""

import csv
import shutil

import pytest

from snasa_core.engine.build import materialize
from snasa_core.stages.graph import scoring, steps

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
        if step.stage.area != "reports":
            materialize(project, step)


@pytest.mark.parametrize("names", ["abc", "cba", "bca"])
def test_copies_of_a_post_merge_column_by_column_in_any_order(trained, stream, names):
    posts = [row | {"id": f"p{n}"} for n, row in enumerate(stream)]
    known = [{"id": row["id"], "text": row["text"]} for row in posts[:10]]
    trained.drop("en", f"{names[0]}.csv", posts)
    labels = dict(zip((row["id"] for row in known), ["negative", "positive"] * 5, strict=True))
    trained.drop("en", f"{names[1]}.csv", [row | {"label": labels[row["id"]]} for row in known])
    trained.drop("en", f"{names[2]}.csv", [row | {"Brand": "", "city": "Pune"} for row in known])
    rescore(trained)

    found = dated(trained)
    assert len(trained.table(PREDICTIONS, "posts")) == 360 + len(posts) == 360 + len(found)
    for row in posts[:10]:
        post = found[row["id"]]
        assert (post["given_label"], post["label_source"]) == (labels[row["id"]], "given")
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


def audited_texts(workspace):
    posts = workspace.table(PREDICTIONS, "posts")
    return sorted(row["text"] for row in posts if row["label_source"] == "audit")


@pytest.mark.slow
def test_a_post_without_an_id_stays_itself_whatever_happens_to_its_file(trained, stream):
    stream += [stream[0], stream[0] | {"date": "2024-03-20 08:00:00"}]
    path = trained.drop("en", "posts.csv", stream)
    rescore(trained)
    texts = sorted(row["text"] for row in answer(trained, "audit.csv", "neutral", "--audit", 20))
    before = {key: row["text"] for key, row in dated(trained).items()}
    assert len(before) == len(stream)

    def unchanged(but=0):
        rescore(trained)
        now = {key: row["text"] for key, row in dated(trained).items()}
        assert before.items() <= now.items() and len(now) == len(before) + but
        assert audited_texts(trained) == texts

    new = stream[0] | {"text": "one more post"}
    trained.drop("en", "posts.csv", [new, *stream])
    unchanged(but=1)
    resaved = [row | {"date": row["date"][:-3], "note": "seen"} for row in reversed(stream)]
    trained.drop("en", "posts.csv", resaved)
    unchanged()
    path.rename(path.with_name("moved.csv"))
    unchanged()
    trained.add("en", [*stream, new], "--replace", "moved.csv", file="export.csv")
    unchanged(but=1)
    trained.add("en", [*stream, new, new], file="export.csv")
    unchanged(but=2)


def test_audited_posts_stay_out_of_training_even_if_the_lake_is_rebuilt(trained, stream):
    trained.drop("en", "posts.csv", stream)
    rescore(trained)
    texts = sorted(row["text"] for row in answer(trained, "audit.csv", "neutral", "--audit", 20))
    trained.drop("en", "posts.csv", [row | {"label": "positive"} for row in reversed(stream)])
    shutil.rmtree(trained.root / "data_lake/corpora")
    trained.build(until="dataset")
    rescore(trained)
    assert audited_texts(trained) == texts
    train = {row["text"] for row in trained.table("models/en/dataset", "train")}
    assert train & {row["text"] for row in stream} and not train & set(texts)


def test_the_same_words_in_another_file_are_another_post(trained, stream):
    trained.drop("en", "a.csv", stream[:1])
    rescore(trained)
    trained.drop("en", "b.csv", [stream[0] | {"brand": "z"}])
    rescore(trained)
    assert len(dated(trained)) == 2
