import shutil

import numpy as np
import pytest

import snasa_core
from snasa_core.base.errors import SnasaError
from snasa_core.models.neural import encoder
from snasa_core.project import shared_weights
from snasa_core.project.registry import Registry
from snasa_core.workflows.status import status_of
from snasa_core.workflows.tidying import tidy

pytestmark = pytest.mark.slow
TEXTS = ["What a GREAT day", "awful service"]


@pytest.fixture(scope="module")
def _two_versions(new_workspace, starter, tiny_encoder):
    made, rows = new_workspace(), starter("english")
    made.add("en", rows[:200], "--kind", "encoder", "--encoder", tiny_encoder)
    made.set("models.en.training", epochs=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "_better", lambda frozen, tuned, truth: tuned)
        made.build(until="promoted")
        made.after_one = shared(made)
        made.drop("en", "more.csv", rows[200:260])
        made.build(until="promoted")
    return made


@pytest.fixture
def two_versions(_two_versions, tmp_path):
    return _two_versions.copy(tmp_path / "project")


def shared(workspace):
    return sorted((workspace.root / "data_lake/pretrained").glob("*"))


def served_folder(workspace):
    return workspace.root / "data_lake/models/en/versions" / workspace.versions("en").promoted


def test_a_further_version_stores_only_what_was_tuned(_two_versions):
    assert len(_two_versions.versions("en").versions) == 2
    assert shared(_two_versions) == _two_versions.after_one != []
    with np.load(served_folder(_two_versions) / "arrays.npz") as arrays:
        matrices = [name for name in arrays if "backbone/" in name and arrays[name].ndim > 1]
    assert matrices and all("encoder.layer.1." in name for name in matrices)


def test_status_counts_the_shared_weights_apart(_two_versions):
    files = _two_versions.project.lake.files("pretrained")
    size = sum(size for size, *_ in files.values())
    assert status_of(_two_versions.project).disk["pretrained"] == size > 0


def test_an_export_stands_alone_and_a_copied_version_says_that_it_does_not(two_versions, tmp_path):
    expected = Registry(two_versions.project, "en").load().predict_proba(TEXTS)
    in_place = snasa_core.load(served_folder(two_versions))
    np.testing.assert_array_equal(in_place.predict_proba(TEXTS), expected)
    two_versions.snasa("export", "en", tmp_path / "export")
    copied = shutil.copytree(served_folder(two_versions), tmp_path / "copied")
    shutil.rmtree(two_versions.root)
    found = snasa_core.load(tmp_path / "export").predict_proba(TEXTS)
    np.testing.assert_allclose(found, expected, atol=0.01)
    with pytest.raises(SnasaError, match="stands alone with `snasa export"):
        snasa_core.load(copied)


def test_empty_and_huge_texts_are_scored_and_explained(_two_versions):
    model = Registry(_two_versions.project, "en").load()
    texts = ["", " ", "😍😍", "@someone https://example.com", "so good " * 5000]
    np.testing.assert_allclose(model.predict_proba(texts).sum(axis=1), 1, atol=1e-5)
    assert [one.label for one in model.explain(texts)] == model.predict(texts).tolist()
    assert model.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize("fault", ["gone", "damaged"])
def test_a_lost_shared_file_is_named_and_made_again(fault, two_versions):
    file = min(shared(two_versions))
    content = file.read_bytes()
    file.unlink()
    if fault == "damaged":
        file.write_bytes(content[:200] + b"!" * 100 + content[300:])
    with pytest.raises(SnasaError, match=f"{file.name} is {fault}"):
        Registry(two_versions.project, "en").load()
    tidy(two_versions.project)
    two_versions.build(until="promoted")
    assert len(Registry(two_versions.project, "en").load().predict(TEXTS)) == 2


def test_a_version_that_is_pruned_meanwhile_does_not_stop_the_tidying(two_versions, monkeypatch):
    before, needed_by = shared(two_versions), shared_weights.needed_by
    pruned = two_versions.versions("en").versions[0].id

    def after_pruning(lake, folder):
        if folder.endswith(pruned):
            lake.remove_folder(folder)
        return needed_by(lake, folder)

    (two_versions.root / "data_lake/pretrained/stray.npz").write_bytes(b"")
    monkeypatch.setattr(shared_weights, "needed_by", after_pruning)
    shared_weights.remove_unneeded(two_versions.project)
    assert shared(two_versions) == before


def test_shared_weights_go_with_the_last_version_that_needs_them(two_versions):
    before = shared(two_versions)
    (two_versions.root / "data_lake/pretrained/stray.npz").write_bytes(b"")
    tidy(two_versions.project)
    assert shared(two_versions) == before
    two_versions.snasa("remove", "en", "--yes")
    assert shared(two_versions) == []
