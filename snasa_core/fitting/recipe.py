"""The one recipe for a model: its preparations in order, and then the fit."""

from dataclasses import replace

import pyarrow as pa

from snasa_core.fitting.aids import trial_of_aids
from snasa_core.fitting.emoji_labeled import EMOJI_LABELED
from snasa_core.fitting.examples import cleaner_of
from snasa_core.fitting.pairs import PAIRS
from snasa_core.fitting.preparation import (
    Preparation,
    Setup,
    Tables,
    classes_table,
    prepare,
    training_data,
)
from snasa_core.fitting.prior.members import Sources
from snasa_core.fitting.prior.scope import WIDENED_BELOW, widened
from snasa_core.fitting.prior.start import starting_model
from snasa_core.fitting.segmented import SEGMENTED
from snasa_core.fitting.sufficiency import own_labels, shortage
from snasa_core.fitting.vectors import VECTORS
from snasa_core.fitting.vocabulary import VOCABULARY
from snasa_core.models.inputs import TrainingData
from snasa_core.models.model import Model
from snasa_core.models.prior import READY
from snasa_core.settings.model import EncoderSettings, ModelSettings
from snasa_core.text.profile import Profile

# These depend on which rows train, so the trial of aids repeats them for each model that it tries.
AFTER_AIDS: list[Preparation] = [VOCABULARY, PAIRS, VECTORS]
RECIPE: list[Preparation] = [SEGMENTED, EMOJI_LABELED, trial_of_aids(AFTER_AIDS), *AFTER_AIDS]


def fit_prepared(tables: Tables, data: TrainingData, setup: Setup) -> Model:
    """The last step: a model from the tables that were made for training, which `data` holds."""
    settings = setup.located
    sources = Sources(tables, setup)
    if shortage(tables):
        model = starting_model(sources)
    else:
        members = sources.members_beside(data)
        if any(member.kind == "encoder" for member in members):
            # The prior has the transformer, and a second one would double the cost of scoring.
            settings = settings.model_copy(update={"encoder": EncoderSettings()})
        model = Model.fit(setup.cleaner, data, settings, members)
        if data.own.sum() < WIDENED_BELOW and any(member.kind == READY for member in members):
            model = replace(model, scope=widened(model.scope, sources.texts, sources.languages))
    if (encoder := setup.located.encoder_name) and settings.takes_encoder:
        from snasa_core.models.neural.pretrained import revision_of

        model.about.encoder_revision = revision_of(encoder)
    rows = (own_labels(tables["train"]), sources.posts)
    texts = pa.chunked_array([chunk for some in rows for chunk in some["text"].chunks], "string")
    return replace(model, profile=Profile.fit(texts))


def fit_model(
    train: pa.Table,
    dev: pa.Table,
    classes: list[str],
    languages: list[str],
    settings: ModelSettings,
    unjudged: Tables | None = None,
) -> Model:
    """Follow the recipe in memory. The first language is the target's, and the rest its helpers'.

    The rows are as `examples` gives them. Those of `train` may be unlabelled, if the kind has a
    preparation that uses such rows. `unjudged` has the tables that `prior` reads.
    """
    setup = Setup(settings, languages, cleaner_of(languages[0]))
    rows = {"train": train, "dev": dev, "classes": classes_table(classes), **(unjudged or {})}
    tables, facts = prepare(RECIPE, rows, setup)
    model = fit_prepared(tables, training_data(tables, setup), setup)
    stages = {name: found.model_dump() for name, found in facts.items()}
    return replace(model, about=model.about.model_copy(update={"stages": stages}))
