"""The sheets and superseded files of a released project hold when its files change."""

import shutil
import tarfile
from pathlib import Path

import pytest

from snasa_core.stages.corpus.answered import audited


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_released_audit_still_matches_after_its_file_has_grown(workspace, tmp_path, rebuilt):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    shutil.copytree(tmp_path / "project", workspace.root, dirs_exist_ok=True)
    lake, inbox = workspace.project.lake, workspace.root / "data_lake/inbox/hinglish"
    before = audited(lake, workspace.manifest("corpora/hinglish/clean"))
    with (inbox / "posts.csv").open("a", encoding="utf-8") as file:
        file.write((inbox / "posts.csv").read_text("utf-8").splitlines()[-1] + "\n")
    if rebuilt:
        shutil.rmtree(workspace.root / "data_lake/corpora")
    else:
        (inbox / "first.csv").rename(inbox / "moved.csv")

    workspace.build(until="hinglish/clean")

    after = audited(lake, workspace.manifest("corpora/hinglish/clean"))
    columns = ["text", "label"] if rebuilt else ["text", "label", "id"]
    assert len(after) == 30
    assert after.select(columns).sort_by("text") == before.select(columns).sort_by("text")
    statuses = [row["status"] for row in workspace.table("corpora/hinglish/raw", "files")]
    assert sorted(statuses) == ["superseded", "used", "used", "used", "used"]
