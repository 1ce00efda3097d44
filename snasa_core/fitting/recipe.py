"""The one recipe for a model: its preparations in order, and then the fit."""

from dataclasses import replace

import pyarrow as pa

from snasa_core.fitting.aids import trial_of_aids
from snasa_core.fitting.emoji_labeled import EMOJI_LABELED
from snasa_core.fitting.examples import cleaner_of
from snasa_core.fitting.pairs import PAIRS
from snasa_core.fitting.preparation import Preparation, Setup, classes_table, prepare, training_data
from snasa_core.fitting.segmented import SEGMENTED
from snasa_core.fitting.vectors import VECTORS
from snasa_core.fitting.vocabulary import VOCABULARY
from snasa_core.models.model import Model
from snasa_core.settings.model import ModelSettings

# These depend on which rows train, so the trial of aids repeats them for each model that it tries.
AFTER_AIDS: list[Preparation] = [VOCABULARY, PAIRS, VECTORS]
RECIPE: list[Preparation] = [SEGMENTED, EMOJI_LABELED, trial_of_aids(AFTER_AIDS), *AFTER_AIDS]


def fit_model(
    train: pa.Table,
    dev: pa.Table,
    classes: list[str],
    languages: list[str],
    settings: ModelSettings,
) -> Model:
    """Follow the recipe in memory. The first language is the target's, and the rest its helpers'.

    The rows are as `examples` gives them. Those of `train` may be unlabelled, if the kind has a
    preparation that uses such rows.
    """
    setup = Setup(settings, languages, cleaner_of(languages[0]))
    rows = {"train": train, "dev": dev, "classes": classes_table(classes)}
    tables, facts = prepare(RECIPE, rows, setup)
    model = Model.fit(setup.cleaner, training_data(tables, setup), setup.located)
    stages = {name: found.model_dump() for name, found in facts.items()}
    return replace(model, about=model.about.model_copy(update={"stages": stages}))
