"""Each kind of stored file is cut short, overwritten in part, and deleted."""

import json
import logging
import re
import shutil

import pytest

import snasa_core
from snasa_core.base import files
from snasa_core.base.errors import SnasaError
from snasa_core.engine.build import damage
from snasa_core.project.registry import Registry
from snasa_core.stages.graph import steps


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def overwrite(file):
    """The size stays, so only a reader can tell."""
    content = file.read_bytes()
    file.write_bytes(content[:-20] + b"\xff" * 20)


def delete(file):
    file.unlink()


@pytest.fixture
def built(trained, caplog, monkeypatch):
    trained.build()
    # The command's own set-up of logging may have run in this process.
    monkeypatch.setattr(logging.getLogger("snasa_core"), "propagate", True)
    return trained


def stored(workspace):
    """The content of each table, and the served model's answers."""
    project = workspace.project
    manifests = [project.lake.manifest(step.path) for step in steps(project.config)]
    tables = {
        (one.step, name): repr(project.lake.read(one, name).to_pylist())
        for one in manifests
        for name in one.tables
    }
    model = Registry(project, "en").load()
    return tables, model.about.version, model.predict_proba(["I love it", "bad"]).tolist()


def one_of_each_kind(lake):
    """A part and the manifest of every step, and every other file."""
    kinds = {}
    for file in sorted(lake.rglob("*")):
        name = file.relative_to(lake).as_posix()
        if file.is_file() and not name.startswith("inbox/"):
            kinds.setdefault(re.sub(r"[^/]*-[0-9a-f]{16}", "", name), file)
    return list(kinds.values())


@pytest.mark.slow
@pytest.mark.parametrize("harm", [truncate, delete])
def test_every_kind_of_file_is_rebuilt_with_a_note(built, harm, caplog):
    before = stored(built)
    chosen = one_of_each_kind(built.root / "data_lake")
    assert {"seen.npz", "model.json", "versions.json", "en.html"} < {file.name for file in chosen}
    for file in chosen:
        caplog.clear()
        harm(file)
        built.build()
        assert file.exists(), file
        # A step without a manifest looks like one that is new.
        is_silent = harm is delete and file.name == "manifest.json"
        assert is_silent or str(file) in caplog.text, file
        assert not damage(built.project, steps(built.project.config)), file
    assert stored(built) == before and not built.build()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["arrays.npz", "values.json", "model.json"])
def test_a_model_file_that_keeps_its_size_is_named_and_then_rebuilt(built, name):
    before = stored(built)
    (file,) = built.root.glob(f"data_lake/models/en/versions/*/{name}")
    overwrite(file)
    assert f"{file} is damaged" in built.refused("predict", "en.csv")
    built.build()
    assert stored(built) == before


@pytest.mark.slow
def test_one_run_mends_the_damage_that_it_meets(built):
    before = stored(built)
    for pattern in ("corpora/en/clean/posts-*", "models/en/versions/*/seen.npz"):
        overwrite(*built.root.glob(f"data_lake/{pattern}"))
    for step in ("validation", "predictions"):
        shutil.rmtree(built.root / "data_lake/models/en" / step)
    built.snasa("run")
    assert stored(built) == before


@pytest.fixture
def rolled_back(built):
    built.first = built.versions("en").promoted
    built.set("models.en", seed=1)
    built.build()
    Registry(built.project, "en").pin(built.first)
    built.build()
    return built


@pytest.mark.slow
def test_a_lost_list_of_versions_keeps_the_users_choice(rolled_back):
    before = rolled_back.versions("en")
    folder = rolled_back.root / "data_lake/models/en"
    (folder / "versions.json").unlink()
    assert rolled_back.versions("en") == before and before.pinned

    as_released = json.loads((folder / "promoted/manifest.json").read_text()) | {"memo": {}}
    (folder / "promoted/manifest.json").write_text(json.dumps(as_released))
    truncate(folder / "versions.json")
    rolled_back.build()
    after = rolled_back.versions("en")
    assert (after.promoted, after.pinned, len(after.versions)) == (rolled_back.first, True, 2)


@pytest.mark.slow
def test_an_earlier_version_is_named_with_a_way_out_that_works(rolled_back):
    file = rolled_back.root / f"data_lake/models/en/versions/{rolled_back.first}/model.json"
    truncate(file)
    with pytest.raises(SnasaError) as caught:
        rolled_back.build()
    said = rolled_back.refused("predict", "en.csv")
    assert said == str(caught.value) and f"{file} is damaged" in said
    for command in re.findall(r"`snasa (.*?)`", said):
        rolled_back.snasa(*command.split())
    assert len(rolled_back.lines("predict", "en.csv")) == 360 and not rolled_back.build()


@pytest.mark.slow
def test_the_record_of_a_sheet_is_named_with_a_way_out_that_works(built):
    built.drop("en", "new.csv", [{"text": f"{word} news"} for word in ("good", "old", "bad")])
    built.build()
    built.snasa("review", "en", "--audit", "1", "-o", "first.csv")
    (file,) = built.root.glob("data_lake/corpora/en/sheets/audit/*")
    truncate(file)
    again = "review", "en", "--audit", "1", "-o", "second.csv"
    assert f"{file} is damaged. Restore it, or delete it" in built.refused(*again)
    file.unlink()
    built.snasa(*again)


@pytest.mark.parametrize("name", ["arrays.npz", "examples.parquet"])
def test_a_damaged_model_is_not_exported(trained, name):
    truncate(*trained.root.glob(f"data_lake/models/en/versions/*/{name}"))
    assert f"{name} is damaged" in trained.refused("export", "en", "out", "--with-examples")
    assert not (trained.root / "out").exists()


def test_an_export_that_is_stopped_or_killed_blocks_no_retry(trained):
    def interrupted():
        yield "README.md", b"card"
        raise KeyboardInterrupt

    target = trained.root / "out"
    with pytest.raises(KeyboardInterrupt):
        files.export_files(target, interrupted())
    assert not target.exists()
    (target / f".{'0' * 32}.tmp").mkdir(parents=True)
    trained.snasa("export", "en", "out", "--with-examples")
    assert not list(target.glob(".*"))

    truncate(target / "examples.parquet")
    with pytest.raises(SnasaError, match=r"examples\.parquet is damaged"):
        snasa_core.load(target).explain(["good"])
