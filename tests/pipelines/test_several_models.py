"""The commands, given --model more than once."""

import json

import pyarrow.parquet as pq
import pytest

from snasa_core import SentimentClassifier
from snasa_core.readers import limits

POSTS = [
    {"text": "the battery is terrible and I want my money back", "model": "A1"},
    {"text": "", "model": "A2"},
    {"text": "yeh phone bilkul bakwas hai yaar", "model": "A3"},
    {"text": "me encanta esta canción, es muy bonita", "model": "A4"},
]


@pytest.fixture(scope="module")
def hinglish(starter, tmp_path_factory):
    rows = starter("hinglish")
    folder = tmp_path_factory.mktemp("models") / "hinglish"
    classifier = SentimentClassifier("hi-en", kind="linear")
    classifier.fit([row["text"] for row in rows], [row["label"] for row in rows]).save(folder)
    return str(folder)


@pytest.fixture
def both(trained, hinglish):
    trained.save("posts.csv", POSTS)
    return "--model", "en", "--model", hinglish


def test_predict_names_each_rows_model_in_batches_of_any_size(trained, both, hinglish, monkeypatch):
    trained.snasa("predict", "posts.csv", *both, "-o", "whole.parquet")
    whole = pq.read_table(trained.root / "whole.parquet")
    assert whole["model"].to_pylist() == ["en", None, hinglish, "ready"]
    assert whole["input_model"].to_pylist() == ["A1", "A2", "A3", "A4"]
    monkeypatch.setattr(limits, "BATCH_ROWS", 1)
    (trained.root / "posts.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in POSTS))
    trained.snasa("predict", "posts.jsonl", *both, "-o", "parts.parquet")
    parts = pq.ParquetFile(trained.root / "parts.parquet")
    assert parts.num_row_groups > 1
    assert parts.read().drop_columns("problem") == whole.drop_columns("problem")


def test_a_file_with_no_rows_still_has_the_columns(trained, both):
    (trained.root / "empty.csv").write_text("text\n")
    trained.snasa("predict", "empty.csv", *both, "-o", "out.parquet")
    table = pq.read_table(trained.root / "out.parquet")
    assert len(table) == 0
    assert {"model", "p_positive", "in_scope"} <= set(table.column_names)


def test_a_model_named_twice_counts_once(trained, both, hinglish):
    once = trained.lines("predict", "posts.csv", "--model", hinglish)
    again = f"{hinglish}/../hinglish"
    assert trained.lines("predict", "posts.csv", "--model", hinglish, "--model", again) == once
    assert "is empty" in trained.refused("predict", "posts.csv", *both, "--model", "")


def test_the_ready_model_may_be_named_and_told_its_language(trained, both):
    options = "--model", "ready", "--model", "en", "--language", "pt"
    rows = trained.lines("predict", "posts.csv", *options)
    assert (rows[0]["model"], rows[0]["language"]) == ("en", None)
    assert rows[3]["model"] == "ready"
    assert rows[3]["language"] in ("pt", "und")


def test_explain_routes_too(trained, both, hinglish):
    found = trained.lines("explain", "posts.csv", *both, "--json")
    assert [one["model"] for one in found] == ["en", hinglish, "ready"]
    assert " by en; " in trained.snasa("explain", POSTS[0]["text"], *both).stdout


def test_serve_refuses_several(trained, both):
    assert "A server has one model, not 2" in trained.refused("serve", *both)
