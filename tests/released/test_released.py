"""What a user stored with a release opens whole, gives the same labels, and goes on training."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import snasa_core
from snasa_core.models.about import About
from snasa_core.workflows.forgetting.erasure import erase
from snasa_core.workflows.forgetting.plan import plan


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def expected(released):
    return json.loads((released / "expected.json").read_bytes())


@pytest.fixture
def old(released, workspace):
    shutil.copytree(released / "project", workspace.root, dirs_exist_ok=True)
    return workspace


@pytest.mark.parametrize("kind", ["linear", "blend"])
def test_an_exported_model_gives_the_same_answers(kind, released, expected):
    model = snasa_core.load(released / kind)
    assert model.predict(expected["texts"]).tolist() == expected[kind]["labels"]
    found = model.predict_proba(expected["texts"])
    np.testing.assert_allclose(found, expected[kind]["probabilities"], atol=1e-3)


def test_a_project_answers_as_it_did_before_any_run(old, expected):
    file = old.save("texts.csv", [{"text": text} for text in expected["texts"]])
    for name, kind in (("english", "linear"), ("hinglish", "blend")):
        labels = [row["label"] for row in old.lines("predict", file, "--model", name)]
        assert labels == expected[kind]["labels"]
    for now, then in zip(old.json("models"), expected["versions"], strict=True):
        for key in ("model", "version", "promoted", "best", "created", "dev", "decision"):
            assert now[key] == then[key]
    for now, then in zip(old.json("report"), expected["report"], strict=True):
        for key in ("model", "version", "n", "macro_f1", "audit"):
            assert now[key] == then[key]
    assert sum(row["raw_count"] for row in old.lines("trend", "hinglish")) > 100
    assert old.json("explain", "kya mast gaana hai", "--model", "hinglish")["examples"]
    old.snasa("export", "hinglish", "copy")
    assert snasa_core.load(old.root / "copy").predict(expected["texts"]).tolist() == labels


@pytest.mark.slow
def test_a_project_goes_on_training_and_loses_nothing(old, expected, starter):
    dataset = "models/hinglish/dataset"
    tested = {row["text"] for row in old.table(dataset, "test")}
    reviewed = {row["text"] for row in old.table(dataset, "train") if row["file"] == "review.csv"}
    assert tested and reviewed
    served = old.versions("hinglish").promoted

    old.add("hinglish", starter("hinglish")[290:], language="hi-en", file="more.csv")
    old.snasa("run")

    assert old.versions("hinglish").promoted != served
    files = {row["file"]: row["status"] for row in old.table("corpora/hinglish/raw", "files")}
    assert files.pop("first.csv") == "superseded"
    assert set(files.values()) == {"used"}
    assert tested <= {row["text"] for row in old.table(dataset, "test")}
    train = old.table(dataset, "train")
    assert {row["text"] for row in train if row["label_source"] == "review"} == reviewed
    assert sum(month["n"] for month in old.table("models/hinglish/audit", "months")) == 30

    old.snasa("promote", "hinglish", served)
    file = old.save("texts.csv", [{"text": text} for text in expected["texts"]])
    labels = [row["label"] for row in old.lines("predict", file, "--model", "hinglish")]
    assert labels == expected["blend"]["labels"]


def test_the_export_of_a_released_version_spells_out_no_morph_and_answers_the_same(old, expected):
    stored = old.root / "data_lake/models/hinglish/versions" / old.versions("hinglish").promoted
    members = json.loads((stored / "values.json").read_bytes())["classifier"]["members"]
    morphs = members["snasa"]["network"]["morphs"]
    old.snasa("export", "hinglish", "copy")

    content = b"".join(file.read_bytes() for file in (old.root / "copy").iterdir())
    # Some morphs are also words of the card or of the probe texts, or parts of the format.
    innocent = [old.root / "copy/README.md", stored / "model.json", stored / "arrays.npz"]
    ours = b"".join(file.read_bytes() for file in innocent) + About().model_dump_json().encode()
    telling = [one.encode() for one in morphs if len(one) > 5 and one.encode() not in ours]
    assert len(telling) > 200
    assert not [morph for morph in telling if morph in content]
    then, now = (snasa_core.load(folder) for folder in (stored, old.root / "copy"))
    assert now.predict_table(expected["texts"]) == then.predict_table(expected["texts"])


def test_its_models_share_a_mixed_stream(old):
    texts = ["the battery is terrible and I want my money back", "yeh phone bilkul bakwas hai yaar"]
    file = old.save("mixed.csv", [{"text": text} for text in [*texts, "el servicio fue horrible"]])
    rows = old.lines("predict", file, "--model", "hinglish", "--model", "english")
    assert [row["model"] for row in rows] == ["english", "hinglish", "ready"]


@pytest.mark.slow
def test_posts_can_be_forgotten_before_any_run(old):
    posts = old.table("corpora/hinglish/raw", "posts")
    theirs = {row["text"] for row in posts if ("brand", "chai") in row["extra"]}
    erase(old.project, plan(old.project, ("brand", "chai")).journal, lambda: None)

    lake = old.project.lake
    for path in lake.files(""):
        content = lake.content(path)
        if path.endswith(".parquet"):
            content = str(pq.read_table(pa.py_buffer(content)).to_pylist()).encode()
        assert not [text for text in theirs if text.encode() in content], path
    assert len(old.table("corpora/hinglish/raw", "posts")) == len(posts) - len(theirs)
    assert all(version.retiring for version in old.versions("hinglish").versions)
    assert not any(version.retiring for version in old.versions("english").versions)
