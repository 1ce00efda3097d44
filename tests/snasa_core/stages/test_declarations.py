"""All that the pipeline knows of a stage follows from its one declaration."""

import importlib
import sys

import pytest

from assets.lineage import project_assets
from snasa_core import SentimentClassifier
from snasa_core.base.errors import SnasaError
from snasa_core.engine.build import inputs_of
from snasa_core.fitting import recipe
from snasa_core.project.registry import Registry
from snasa_core.settings.kinds import KINDS, Kind
from snasa_core.stages.graph import scoring, steps

TOY_STAGE = '''
"""cues: the words that a file of the project lists."""

import pyarrow as pa
from pydantic import BaseModel

from snasa_core.fitting.preparation import Preparation


class CuesFacts(BaseModel):
    words: int


def read_cues(tables, setup):
    words = setup.path("cues.txt").read_text().split()[: setup.settings.segmentation.words]
    return {"cues": pa.table({"word": words})}, CuesFacts(words=len(words))


def cues_are_lower_case(tables):
    """The cleaner leaves no capitals."""
    return None if all(w.islower() for w in tables["cues"]["word"].to_pylist()) else "A capital."


CUES = Preparation(
    name="cues",
    version=1,
    description="One row per cue.",
    run=read_cues,
    reads=[],
    settings=lambda setup: setup.settings.segmentation.words,
    files=lambda setup: [setup.path("cues.txt")],
    tables={"cues": pa.schema({"word": pa.string()})},
    for_training=["cues"],
    facts=CuesFacts,
    blocking=[cues_are_lower_case],
)
'''
TOY_KIND = '''
"""A text with a cue is of the last class, and any other of the first."""

from dataclasses import dataclass

import numpy as np

from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State


@dataclass(frozen=True)
class Toy:
    cues: list[str]
    classes: int

    @classmethod
    def fit(cls, data, settings):
        model = cls(data.prepared["cues"]["word"].to_pylist(), len(data.classes))
        found = model.predict_proba(data.words)
        return Fitted(model, np.concatenate([found[mask] for mask in data.held_out]), [])

    def predict_proba(self, texts):
        cued = np.array([bool(set(words) & set(self.cues)) for words in texts.lists().to_pylist()])
        return 0.5 * np.eye(self.classes)[np.where(cued, -1, 0)] + 0.5 / self.classes

    def save(self):
        return State(vars(self), {})

    @classmethod
    def load(cls, state):
        return cls(**state.values)
'''


@pytest.fixture
def toys(tmp_path, monkeypatch):
    """One new file each, and one line each: in the recipe, and in the table of kinds."""
    for package, source in (("fitting", TOY_STAGE), ("models", TOY_KIND)):
        (tmp_path / package).mkdir()
        (tmp_path / package / "toy.py").write_text(source)
        module = importlib.import_module(f"snasa_core.{package}")
        monkeypatch.setattr(module, "__path__", [*module.__path__, str(tmp_path / package)])
    recipe.RECIPE.append(importlib.import_module("snasa_core.fitting.toy").CUES)
    monkeypatch.setitem(KINDS, "toy", Kind("toy.Toy", ("cues",)))
    yield
    recipe.RECIPE.pop()
    for package in ("fitting", "models"):
        sys.modules.pop(f"snasa_core.{package}.toy", None)


def test_a_new_stage_and_kind_need_nothing_but_their_declarations(
    toys, workspace, starter, monkeypatch
):
    rows, cues = starter("english")[:90], workspace.root / "cues.txt"
    cues.write_text("love")
    workspace.add("en", rows)
    workspace.set("models.en", kind="toy")
    workspace.build(until="trained")
    registry, first = Registry(workspace.project, "en"), workspace.facts("models/en/trained")
    assert list(registry.load(first["version"]).predict(["love", "zebra"])) == [
        "positive",
        "negative",
    ]
    assert registry.about(first["version"]).stages["cues"] == {"words": 1}
    (asset,) = (one for one in project_assets(workspace.project) if one.key.path == ["en", "cues"])
    assert [check.name for check in asset.check_specs] == ["cues_are_lower_case"]

    cues.write_text("love zebra")
    assert workspace.build(until="trained") == ["models/en/cues", "models/en/trained"]
    second = workspace.facts("models/en/trained")["version"]
    assert second != first["version"]
    assert list(registry.load(second).predict(["zebra"])) == ["positive"]

    workspace.set("models.en.segmentation", words=1)
    assert workspace.build(until="trained") == ["models/en/cues", "models/en/trained"]
    third = workspace.facts("models/en/trained")["version"]
    assert list(registry.load(third).predict(["zebra"])) == ["negative"]

    monkeypatch.chdir(workspace.root)
    estimator = SentimentClassifier("en", kind="toy")
    estimator.fit([row["text"] for row in rows], [row["label"] for row in rows])
    assert list(estimator.predict(["zebra"])) == ["positive"]

    cues.write_text("Love")
    with pytest.raises(SnasaError, match="A capital"):
        workspace.build(until="trained")


def test_every_stage_that_a_kind_names_is_in_the_recipe():
    named = {stage for kind in KINDS.values() for stage in kind.stages}
    assert named <= {preparation.name for preparation in recipe.RECIPE}


@pytest.fixture
def blend(workspace, starter):
    rows = starter("english")
    workspace.add("es", starter("spanish")[:30], "--no-model", language="es")
    workspace.add("en", rows[:60], "--with", "es", "--test", workspace.save("t.csv", rows[60:80]))
    workspace.hurry("en")
    workspace.build()
    return workspace


def test_a_stage_runs_again_only_if_what_it_reads_has_changed(blend, starter):
    def stages():
        return [path.split("/")[2] for path in blend.build() if path.startswith("models/")]

    versions = blend.versions("en").versions
    blend.drop("en", "test/more.csv", starter("english")[80:100])
    rebuilt = stages()
    assert {"dataset", "evaluation"} < set(rebuilt)
    assert not {"segmented", "emoji_labeled", "aids", "pairs", "baseline"} & set(rebuilt)
    assert blend.versions("en").versions == versions

    blend.set("models.en.segmentation", words=20)
    rebuilt = stages()
    assert {"segmented", "vocabulary", "trained"} < set(rebuilt)
    assert not {"dataset", "emoji_labeled", "baseline", "doubts"} & set(rebuilt)
    assert len(blend.versions("en").versions) == 2

    every = steps(blend.project.config)
    reading_test = [
        step.stage.name
        for step in every
        if any("test" in one.tables for one in inputs_of(blend.project, step))
    ]
    assert reading_test == ["vocabulary", "evaluation"]
    assert not any(step.stage.for_training or step.stage.queue == "gpu" for step in scoring(every))
