import os
import random
import threading
import time

import pytest

from snasa_core.base.errors import SnasaError

RAW = "corpora/en/raw"
NEW = [{"text": "the new canteen is lovely", "label": "positive"}]


def statuses(workspace):
    return {row["file"]: row["status"] for row in workspace.table(RAW, "files")}


def test_rows_in_are_kept_duplicates_or_rejected(workspace, starter):
    rows = starter("english")[:100]
    flipped = rows[0] | {"label": "negative" if rows[0]["label"] == "positive" else "positive"}
    workspace.add("en", [*rows, rows[1], flipped, {"text": " ", "label": "neutral"}], "--no-model")
    workspace.build()
    facts = workspace.facts(RAW)
    counted = [
        facts[name] for name in ("rows", "kept", "duplicates", "rejected", "conflicting_texts")
    ]
    assert counted == [103, 100, 2, 1, 1]
    (rejected,) = workspace.table(RAW, "rejected")
    assert (rejected["file"], rejected["line"], rejected["reason"]) == ("en.csv", 104, "empty text")


@pytest.mark.slow
def test_too_many_rejects_block_this_run_and_the_next(workspace, starter):
    workspace.add("en", starter("english") + [{"text": "", "label": "neutral"}] * 30, "--no-model")
    for _ in range(2):
        assert "30 of 390 rows are unusable" in workspace.refused("run")
        assert workspace.manifest("corpora/en/clean") is None
    workspace.set("corpora.en", max_rejected=0.1)
    workspace.snasa("run")
    assert len(workspace.table("corpora/en/clean", "posts")) == 360


def test_dropped_rows_do_not_let_in_a_file_that_would_block_the_corpus(workspace, starter):
    rows = starter("english")
    spam = [{"text": f"spam {number}", "label": "spam"} for number in range(900)]
    workspace.add("en", rows[:100] + spam, "--no-model", "--label-map", "spam=drop")
    workspace.build()
    workspace.drop("en", "bad.csv", rows[100:130] + [{"text": "", "label": "neutral"}] * 20)
    workspace.build()
    assert statuses(workspace) == {"bad.csv": "set aside", "en.csv": "used"}


def test_ids_that_are_reused_or_rounded_never_merge_posts(trained):
    trained.drop("en", "a.csv", [{"id": "1", "text": "first"}, {"id": "2", "text": "same post"}])
    trained.drop("en", "b.csv", [{"id": "1", "text": "other"}, {"id": "2", "text": "same post"}])
    trained.drop("en", "c.csv", [{"id": "1.4E+18", "text": "twice"}] * 2)
    trained.build()
    texts = [row["text"] for row in trained.table("models/en/predictions", "posts")][:5]
    assert texts == ["first", "same post", "other", "twice", "twice"]


def test_only_a_new_file_is_parsed_cleaned_and_scored_and_nothing_is_trained(trained):
    steps = (RAW, "corpora/en/clean", "models/en/predictions")

    def written():
        parts = (trained.manifest(step).tables["posts"] for step in steps)
        return [
            {(trained.root / "data_lake" / p.path).stat().st_ino for p in some} for some in parts
        ]

    before = written()
    trained.drop("en", "new.csv", [{"text": "no label on this one"}])
    built = trained.build()
    assert [(len(now), old < now) for old, now in zip(before, written(), strict=True)] == [
        (2, True)
    ] * 3
    assert "models/en/trained" not in built
    assert trained.build() == []


def test_a_file_with_an_old_time_is_noticed_even_when_rewritten_to_the_same_size(trained):
    for label in ("positive", "negative"):
        os.utime(trained.drop("en", "old.csv", [NEW[0] | {"label": label}]), (1e9, 1e9))
        trained.build(until="raw")
        assert trained.table(RAW, "posts")[-1]["label"] == label


@pytest.mark.slow
def test_the_same_file_twice_adds_no_row_and_no_version(trained):
    inbox = trained.root / "data_lake/inbox/en"
    (inbox / "en (copy).csv").write_bytes((inbox / "en.csv").read_bytes())
    trained.build()
    assert (
        trained.facts(RAW)["duplicates"] == trained.facts("models/en/predictions")["posts"] == 360
    )
    assert len(trained.versions("en").versions) == 1


def test_a_removed_file_takes_its_rows_with_it(trained):
    path = trained.drop("en", "new.csv", [{"text": "here today"}])
    trained.build()
    path.unlink()
    trained.build()
    assert trained.facts("models/en/predictions")["posts"] == 360


@pytest.mark.slow
def test_a_burst_of_200_files_is_taken_in_at_once(trained):
    for number in range(200):
        trained.drop("en", f"burst/{number}.csv", [{"text": f"post number {number}"}])
    trained.build()
    assert trained.facts("models/en/predictions")["posts"] == 560


def test_hidden_temporary_and_growing_files_wait(trained):
    for name in (".hidden.csv", "a.csv.part", "~$a.xlsx", ".sync/a.csv"):
        trained.drop("en", name, NEW)
    trained.set("retrain", settle_seconds=0.5)
    path, done = trained.drop("en", "growing.csv", NEW), threading.Event()

    def grow():
        while not done.wait(0.02):
            with path.open("a") as file:
                file.write(f"more at {time.time()},neutral\n")

    writer = threading.Thread(target=grow)
    writer.start()
    try:
        trained.build(until="raw")
    finally:
        done.set()
        writer.join()
    assert statuses(trained) == {"en.csv": "used"}
    trained.build(until="raw")
    assert statuses(trained) == {"en.csv": "used", "growing.csv": "used"}


@pytest.mark.slow
def test_a_bad_file_is_set_aside_visibly_and_stops_no_other(trained):
    bad = trained.drop("en", "bad.csv", [*NEW, {"text": "hm", "label": "postive"}])
    content = bad.read_bytes()
    (bad.parent / "empty.csv").touch()
    (bad.parent / "half.parquet").write_bytes(b"PAR1\x00\x01")
    trained.drop("en", "good.csv", [{"text": "fine by me"}])
    for _ in range(2):
        said = trained.refused("run")
        assert "inbox/en/bad.csv is set aside" in said and "postive" in said
    assert list(statuses(trained).values()) == [
        "set aside",
        "set aside",
        "used",
        "used",
        "set aside",
    ]
    assert trained.facts("models/en/predictions")["posts"] == 361
    assert bad.read_bytes() == content


@pytest.mark.slow
def test_a_file_that_goes_bad_keeps_its_last_rows(trained):
    (trained.root / "data_lake/inbox/en/en.csv").write_bytes(b"")
    assert "last good version is still in use" in trained.refused("run")
    assert trained.facts(RAW)["kept"] == 360
    assert len(trained.versions("en").versions) == 1


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["shuffled", "swapped", None])
def test_a_file_with_bad_labels_is_held_until_accepted(workspace, starter, fault):
    rows = starter("english")
    workspace.add("en", rows[:220], "--kind", "linear")
    workspace.build()
    labels = [row["label"] for row in rows[220:]]
    if fault == "shuffled":
        random.Random(0).shuffle(labels)
    if fault == "swapped":
        labels = [{"positive": "negative", "negative": "positive"}.get(one, one) for one in labels]
    workspace.drop(
        "en", "new.csv", [r | {"label": c} for r, c in zip(rows[220:], labels, strict=True)]
    )
    served = workspace.versions("en").promoted
    if fault:
        assert "snasa accept en new.csv" in workspace.refused("run")
        assert [version.id for version in workspace.versions("en").versions] == [served]
        assert workspace.facts("models/en/predictions")["posts"] == 360
        workspace.snasa("accept", "en", "new.csv")
    workspace.build()
    assert [file["file"] for file in workspace.facts("models/en/dataset")["inputs"]] == [
        "en.csv",
        "new.csv",
    ]
    with pytest.raises(SnasaError, match="no held file"):
        workspace.snasa("accept", "en", "new.csv")


@pytest.mark.slow
def test_a_good_file_overwritten_with_shuffled_labels_stays_in_use(trained, starter):
    rows, served = starter("english"), trained.versions("en").versions
    trained.drop(
        "en", "en.csv", [r | {"label": o["label"]} for r, o in zip(rows, rows[::-1], strict=True)]
    )
    assert "last good version is still in use" in trained.refused("run")
    assert trained.versions("en").versions == served
    trained.snasa("accept", "en", "en.csv")
    trained.build(until="raw")
    assert [row["label"] for row in trained.table(RAW, "posts")] == [r["label"] for r in rows[::-1]]


def test_a_helpers_file_is_screened_too(siamese, starter, tmp_path):
    workspace, rows = siamese.copy(tmp_path / "copy"), starter("english")
    workspace.drop(
        "en", "new.csv", [r | {"label": o["label"]} for r, o in zip(rows, rows[::-1], strict=True)]
    )
    workspace.build(until="en/raw")
    assert statuses(workspace) == {"en.csv": "used", "new.csv": "held"}


@pytest.mark.slow
def test_odd_entries_and_files_that_would_stop_a_corpus_are_set_aside(trained):
    inbox = trained.root / "data_lake/inbox/en"
    (inbox / "dangling.csv").symlink_to("nowhere")
    (inbox / "link").symlink_to(trained.root / "data_lake/reports")
    (inbox / os.fsdecode(b"espa\xf1ol.csv")).write_text("text\nhola\n")
    trained.drop(
        "en", "gaps.csv", [{"text": f"post {n}" if n > 24 else "", "x": n} for n in range(60)]
    )
    trained.drop("en", "good.csv", NEW)
    trained.refused("run", "--no-train")
    assert [file for file, status in statuses(trained).items() if status == "used"] == [
        "en.csv",
        "good.csv",
    ]
    assert len(statuses(trained)) == 6
    assert trained.facts("models/en/predictions")["posts"] == 361


@pytest.mark.slow
def test_a_stray_class_in_a_dropped_file_does_not_stop_training_but_add_can_bring_it(
    workspace, starter
):
    rows = starter("english")
    workspace.add("en", [row for row in rows if row["label"] != "neutral"], "--kind", "linear")
    workspace.drop("en", "stray.csv", [{"text": "so so", "label": "neutral"}])
    workspace.build()
    assert statuses(workspace)["stray.csv"] == "set aside"
    workspace.add("en", [row for row in rows if row["label"] == "neutral"][:90], file="more.csv")
    workspace.build(until="dataset")
    assert set(statuses(workspace).values()) == {"used"}
    assert len(workspace.facts("models/en/dataset")["classes"]) == 3
