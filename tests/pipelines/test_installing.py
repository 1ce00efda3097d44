"""A wheel outside the checkout, and Dagster's own commands in a fresh clone."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
REPOSITORY = Path(__file__).parents[2]
SCRIPTS = Path(sysconfig.get_path("scripts"))


def test_the_wheel_runs_the_starter_outside_the_checkout(tmp_path):
    def run(*command, folder=tmp_path):
        return subprocess.check_output(command, cwd=folder, text=True)

    run(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, REPOSITORY)
    run(sys.executable, "-m", "venv", "env")
    python, project = tmp_path / "env/bin/python", tmp_path / "my demo"
    (wheel,) = tmp_path.glob("*.whl")
    run(python, "-m", "pip", "install", "-q", "-c", REPOSITORY / "constraints.txt", wheel)
    snasa = python.with_name("snasa")
    run(snasa, "init", project, "--starter")
    assert "no benchmark" in run(snasa, "run", folder=project)
    results = json.loads(run(snasa, "report", "--json", folder=project))
    assert [row["language"] for row in results] == ["en", "es", "hi", "te", "hi-en"]
    assert min(row["macro_f1"] for row in results) > 0.6


@pytest.mark.parametrize("command", [["dg", "dev"], ["dagster", "dev", "-w", "workspace.yaml"]])
def test_dagsters_own_commands_work_in_a_fresh_clone(tmp_path, serve, command):
    clone = tmp_path / "clone"
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=REPOSITORY, text=True)
    for name in filter(None, tracked.split("\0")):
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, clone / name)
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    with serve(
        [SCRIPTS / command[0], *command[1:]], clone, PATH=path, PYTHONPATH=str(clone)
    ) as server:
        assert {"telugu/evaluation", "reports/overview"} < server.assets()
        assert server.query("{instance{info}}")["instance"]["info"].count("enabled: false") >= 1
