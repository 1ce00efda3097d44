"""The files that docs/guides/dagster.md shows, beside those of a team with a Dagster of its own."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

pytestmark = pytest.mark.slow
GUIDE = Path(__file__).parents[2] / "docs/guides/dagster.md"
THEIR_ASSETS = "import dagster as dg\n\nsales = dg.asset(name='sales')(lambda: 1)\n"


def blocks(language, project):
    text = GUIDE.read_text("utf-8").replace("/srv/reviews", str(project.root))
    text = text.replace("/srv/snasa-venv/bin/python", sys.executable)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture
def project(trained):
    trained.set("models.shop", corpora=["en"], kind="linear")
    return trained


@pytest.fixture
def team(tmp_path):
    """Their module has the name of one of our packages, as in many a Dagster project."""
    folder = tmp_path / "team"
    folder.mkdir()
    (folder / "assets.py").write_text(THEIR_ASSETS)
    (folder / "dagster.yaml").write_text("telemetry:\n  enabled: false\n")
    return folder


def test_a_code_location_loads_beside_the_teams_own(project, team, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", str(team))
    (project.root / "definitions.py").write_text(blocks("python", project)[0])
    (workspace,) = blocks("yaml", project)
    (team / "workspace.yaml").write_text(workspace + "  - python_file: assets.py\n")
    command = [sys.executable, "-m", "dagster", "definitions", "validate", "--load-with-grpc"]
    done = subprocess.run(command, cwd=team, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert done.returncode == 0, said
    for location in ("snasa", "assets.py"):
        assert f"Validation successful for code location {location}" in said


def test_merged_definitions_feed_the_teams_asset(project, team):
    class Recording(dg.InMemoryIOManager):
        def handle_output(self, context, value):
            stored[context.asset_key.to_user_string()] = value

    stored = {}
    project.build()
    (team / "merged.py").write_text(blocks("python", project)[1])
    defs = dg.Definitions.merge(
        runpy.run_path(str(team / "merged.py"))["defs"],
        dg.Definitions(resources={"io_manager": Recording()}),
    )
    project.drop("en", "new.csv", [{"text": "I hate it, the service is awful"}])
    assert defs.resolve_job_def("score").execute_in_process().success
    everything = defs.resolve_implicit_global_asset_job_def()
    everything.execute_in_process(asset_selection=[dg.AssetKey("complaints")])
    posts = project.table("models/shop/predictions", "posts")
    negative = [post for post in posts if post["label"] == "negative" and post["in_scope"]]
    assert stored == {"complaints": len(negative)}
    assert "new.csv" in {post["file"] for post in negative}


def test_a_module_that_hides_ours_is_named(team):
    command = [sys.executable, "-c", "import pipelines.assembly"]
    said = subprocess.run(command, cwd=team, capture_output=True, text=True).stderr
    assert f"{team / 'assets.py'} hides" in said and "code location" in said
