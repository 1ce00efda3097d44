import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest

from pipelines.cli import cli
from snasa_core.project import Project

INPUTS = Path(__file__).parents[1] / "snasa_core" / "readers" / "inputs"
ROWS = [
    {"id": "007", "text": "I love it 😍", "label": "2", "shop": "=1+1"},
    {"id": "8", "text": "", "label": "1", "shop": "b"},
    {"id": "8", "text": "terrible, the worst 😡", "label": "0", "shop": "c"},
]


@pytest.mark.parametrize(
    ("name", "expected"), json.loads((INPUTS / "expected.json").read_bytes()).items()
)
def test_read_shows_how_a_file_is_understood(workspace, name, expected):
    if isinstance(expected, dict):
        expected = expected["either"][0]
    if expected == "refuse" or name == "hf-test-all-minus-one.jsonl":
        assert "--label-map" in workspace.refused("read", INPUTS / name)
        return
    results = [workspace.lines("read", INPUTS / name)]
    if (INPUTS / name).is_file():
        results.append(workspace.lines("read", "-", input=(INPUTS / name).read_bytes()))
    for rows in results:
        assert all(
            list(row) == ["id", "text", "label"] and isinstance(row["id"], str) for row in rows
        )
        assert [{key: row[key] for key in expected[0]} for row in rows] == expected


def test_predict_gives_a_row_for_every_row_in_order(trained):
    rows = trained.lines("predict", trained.save("in.csv", ROWS), "--model", "en")
    assert [(r["id"], r["label"]) for r in rows] == [
        ("007", "positive"),
        ("8", None),
        ("8", "negative"),
    ]
    chances = [rows[0][f"p_{name}"] for name in ("negative", "neutral", "positive")]
    assert sum(chances) == pytest.approx(1, abs=1e-5)
    assert rows[0]["confidence"] == rows[0][f"p_{rows[0]['label']}"]
    assert rows[1]["problem"] == "empty text"


def test_predict_carries_the_users_columns_into_files(trained):
    path = trained.save("in.csv", ROWS)
    for name in ("out.csv", "out.parquet", "out.xlsx"):
        trained.snasa("predict", path, "--model", "en", "-o", name)
    first = pq.read_table(trained.root / "out.parquet").to_pylist()[0]
    assert [first[k] for k in ("id", "label", "input_label", "shop")] == [
        "007",
        "positive",
        "2",
        "=1+1",
    ]
    with (trained.root / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["shop"] for row in csv.DictReader(file)] == ["'=1+1", "b", "c"]
    cell = openpyxl.load_workbook(trained.root / "out.xlsx").active[2][-1]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert "also the input" in trained.refused("predict", path, "--model", "en", "-o", "in.csv")


def test_predict_takes_stdin_a_folder_and_an_exported_model(trained, workspace):
    trained.snasa("export", "en", workspace.root / "model")
    (row,) = workspace.lines("predict", "-", "--model", "model", input="यह बिलकुल अलग है\n")
    assert (row["id"], row["in_scope"]) == ("1", False)
    workspace.save("folder/a.csv", ROWS)
    workspace.save("folder/b.csv", [{"text": "fine", "city": "Pune"}])
    workspace.snasa("predict", "folder", "--model", "model", "-o", "out.parquet")
    assert pq.read_table(workspace.root / "out.parquet")["city"].to_pylist() == [None] * 3 + [
        "Pune"
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        pytest.param(["run"], "This project is empty", marks=pytest.mark.slow),
        pytest.param(["report"], "no results yet", marks=pytest.mark.slow),
        (["read", "missing.csv"], "missing.csv does not exist"),
        (["read", "snasa.toml", "--stars", "7"], "3-class"),
        pytest.param(["export", "nobody", "out"], "no model 'nobody'", marks=pytest.mark.slow),
        (["init", "."], "already a project"),
    ],
)
def test_a_mistake_gives_one_message_on_stderr_and_no_traceback(workspace, arguments, said):
    process = workspace.spawn(*arguments)
    out, error = process.communicate()
    assert (process.returncode, out) == (1, "")
    assert error.startswith("Error: ") and said in error
    assert "\n" not in error.partition("\nNext: ")[0].rstrip()


def test_help_loads_no_heavy_library():
    program = "import sys, pipelines.cli; print(*{'torch', 'dagster', 'numpy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b""


def test_the_starter_has_five_languages_of_varied_texts(workspace, starter):
    workspace.snasa("init", "demo", "--starter")
    corpora = Project.open(workspace.root / "demo").config.corpora
    assert [corpus.language for corpus in corpora.values()] == ["en", "es", "hi", "te", "hi-en"]
    for name, corpus in corpora.items():
        assert (
            "model-written and model-labelled" in corpus.caveat and "no benchmark" in corpus.caveat
        )
        assert len({tuple(row["text"].split()[:6]) for row in starter(name)}) >= 300


def test_help_lists_every_command_once_under_its_task(workspace):
    shown = workspace.snasa("--help").stdout
    listed = re.findall(r"^  ([a-z]+)  ", shown, re.M)
    assert sorted(listed) == sorted(cli.commands)
    assert (listed[0], listed[-1]) == ("predict", "reproduce")
    assert not re.search(r"\w\.\.\.$", shown, re.M)


@pytest.mark.parametrize("command", ["add", "fetch"])
def test_the_papers_baselines_come_last_in_help(workspace, command):
    usual, _, last = workspace.snasa(command, "--help").stdout.partition("papers' baselines")
    assert "--kind" in usual and "linear" in usual
    for word in ("ss-lstm", "svm", "--representation", "--vectors", "--strict-cleaning"):
        assert word in last.replace("-\n  ", "-") and word not in usual


def test_versions_are_listed_in_percent_and_stored_from_0_to_1(trained):
    (version,) = trained.json("models")
    assert 0.5 < version["dev"]["macro_f1"] <= 1
    assert f" {100 * version['dev']['macro_f1']:.1f} " in trained.snasa("models").stdout
