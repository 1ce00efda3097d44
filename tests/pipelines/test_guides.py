"""The guides' commands work, as they stand in the Markdown. Later guides go on in the same project.

The posts are the starter's, which are model-written and model-labelled.
"""

import csv
import json
import re
import shlex
import subprocess
import tomllib
from contextlib import ExitStack, chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mode

import openpyxl
import pyarrow.parquet as pq
import pytest

import snasa_core
from pipelines.cli import cli

pytestmark = pytest.mark.slow
REPOSITORY = Path(__file__).parents[2]
FIRST_DAY = datetime(2026, 3, 2, 9, tzinfo=UTC)
BRANDS = ["Chaiwala", "Dosa Express"]


def guide_text(name):
    return (REPOSITORY / "docs/guides" / name).read_text("utf-8")


class Reader:
    """Somebody who follows guides: types their commands, and fills in the sheets."""

    def __init__(self, workspace, truth, is_in_a_hurry=False):
        self.workspace = workspace
        self.truth = truth
        # Linear models in place of blends save most of the time, and no command changes.
        self.is_in_a_hurry = is_in_a_hurry
        self.printed = {}  # by command

    def follow(self, guide, serve=None):
        text = guide_text(guide)
        with ExitStack() as self.servers:
            for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.S):
                if language == "python":
                    with chdir(self.workspace.root):
                        exec(block, {})
                    continue
                for line in block.splitlines():
                    self.printed[line] = self._enter(line, serve)
                    print(f"$ {line}\n{self.printed[line]}")  # for the report of a failure
        return self

    def _enter(self, line, serve):
        workspace = self.workspace
        match shlex.split(line, comments=True):
            case ["cd", folder]:
                self.workspace = type(workspace)(workspace.root / folder)
                self.workspace.set("retrain", settle_seconds=0)
            case ["pip", "install", folder]:
                # The tests of installing do it for real, since it takes minutes.
                assert tomllib.loads((REPOSITORY / folder / "pyproject.toml").read_text())[
                    "project"
                ]
            case ["snasa", "ui", *options]:
                # The tests of the daemon start it for real.
                cli.commands["ui"].make_context("ui", options)
            case ["snasa", "serve", *options]:
                command = [*workspace.command, "serve", *options]
                started = serve(command, workspace.root, ready=lambda server: server.answers())
                self.server = self.servers.enter_context(started)
            case ["curl", address, *options]:
                address = address.replace(":8000", f":{self.server.port}")
                command = ["curl", "--silent", "--fail", "--noproxy", "*", address, *options]
                return subprocess.check_output(command, text=True)
            case ["snasa", *arguments]:
                return self._snasa(arguments)
            case command:
                subprocess.check_call(command, cwd=workspace.root)
        return ""

    def _snasa(self, arguments):
        if "VERSION" in arguments:
            oldest = self.workspace.versions(arguments[1]).versions[0].id
            arguments[arguments.index("VERSION")] = oldest
        printed = self.workspace.snasa(*arguments).output
        if arguments[0] == "add" and self.is_in_a_hurry:
            self.workspace.set(f"models.{arguments[1]}", kind="linear")
        if arguments[0] == "review":
            self._fill_in(self.path(arguments[arguments.index("-o") + 1]))
        return printed

    def _fill_in(self, sheet):
        book = openpyxl.load_workbook(sheet)
        for text, answer in book.active.iter_rows(min_row=2, max_col=2):
            answer.value = self.truth[text.value]
        book.save(sheet)

    def path(self, name):
        return self.workspace.root / name

    def rows(self, name):
        if name.endswith(".parquet"):
            return pq.read_table(self.path(name)).to_pylist()
        if name.endswith(".xlsx"):
            header, *rows = openpyxl.load_workbook(self.path(name)).active.values
            return [dict(zip(header, row, strict=True)) for row in rows]
        with self.path(name).open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    def in_a_copy(self, name):
        """Another reader, in a copy of the project that lies beside the same files."""
        copy = self.workspace.copy(self.workspace.root.with_name(name))
        return Reader(copy, self.truth, is_in_a_hurry=True)


def as_posts(rows, first_id=0):
    return [
        {
            "id": number,
            "created_at": (FIRST_DAY + timedelta(hours=number)).isoformat(),
            "brand": BRANDS[number % 2],
            "city": "Pune" if number % 3 else "Delhi",
            "text": row["text"],
        }
        for number, row in enumerate(rows, first_id)
    ]


@pytest.fixture(scope="module")
def first_day(new_workspace, starter):
    """A reader after the first guide, who began in a folder with nothing but these files."""
    home = new_workspace()
    (home.root / "snasa.toml").unlink()
    hinglish, telugu = starter("hinglish"), starter("telugu")
    truth = {row["text"]: row["label"] for row in hinglish}
    posts = as_posts(hinglish[:300])
    home.save("posts.csv", posts)
    by_llm = [{"id": one["id"], "text": one["text"], "label": truth[one["text"]]} for one in posts]
    home.save("by-llm.csv", by_llm[:100])
    home.save("tuesday.csv", as_posts(hinglish[300:330], first_id=300))
    home.save("gold.csv", hinglish[330:])
    home.save("feed.csv", as_posts(hinglish[330:] + telugu[60:90] + starter("spanish")[:30]))
    home.save("telugu.csv", telugu[:60])
    return Reader(home, truth).follow("no-labels.md")


@pytest.fixture(scope="module")
def labelled(first_day):
    return first_day.in_a_copy("labelled").follow("labelling.md")


def test_no_labels_yet(first_day):
    scored = first_day.rows("../scored.xlsx")
    assert {"label", "confidence", "language", "in_scope", "brand"} < set(scored[0])
    assert sum(row["label"] == first_day.truth[row["text"]] for row in scored) > 0.6 * len(scored)
    assert "unmeasured" in first_day.printed["snasa run"]
    assert first_day.workspace.json("report") == []
    assert first_day.workspace.facts("models/shop/dataset")["weak_labels"] == 100


def test_label_for_an_hour(labelled):
    assert len(labelled.rows("first.xlsx")) == 200
    assert "snasa add shop first.xlsx" in labelled.printed["snasa review shop -o first.xlsx"]
    assert "uncertain" in {row["why"] for row in labelled.rows("second.xlsx")}
    (result,) = labelled.workspace.json("report")
    assert result["n"] == 200
    assert result["accuracy"] > 0.8
    assert {row["model"] for row in labelled.rows("errors.xlsx")} <= {"shop", "ready"}


def test_labels_that_you_already_have(labelled, starter):
    reader = labelled.in_a_copy("more labels")
    rows = starter("english")
    stars = {"negative": 1, "neutral": 3, "positive": 5}
    reader.workspace.save("labelled.csv", rows[:20])
    rated = [{"text": row["text"], "stars": stars[row["label"]]} for row in rows[20:40]]
    reader.workspace.save("reviews.csv", rated)
    complaints = [{"text": row["text"]} for row in rows[40:100] if row["label"] == "negative"]
    reader.workspace.save("complaints.csv", complaints)
    reader.workspace.save("gold.csv", rows[100:120])
    for line in re.findall(r"\| `snasa (.*)` \|", guide_text("labelling.md")):
        assert "unlabelled" not in reader.workspace.snasa(*shlex.split(line)).output
    reader.workspace.build(until="shop/dataset")
    files = {one["file"] for one in reader.workspace.facts("models/shop/dataset")["inputs"]}
    assert {"labelled.csv", "reviews.csv", "complaints.csv", "test/gold.csv"} < files


def test_a_mixed_stream(labelled):
    reader = labelled.in_a_copy("mixed").follow("mixed-stream.md")

    def usual_models(name):
        """The model that got most of the Hinglish posts, of the Telugu ones, and of the Spanish."""
        rows = reader.rows(name)
        return [mode(row["model"] for row in rows if int(row["id"]) // 30 == n) for n in range(3)]

    assert usual_models("routed.csv") == ["shop", "ready", "ready"]
    assert usual_models("feed.parquet") == ["shop", "telugu", "ready"]


def test_track_brands_over_time(labelled):
    reader = labelled.in_a_copy("brands").follow("brands.md")
    page = reader.path("brands.html").read_text("utf-8")
    assert all(brand in page for brand in BRANDS)
    assert page.count("<svg") >= len(BRANDS)
    rows = reader.rows("brands.csv")
    assert len({(row["brand"], row["city"]) for row in rows}) == 4
    assert all(0 <= float(row["low"]) <= float(row["high"]) <= 1 for row in rows)
    assert len(reader.rows("posts.parquet")) == 300


def test_keep_it_running(labelled):
    reader = labelled.in_a_copy("running").follow("running.md")
    assert len(reader.workspace.table("models/shop/predictions", "posts")) == 330
    assert "Next:" in reader.printed["snasa status"]
    assert not reader.workspace.versions("shop").pinned
    (result,) = reader.workspace.json("report")
    assert sum(month["n"] for month in result["audit"]) == len(reader.rows("audit.xlsx"))


def test_use_the_model_elsewhere(labelled, serve):
    reader = labelled.in_a_copy("elsewhere").follow("elsewhere.md", serve)
    assert len(reader.rows("scored.parquet")) == 300
    (answer,) = (said for line, said in reader.printed.items() if line.startswith("curl"))
    assert json.loads(answer)["label"] == "positive"
    assert snasa_core.load(reader.path("fast-model")).kind == "linear"
