"""A stream that is more negative than the labels, from the first run through sheets."""

import csv

import pytest

from snasa_core.evaluation.trends import trend
from snasa_core.stages.monitor import trend as stage
from snasa_core.stages.monitor.lineup import Lineup


@pytest.fixture(scope="module")
def truth(starter):
    """The labels of the stream's texts, of which half are negative."""
    rows = starter("english")[120:]
    negative = [row for row in rows if row["label"] == "negative"]
    others = [row for row in rows if row["label"] != "negative"][: len(negative)]
    return {row["text"]: row["label"] for row in negative + others}


@pytest.fixture(scope="module")
def _stream(new_workspace, starter, truth):
    made = new_workspace()
    made.add("en", starter("english")[:120], "--kind", "linear")
    made.drop("en", "stream.csv", [{"text": text, "created_at": "2024-03-01"} for text in truth])
    made.build()
    return made


@pytest.fixture
def stream(_stream, tmp_path):
    return _stream.copy(tmp_path / "project")


def negative(project):
    rows = project.lines("trend", "en")
    return next(row for row in rows if row["period"] and row["class"] == "negative")


def answer(project, label_of, *options):
    """Draw a sheet, fill it in for the stream's posts, and run the pipeline."""
    project.snasa("review", "en", "-o", "sheet.csv", *options)
    with (project.root / "sheet.csv").open(encoding="utf-8-sig") as file:
        rows = [row | {"your_label": label_of(row["text"])} for row in csv.DictReader(file)]
    project.drop("en", "sheet.csv", rows)
    project.build()


def test_the_command_and_the_asset_give_one_share_with_the_raw_one_beside_it(stream):
    row = negative(stream)
    assert row["low"] < 0.5 < row["high"]
    assert row["raw_share"] == pytest.approx(row["raw_count"] / row["n"], abs=1e-4)
    stored = stream.table("models/en/predictions", "trend")[0]
    assert all(stored[name] == row[name] for name in ("class", "share", "low", "raw_share"))


@pytest.mark.slow
def test_a_review_sheet_does_not_move_the_share(stream, truth):
    before, version = negative(stream), stream.versions("en").promoted
    answer(stream, truth.get, "--rows", 40)
    after = negative(stream)
    assert stream.versions("en").versions[-1].id != version
    assert after["labelled"] >= 20
    assert abs(after["share"] - 0.5) < abs(before["share"] - 0.5) + 0.03
    assert after["low"] < 0.5 < after["high"]


def test_an_audit_moves_the_share_of_the_posts_that_it_left_out(stream):
    before = negative(stream)
    answer(stream, lambda text: "negative", "--audit", 60)
    after = negative(stream)
    among_others = (after["share"] * after["n"] - 60) / (after["n"] - 60)
    assert before["share"] < 0.6
    assert among_others > 0.85


def test_a_text_that_the_model_learned_from_calibrates_by_its_out_of_fold_score(
    stream, monkeypatch
):
    calibration = []

    def noting_its_calibration(posts, classes, held_out, audit):
        calibration.append(held_out)
        return trend(posts, classes, held_out, audit)

    monkeypatch.setattr(stage, "trend", noting_its_calibration)
    posts = stream.project.lake.read(stream.manifest("models/en/predictions"), "posts")
    stage.history_of(Lineup.now(stream.project, "en"), posts).table("day")

    used = {row["text_key"]: row["p_negative"] for row in calibration[0].to_pylist()}
    scored = {row["text_key"]: row["p_negative"] for row in posts.to_pylist()}
    for split, as_scored in (("train", False), ("test", True)):
        keys = [row["text_key"] for row in stream.table("models/en/dataset", split)]
        assert {abs(used[key] - scored[key]) < 1e-5 for key in keys} == {as_scored}
