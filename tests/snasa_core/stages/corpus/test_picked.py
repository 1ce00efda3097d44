"""Labels for posts that were chosen by their scores teach, and never judge."""

from datetime import UTC, datetime, timedelta
from zlib import crc32

import numpy as np
import pyarrow as pa
import pytest

from snasa_core.stages.corpus.picked import stand_out

START = datetime(2024, 3, 1, tzinfo=UTC)


def scored(negative, dated=True):
    times = [START + timedelta(hours=at) if dated else None for at in range(len(negative))]
    return pa.table(
        {
            "time": pa.array(times, pa.timestamp("ms", "UTC")),
            "p_negative": negative,
            "confidence": np.maximum(negative, 1 - negative),
        }
    )


@pytest.mark.parametrize("dated", [True, False])
def test_the_highest_the_surest_and_the_least_sure_stand_out_and_random_posts_do_not(dated):
    rng = np.random.default_rng(0)
    negative = rng.random(1000)
    posts = scored(negative, dated)
    assert stand_out(posts, negative > 0.95)
    assert stand_out(posts, abs(negative - 0.5) > 0.45)
    assert stand_out(posts, abs(negative - 0.5) < 0.05)
    assert not any(stand_out(posts, rng.random(1000) < share) for share in [0, 0.01, 0.1, 1] * 5)


def test_random_posts_of_a_bad_week_do_not_stand_out():
    rng = np.random.default_rng(0)
    in_week = np.arange(1000) // 168 == 3
    posts = scored(0.5 * rng.random(1000) + 0.5 * in_week)
    assert not stand_out(posts, in_week & (rng.random(1000) < 0.5))


def post(text, **label):
    return {"id": crc32(text.encode()), "text": text, **label}


@pytest.fixture(scope="module")
def truth(starter):
    return {row["text"]: row["label"] for row in starter("hinglish")}


@pytest.fixture(scope="module")
def _scored(new_workspace, truth):
    made = new_workspace()
    made.add("mix", [post(text) for text in truth], "--kind", "linear", language="hi-en")
    made.build()
    return made


@pytest.fixture
def mix(_scored, tmp_path):
    return _scored.copy(tmp_path / "project")


def sources(workspace):
    posts = workspace.table("models/mix/predictions", "posts")
    return {row["text"]: row["label_source"] for row in posts if row["given_label"]}


@pytest.mark.slow
def test_the_most_negative_posts_never_judge_and_a_random_sample_after_them_does(mix, truth):
    posts = mix.table("models/mix/predictions", "posts")
    worst = [row["text"] for row in sorted(posts, key=lambda row: -row["p_negative"])[:50]]
    mix.drop("mix", "worst.csv", [post(text, label=truth[text]) for text in worst])
    mix.build()
    assert sources(mix) == dict.fromkeys(worst, "review")
    train = mix.table("models/mix/dataset", "train")
    assert {(row["label_source"], row["given_label"]) for row in train} == {("review", None)}
    assert not mix.table("models/mix/dataset", "test")
    corpus = mix.json("status")["corpora"][0]
    assert (corpus["posts"], corpus["labelled"]) == (len(truth), 50)

    # Each of these files stands out, but together they are a random sample.
    drawn = [text for text in list(truth)[::4] if text not in worst]
    for label in set(truth.values()):
        rows = [post(text, label=label) for text in drawn if truth[text] == label]
        mix.drop("mix", f"part-{label[:3]}.csv", rows)
    mix.build()
    assert sources(mix) == dict.fromkeys(worst, "review") | dict.fromkeys(drawn, "given")
    assert mix.json("report")[0]["n"] <= len(drawn)


@pytest.mark.slow
def test_a_file_of_complaints_does_not_end_the_sheets_of_random_posts(mix, starter):
    texts = [row["text"] for row in starter("english")]
    mix.drop("mix", "complaints.csv", [{"text": text, "label": "negative"} for text in texts])
    mix.build()
    assert "These are random posts" in mix.snasa("review", "mix", "-o", "sheet.csv").stderr


def judging_texts(workspace):
    tables = [workspace.table("models/en/dataset", name) for name in ("train", "dev", "test")]
    return {row["text"] for rows in tables for row in rows if row["given_label"]}


@pytest.mark.slow
def test_complaints_beside_random_labels_teach_and_never_judge(workspace, starter):
    rows = starter("english")
    drawn = rows[:90]
    complaints = [{"text": row["text"]} for row in rows[90:] if row["label"] == "negative"]
    workspace.add("en", drawn, "--kind", "linear")
    workspace.add("en", complaints, "--label", "negative", file="complaints.csv")
    workspace.build()
    assert judging_texts(workspace) == {row["text"] for row in drawn}
    assert workspace.json("report")[0]["n"] == len(drawn)
    train = {row["text"]: row["label"] for row in workspace.table("models/en/dataset", "train")}
    assert all(train[row["text"]] == "negative" for row in complaints)
    # Only posts with a `file_label` calibrate a trend.
    posts = workspace.table("models/en/predictions", "posts")
    assert sum(1 for row in posts if row["file_label"]) == len(drawn)
    assert all(row["given_label"] for row in posts)


@pytest.mark.slow
def test_a_corpus_of_one_file_for_each_class_is_judged_whole(workspace, starter):
    rows = starter("english")[:120]
    for label in ("negative", "neutral", "positive"):
        texts = [{"text": row["text"]} for row in rows if row["label"] == label]
        workspace.add("en", texts, "--label", label, "--kind", "linear", file=f"{label[:3]}-1.csv")
        workspace.build(until="dataset")
    workspace.build()
    assert judging_texts(workspace) == {row["text"] for row in rows}
    assert workspace.json("report")[0]["n"] == len(rows)
