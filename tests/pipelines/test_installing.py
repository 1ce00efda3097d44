"""Installs outside the checkout; the README's and Dagster's own commands in a fresh clone."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import pyarrow as pa
import pytest

from snasa_core.readers.writing import write_rows

pytestmark = pytest.mark.install
REPOSITORY = Path(__file__).parents[2]
SCRIPTS = Path(sysconfig.get_path("scripts"))


def run(*command, folder, **options):
    return subprocess.check_output(command, cwd=folder, text=True, **options)


def lend_packages(environment):
    """Let pip find the dependencies installed. `make` has installed ours by the same recipe."""
    own = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    own.mkdir(parents=True)
    (own / "lent.pth").write_text(sysconfig.get_path("purelib"))


@pytest.fixture
def clone(tmp_path):
    """A repository of the tracked files as they are now, committed or not."""
    folder = tmp_path / "clone"
    for name in filter(None, run("git", "ls-files", "-z", folder=REPOSITORY).split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, folder / name)
    who = "-c user.name=test -c user.email=test@localhost -c commit.gpgsign=false"
    run("sh", "-c", f"git init -q && git add -A && git {who} commit -qm copy", folder=folder)
    return folder


def test_a_wheel_and_a_git_install_work_beside_a_folder_named_assets(
    tmp_path, clone, serve, workspace, starter
):
    """The environment has only what the wheel asks for, and no extra."""
    run(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, clone, folder=tmp_path)
    run(sys.executable, "-m", "venv", "my env", folder=tmp_path)
    (wheel,), snasa = tmp_path.glob("*.whl"), tmp_path / "my env/bin/snasa"
    names = ZipFile(wheel).namelist()
    assert "snasa_core/py.typed" in names and any(name.endswith("LICENSE") for name in names)
    pip = [snasa.with_name("python"), "-m", "pip", "install", "-q", "--no-compile"]
    run(*pip, "-c", clone / "constraints.txt", wheel, folder=tmp_path)
    run(snasa, "init", "my demo", "--starter", folder=tmp_path)

    project = workspace.root
    workspace.add("english", starter("english")[:60], "--no-model")
    workspace.add("telugu", starter("telugu")[:90], "--with", "english", language="te")
    workspace.hurry("telugu", epochs=2)
    for own in ("assets", "pipelines"):
        (project / own).mkdir()
        (project / own / "__init__.py").write_text("raise ImportError('not the right one')")
    run(snasa, "run", folder=project)
    (result,) = json.loads(run(snasa, "report", "--json", folder=project))
    assert result["kind"] == "blend" and result["macro_f1"] > 0.6
    for model in ("telugu", "ready"):
        scored = run(snasa, "predict", "-", "--model", model, folder=project, input="చాలా బాగుంది")
        assert json.loads(scored)["label"] == "positive"
    with serve([snasa, "ui"], project) as server:
        assert "telugu/evaluation" in server.assets()
    refused = subprocess.run([snasa, "serve"], cwd=project, capture_output=True, text=True)
    assert "`serve` extra" in refused.stderr

    from_git = tmp_path / "from git"
    run(*pip, "--no-deps", "--target", from_git, f"git+{clone.as_uri()}", folder=tmp_path)
    with ZipFile(wheel) as archive:
        for name in names:
            if not name.endswith("RECORD"):
                assert (from_git / name).read_bytes() == archive.read(name), name
    assert metadata.version("snasa") in run(snasa, "--version", folder=tmp_path)


def test_the_readmes_commands_work_and_its_output_is_real(clone, starter, serve):
    readme, mine = (clone / "README.md").read_text("utf-8"), clone.parent / "mine"
    lines = "".join(re.findall(r"```sh\n(.*?)```", readme, re.S)).splitlines()
    servers = [line for line in lines if re.match("snasa (ui|serve)", line)]
    script = [line for line in lines if line not in servers and not line.startswith("make test")]
    mine.mkdir()
    write_rows([pa.Table.from_pylist(starter("telugu")[:100])], mine / "reviews.xlsx")
    write_rows([pa.Table.from_pylist(starter("telugu-unlabelled"))], mine / "tweets.jsonl")
    lend_packages(clone / ".venv")
    environment = os.environ | {"PYTHON": sys.executable}
    printed = run("bash", "-ec", "\n".join(script), folder=clone, env=environment)
    print(printed)  # so that a failure shows what the README should say
    assert "no benchmark" in printed
    (shown,) = re.findall(r"```text\n(.*?)```", readme, re.S)
    for line in shown.splitlines()[2:7]:  # the last digits of a score depend on the processor
        words = line.split()
        (found,) = (row.split() for row in printed.splitlines() if row.split()[:5] == words[:5])
        assert float(found[5]) == pytest.approx(float(words[5]), abs=5)
    made = "first.xlsx", "scored.xlsx", "review.xlsx", "model/README.md"
    assert all((mine / name).exists() for name in made)
    for line in servers:
        command = [clone / ".venv/bin/snasa", *shlex.split(line, comments=True)[1:]]
        with serve(command, mine, ready=lambda server: server.answers()):
            pass


@pytest.mark.parametrize("command", [["dg", "dev"], ["dagster", "dev", "-w", "workspace.yaml"]])
def test_dagsters_own_commands_work_in_a_fresh_clone(clone, serve, command):
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    with serve(
        [SCRIPTS / command[0], *command[1:]], clone, PATH=path, PYTHONPATH=str(clone)
    ) as server:
        assert {"telugu/evaluation", "reports/overview"} < server.assets()
        assert server.query("{instance{info}}")["instance"]["info"].count("enabled: false") >= 1
