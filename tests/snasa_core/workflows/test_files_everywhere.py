"""A file reads the same whether it is added, dropped into an inbox, or scored."""

import json
import shutil
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snasa_core.readers import texts

INPUTS = Path(__file__).parents[1] / "readers" / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text("utf-8"))
READABLE = [name for name, rows in EXPECTED.items() if isinstance(rows, list)]


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, "utf-8")


def stored(workspace, fields="text label"):
    workspace.build(until="a/raw")
    rows = workspace.table("corpora/a/raw", "posts")
    return sorted((tuple(row[name] for name in fields.split()) for row in rows), key=str)


@pytest.fixture
def inbox(workspace):
    workspace.set("corpora.a", language="en")
    return workspace.root / "data_lake/inbox/a"


@pytest.mark.slow
@pytest.mark.parametrize("arrival", ["added", "dropped"])
def test_every_sample_file(arrival, workspace, inbox):
    if arrival == "added":
        workspace.snasa("add", "a", *(INPUTS / name for name in READABLE))
    else:
        others = {path.name for path in INPUTS.iterdir()} - {*READABLE, "README.md"}
        shutil.copytree(INPUTS, inbox, ignore=shutil.ignore_patterns(*others))
    rows = [(row["text"], row["label"]) for name in READABLE for row in EXPECTED[name]]
    assert stored(workspace) == sorted(rows, key=str)


def test_class_folders_keep_their_labels_and_splits(workspace, inbox):
    names = ["test/neg", "test/pos", "train/neg", "train/pos"]
    write(workspace.root, {f"set/{name}/0.txt": f"a text in {name}" for name in names})
    workspace.snasa("add", "a", "set")
    assert stored(workspace, "text label file") == [
        ("a text in test/neg", "negative", "test/negative/0.txt"),
        ("a text in test/pos", "positive", "test/positive/0.txt"),
        ("a text in train/neg", "negative", "negative/0.txt"),
        ("a text in train/pos", "positive", "positive/0.txt"),
    ]
    assert workspace.snasa("add", "a", "set").stderr.count("already in the inbox") == 4


def test_folders_of_other_classes_need_the_suggested_option(workspace, inbox):
    write(workspace.root, {"set/joy/0.txt": "so happy", "set/fear/0.txt": "so scared"})
    assert "pass --classes fear,joy" in workspace.snasa("read", "set").stderr
    workspace.snasa("add", "a", "set", "--classes", "fear,joy")
    write(inbox, {"joy.txt": "so glad"})
    assert stored(workspace) == [("so glad", "joy"), ("so happy", "joy"), ("so scared", "fear")]


def test_label_holds_for_its_file_alone(workspace, inbox):
    write(workspace.root, {"one.txt": "so happy", "two.txt": "so scared"})
    workspace.snasa("add", "a", "one.txt", "--label", "joy")
    workspace.snasa("add", "a", "two.txt", "--label", "fear")
    write(inbox, {"three.txt": "so what", "README.txt": "Drop files here", "LICENSE": "MIT"})
    assert stored(workspace) == [("so happy", "joy"), ("so scared", "fear"), ("so what", None)]


def test_an_archive_brings_its_long_posts(workspace, inbox):
    when = "Wed Jan 01 00:00:00 +0000 2025"
    tweet = {"tweet": {"id_str": "1", "full_text": "good at fi…", "created_at": when}}
    note = {"createdAt": "2025-01-01T00:00:00.000Z", "core": {"text": "good at first, then bad"}}
    files = {"tweets.js": [tweet], "note-tweet.js": [{"noteTweet": note}]}
    write(workspace.root, {name: json.dumps(value) for name, value in files.items()})
    workspace.snasa("add", "a", "tweets.js")
    assert stored(workspace, "id text") == [("1", "good at first, then bad")]


def test_a_daily_feed_keeps_its_order_of_day_and_month(workspace, inbox):
    days = {f"{day}.csv": f"text,date\nday {day},{day}/03/2024\n" for day in ("12", "13")}
    write(workspace.root, days)
    workspace.snasa("add", "a", *days)
    write(inbox, {"1.csv": "text,date\nnext,01/04/2024\n", "us.csv": "text,date\nus,05/13/2024\n"})
    months = [(text, time.month) for text, time in stored(workspace, "text time")]
    assert months == [("day 12", 3), ("day 13", 3), ("next", 4), ("us", 5)]


def test_posts_that_were_stored_as_bytes_literals_keep_their_keys(workspace, inbox, monkeypatch):
    write(inbox, {"a.csv": "text\nb'caf\\xc3\\xa9 time'\n"})
    with monkeypatch.context() as released:
        released.setattr(texts, "_decoded", str)
        before = stored(workspace, "id text near_key")
    write(inbox, {"a.csv": "text\nb'caf\\xc3\\xa9 time'\n\n"})
    assert stored(workspace, "id text near_key") == before


def test_parquet_to_parquet_keeps_types(workspace):
    carried = {
        "likes": pa.array([3, None], pa.int16()),
        "when": pa.array(
            [datetime(2024, 3, 1, tzinfo=UTC)] * 2, pa.timestamp("ms", "Asia/Kolkata")
        ),
        "price": pa.array([Decimal("1.50")] * 2),
        "topics": pa.array([["a"], []]),
    }
    pq.write_table(pa.table({"text": ["good", ""]} | carried), workspace.root / "in.parquet")
    workspace.snasa("predict", "in.parquet", "--model", "ready", "-o", "out.parquet")
    written = pq.read_table(workspace.root / "out.parquet", columns=list(carried))
    assert written.equals(pa.table(carried))
