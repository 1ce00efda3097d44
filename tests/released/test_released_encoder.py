"""A release's encoder read cleaned words, kept every layer, and lay whole in each version."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import snasa_core
from snasa_core.project.registry import Registry
from snasa_core.workflows.tidying import tidy

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("0.1.0-encoder.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def old(released, workspace):
    shutil.copytree(released / "project", workspace.root, dirs_exist_ok=True)
    return workspace


@pytest.fixture(scope="module")
def check_answers(released):
    expected = json.loads((released / "expected.json").read_bytes())

    def check(model):
        # A CPU that computes in bfloat16 moves the probabilities a little.
        found = model.predict_proba(expected["texts"])
        np.testing.assert_allclose(found, expected["probabilities"], atol=0.02)

    return check


def test_an_exported_encoder_gives_the_same_answers(released, check_answers):
    check_answers(snasa_core.load(released / "encoder"))


def test_a_version_and_its_export_answer_as_they_did_before_any_run(old, check_answers):
    check_answers(Registry(old.project, "hinglish").load())
    assert old.json("explain", "kya mast gaana hai")["examples"]
    old.snasa("export", "hinglish", "copy")
    check_answers(snasa_core.load(old.root / "copy"))


def test_the_project_goes_on_training_and_can_go_back(old, starter, check_answers):
    served = old.versions("hinglish").promoted
    old.drop("hinglish", "more.csv", starter("hinglish")[200:260])
    old.build(until="promoted")
    tidy(old.project)

    registry = Registry(old.project, "hinglish")
    newest = old.versions("hinglish").versions[-1].id
    assert registry.shared_files(newest)
    assert len(registry.load(newest).predict(["kya baat hai"])) == 1
    old.snasa("promote", "hinglish", served)
    check_answers(registry.load())
