"""Train a model on rows in memory, with the functions that the pipeline's stages call."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from snasa_core.data.keys import text_keys
from snasa_core.fitting import trial
from snasa_core.fitting.preparing import morphs_of, prepared
from snasa_core.models.inputs import TrainingData
from snasa_core.models.model import Model, strings
from snasa_core.settings.model import ModelSettings
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.lexicon import Lexicon, lexicon_files
from snasa_core.text.spelling import Spelling


def cleaner_of(language: str) -> Cleaner:
    return Cleaner(Spelling.of([language]))


def examples(
    texts: Iterable[str], labels: Iterable[str | None], language: str, helper: bool = False
) -> pa.Table:
    """Rows with those of `dataset`'s columns that training reads."""
    array = strings(texts).cast(pa.string())
    text_key, near_key = text_keys(array)
    label = pa.array(labels, pa.string(), from_pandas=True)
    constant = {"label_source": "given", "weight": np.float32(1), "helper": helper}
    return pa.table(
        {"text": array, "clean": cleaner_of(language)(array).join()}
        | {"label": label, "given_label": label}
        | {"text_key": text_key, "near_key": near_key, "corpus": pa.repeat(language, len(array))}
        | {name: pa.repeat(value, len(array)) for name, value in constant.items()}
    )


def fit_model(
    train: pa.Table,
    dev: pa.Table,
    classes: list[str],
    languages: list[str],
    settings: ModelSettings,
) -> Model:
    """The first language is the target's, and any others are its helpers'."""
    cleaner = cleaner_of(languages[0])
    lexicon = Lexicon.of(lexicon_files(settings.lexicons, languages, Path()), cleaner.spelling)
    data = TrainingData.of(classes, train, dev, settings.seed, lexicon)
    stages, gains = settings.stages, []
    if "segmented" in stages:
        own, helping = (data.words.take(np.flatnonzero(rows)) for rows in (data.own, data.helper))
        data = replace(data, morphs=morphs_of(own, helping, settings))
    if "aids" in stages:
        gains = trial.gains(data, settings)
        data = data.take(trial.kept(data.sources, gains))
    model = Model.fit(cleaner, prepared(data, settings), settings)
    model.about["stages"] = {"aids": {"gains": gains}}
    return model
