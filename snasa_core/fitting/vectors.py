"""vectors: word vectors, learned from a model's training texts or read from the user's file."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.base.errors import SnasaError
from snasa_core.fitting.preparation import Preparation, Setup, Tables
from snasa_core.models.vectors.files import read_vectors
from snasa_core.models.vectors.learning import learn_vectors
from snasa_core.text.words import Words


class VectorsFacts(BaseModel):
    source: str  # a file's name, or a method
    words: int
    dimensions: int
    texts: int
    dev_coverage: float | None
    train_coverage: float | None = None


def find_vectors(tables: Tables, setup: Setup) -> tuple[Tables, VectorsFacts]:
    train = tables["train"]
    texts = Words.split(train["clean"])
    file = next(iter(_files(setup)), None)
    if file is None:
        vectors = learn_vectors(texts, setup.settings)
    elif file.is_file():
        vectors = read_vectors(file, setup.cleaner, texts)
    else:
        raise SnasaError(f"vectors.file: there is no file {file}. Name one, or remove the key.")
    words = vectors.filter(~pc.field("subword"))["word"].combine_chunks()
    made = {"vectors": vectors, "train": train.filter(train["label"].is_valid())}
    return made, VectorsFacts(
        source=file.name if file else str(setup.settings.vector_method),
        words=len(words),
        dimensions=vectors["vector"].type.list_size,
        texts=len(texts),
        dev_coverage=_coverage(Words.split(tables["dev"]["clean"]), words),
        train_coverage=_coverage(texts, words),
    )


def _coverage(texts: Words, words: pa.Array) -> float | None:
    """The share of the running words that are among `words`, if there are any."""
    if not len(texts.texts.values):
        return None
    known = pc.is_in(texts.table, words).to_numpy(zero_copy_only=False)
    return round(float(np.mean(known[texts.texts.values])), 4)


def _settings(setup: Setup) -> object:
    settings = setup.settings
    if settings.vectors.file:
        return setup.cleaner.settings()
    return [settings.vector_method, settings.vector_width, settings.seed]


def _files(setup: Setup) -> list[Path]:
    file = setup.settings.vectors.file
    return [setup.path(file)] if file else []


VECTORS = Preparation(
    name="vectors",
    version=2,
    description=(
        "One row per word, or fastText subword, with its vector: learned from the labelled and "
        "unlabelled training texts, or read from a file."
    ),
    run=find_vectors,
    reads=["train", "dev"],
    settings=_settings,
    files=_files,
    tables={"vectors": None, "train": None},
    for_training=["vectors", "train"],
    facts=VectorsFacts,
)
