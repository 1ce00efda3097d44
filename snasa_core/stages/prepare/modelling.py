"""What the stages of a model hand to the functions that train it."""

import hashlib
from dataclasses import replace
from importlib.resources.abc import Traversable
from pathlib import Path

import pyarrow as pa

from snasa_core.engine.work import Work
from snasa_core.models.inputs import TrainingData
from snasa_core.models.vectors.table import Vectors
from snasa_core.project import Project
from snasa_core.project.config import ModelConfig
from snasa_core.stages.corpus.clean import cleaner_for
from snasa_core.text.lexicon import Lexicon, lexicon_files
from snasa_core.text.words import Words

# The tables that go on towards the model. Test rows are not among them.
TOWARDS_TRAINING = ("train", "dev", "intended", "morphs", "vocabulary", "vectors")


def training_data(work: Work, train: pa.Table) -> TrainingData:
    """With whatever the stages so far have made."""
    tables, model = work.inputs[0].tables, work.project.model(work.name)
    classes, seed = work.found("dataset")["classes"], model.seed
    lexicon = lexicon_of(work.project, work.name)
    return replace(
        TrainingData.of(classes, train, work.read("dev"), seed, lexicon),
        intended=Words.split(work.read("intended")["clean"]) if "intended" in tables else None,
        morphs=morphs(work) if "morphs" in tables else {},
        vocabulary=work.read("vocabulary", ["key"]) if "vocabulary" in tables else None,
        vectors=Vectors.of(work.read("vectors")) if "vectors" in tables else None,
        pairs=work.read("pairs", ["round", "block", "left", "right", "y"])
        if "pairs" in tables
        else None,
    )


def morphs(work: Work) -> dict[str, float]:
    return dict(zip(*work.read("morphs").to_pydict().values(), strict=True))


def located(project: Project, name: str) -> ModelConfig:
    """The model's settings, with the folder of an encoder or parser found from the project's."""
    model, changes = project.model(name), dict[str, object]()
    if folder := _folder(project, model.encoder_name):
        changes["encoder"] = model.encoder.model_copy(update={"model": str(folder)})
    return model.model_copy(
        update=changes | {"parser": str(_folder(project, model.parser) or model.parser)}
    )


def lexicon_of(project: Project, name: str) -> Lexicon:
    spelling = cleaner_for(project, project.model(name).corpora).spelling
    return Lexicon.of(_lexicons(project, name), spelling)


def lexicon_hashes(project: Project, name: str) -> list[str]:
    return [
        hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else "missing"
        for file in _lexicons(project, name)
    ]


def fitting_settings(project: Project, name: str) -> object:
    """All but the rows that decides what is fitted."""
    model = project.model(name)
    folder = _folder(project, model.encoder_name)
    files = sorted(file for file in folder.iterdir() if file.is_file()) if folder else []
    return [
        model.model_dump(include={"kind", "seed", "training", "encoder", "parser"}),
        [model.reads, model.strict_cleaning, model.whole_grid],
        model.encoder_name,
        [(file.name, project.digest(file)) for file in files],
        lexicon_hashes(project, name),
    ]


def _folder(project: Project, name: str | None) -> Path | None:
    folder = project.path(name) if name else None
    return folder if folder and folder.is_dir() else None


def _lexicons(project: Project, name: str) -> list[Traversable]:
    model = project.model(name)
    languages = [project.corpus(corpus).language for corpus in model.corpora + model.helpers]
    return lexicon_files(model.lexicons, languages, project.root)
