"""vectors: word vectors, learned from a model's training texts or read from the user's file."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.engine.work import Stage, Work
from snasa_core.models.vectors.files import read_vectors
from snasa_core.models.vectors.learning import learn_vectors
from snasa_core.project import Project
from snasa_core.stages.corpus.clean import cleaner_for
from snasa_core.stages.prepare.modelling import TOWARDS_TRAINING
from snasa_core.text.words import Words


def settings(project: Project, name: str) -> object:
    model = project.model(name)
    if file := _file(project, name):
        return [
            model.vectors.file,
            project.digest(file),
            cleaner_for(project, model.corpora).settings(),
        ]
    return [model.vector_method, model.vector_width, model.seed]


def build(work: Work) -> None:
    work.carry(*TOWARDS_TRAINING)
    model, train = work.project.model(work.name), work.read("train")
    texts = Words.split(train["clean"])
    if not (file := _file(work.project, work.name)):
        vectors = learn_vectors(texts, model)
    elif file.is_file():
        vectors = read_vectors(file, cleaner_for(work.project, model.corpora), texts)
    else:
        raise SnasaError(f"vectors.file: there is no file {file}. Name one, or remove the key.")
    work.write("vectors", vectors)
    work.write("train", train.filter(train["label"].is_valid()))
    words = vectors.filter(~pc.field("subword"))["word"].combine_chunks()
    work.facts |= {
        "source": file.name if file else model.vector_method,
        "words": len(words),
        "dimensions": vectors["vector"].type.list_size,
        "texts": len(texts),
        "dev_coverage": _coverage(Words.split(work.read("dev")["clean"]), words),
        "train_coverage": _coverage(texts, words),
    }


def _coverage(texts: Words, words: pa.Array) -> float | None:
    """The share of the running words that are among `words`, if there are any."""
    if not len(texts.texts.values):
        return None
    known = pc.is_in(texts.table, words).to_numpy(zero_copy_only=False)
    return round(float(np.mean(known[texts.texts.values])), 4)


def _file(project: Project, name: str) -> Path | None:
    file = project.model(name).vectors.file
    return project.path(file) if file else None


VECTORS = Stage("vectors", 2, build, settings)
