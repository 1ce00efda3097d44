"""`snasa status`, and the next steps that commands suggest."""

import shlex

import openpyxl
import pytest

from snasa_core.base.errors import SnasaError


def follow_advice(workspace):
    _, *arguments = shlex.split(workspace.json("status")["next"]["command"])
    workspace.snasa(*arguments)
    return arguments[0]


def test_an_empty_project_is_told_to_add_data_and_not_to_run(workspace):
    assert "Next: snasa add NAME FILE" in workspace.snasa("status").stdout
    for command in ("report", "models"):
        message = workspace.refused(command)
        assert "snasa add" in message and "snasa run" not in message


def test_it_shows_a_project_as_it_stands_and_changes_nothing(trained, starter):
    trained.drop("en", "monday.csv", [{"text": "a new post"}])
    before = trained.project.lake.files("")
    status = trained.json("status")
    text = trained.snasa("status").stdout
    assert trained.project.lake.files("") == before

    (corpus,) = status["corpora"]
    assert corpus["posts"] == corpus["labelled"] == len(starter("english"))
    assert corpus["waiting"] == ["monday.csv"]
    (model,) = status["models"]
    (result,) = trained.json("report")
    assert model["version"] == result["version"]
    assert model["scores"][0]["macro_f1"] == result["macro_f1"]
    assert "models/en/predictions" in status["out_of_date"]
    assert status["disk"]["total"] - status["disk"]["history"] == sum(
        one[0] for one in before.values()
    )
    assert status["next"]["command"] == "snasa run"
    for shown in (model["version"], f"{100 * result['macro_f1']:.1f}", "monday.csv", "Sensor: off"):
        assert shown in text


def test_a_file_that_is_set_aside_comes_before_another_run(trained):
    (trained.root / "data_lake/inbox/en/scan.pdf").write_bytes(b"%PDF-1.7")
    trained.build()
    trained.drop("en", "monday.csv", [{"text": "a new post"}])
    status = trained.json("status")
    assert [one["file"] for one in status["corpora"][0]["set_aside"]] == ["scan.pdf"]
    assert status["next"]["command"] is None and "scan.pdf" in status["next"]["why"]
    assert "Next: Correct or delete" in trained.add("en", [{"text": "more"}], file="b.csv").stderr
    (trained.root / "data_lake/inbox/en/scan.pdf").unlink()
    assert trained.json("status")["next"]["command"] == "snasa run"


def test_an_empty_corpus_that_no_model_uses_does_not_stop_a_run(workspace):
    workspace.add("en", [{"text": "a post"}], "--no-model")
    (workspace.root / "data_lake/inbox/en/en.csv").unlink()
    assert workspace.json("status")["next"]["command"] == "snasa run"
    assert "corpora/en/clean" in workspace.build()


def test_damage_is_shown_with_the_way_out(trained):
    trained.build()
    (part,) = trained.root.glob("data_lake/corpora/en/raw/files-*.parquet")
    part.write_bytes(part.read_bytes()[:-8] + bytes(8))
    status = trained.json("status")
    assert status["damaged"] == [f"corpora/en/raw/{part.name}"]
    assert status["next"]["command"] == "snasa run"
    (trained.root / "data_lake/forgotten.json").write_text("{")
    assert "Restore" in trained.json("status")["next"]["why"]


def test_a_run_that_failed_is_not_advised_until_something_changes(workspace, starter):
    workspace.add("en", starter("english"), "--kind", "linear")
    (workspace.root / "data_lake/inbox/en/en.csv").unlink()
    assert workspace.json("status")["next"]["command"] is None
    with pytest.raises(SnasaError, match="is empty"):
        workspace.build()
    advice = workspace.json("status")["next"]
    assert advice["command"] is None and "is empty" in advice["why"]
    assert "snasa run" not in workspace.refused("predict", "en.csv", "--model", "en")
    workspace.drop("en", "en.csv", starter("english"))
    assert workspace.json("status")["next"]["command"] == "snasa run"


@pytest.mark.slow
def test_each_command_that_it_advises_works(trained, starter):
    swap = {"positive": "negative", "negative": "positive", "neutral": "neutral"}
    swapped = [
        {"text": f"{row['text']} indeed", "label": swap[row["label"]]} for row in starter("english")
    ]
    trained.drop("en", "it's swapped.csv", swapped)
    trained.drop("en", "new.csv", [{"text": f"a new post about item {n}"} for n in range(9)])
    trained.build(until="clean")
    assert [follow_advice(trained) for _ in range(3)] == ["accept", "run", "review"]
    assert "Fill in en-sheet-1.xlsx" in trained.json("status")["next"]["why"]


@pytest.mark.slow
def test_a_project_without_labels_is_led_from_one_sheet_to_the_next(workspace, starter):
    workspace.add("en", [{"text": row["text"]} for row in starter("english")], "--kind", "linear")
    workspace.build()
    assert "unmeasured" in workspace.snasa("status").stdout
    assert follow_advice(workspace) == "review"
    assert "`snasa add en en-sheet-1.xlsx`" in workspace.json("status")["next"]["why"]
    book = openpyxl.load_workbook(workspace.root / "en-sheet-1.xlsx")
    book.active["B2"] = "neutral"
    book.save(workspace.root / "en-sheet-1.xlsx")
    workspace.snasa("add", "en", "en-sheet-1.xlsx")
    workspace.build()
    assert workspace.json("status")["next"]["command"] == "snasa review en -o en-sheet-2.xlsx"
