"""aids: the training rows, less the helper corpora and emoji labels that a trial finds useless.

The trial fits small models, one without any aid and one with each, and compares them. They are
blends, or only their linear members if rows are so few that each model needs folds.
"""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from snasa_core.fitting.preparation import (
    Preparation,
    Setup,
    Tables,
    classes_of,
    prepare,
    training_data,
)
from snasa_core.fitting.sufficiency import shortage
from snasa_core.models.inputs import OWN, SMALL_DEV, TrainingData, sources_of
from snasa_core.models.protocol import classifier_of
from snasa_core.stats.calibration import balanced_log_loss
from snasa_core.stats.metrics import paired_difference

MOST_TRAINED, MOST_JUDGED, MOST_OF_AID = 1500, 2000, 6000  # rows
FEWEST_OF_AID = 20  # rows; fewer cannot be told from noise, and are left out
FEWEST_OF_CLASS = 5  # groups of near-duplicates, so that a rare class is not missed
LEAST_GAIN = 0.001  # in log loss; less is not worth the longer training
GAINS = pa.schema(
    {"aid": pa.string(), "rows": pa.int64(), "used": pa.bool_(), "judged_on": pa.int64()}
    | dict.fromkeys(
        ["log_loss_gain", "difference", "difference_low", "difference_high"], pa.float64()
    )
)
log = logging.getLogger(__name__)


class Gain(BaseModel):
    aid: str
    rows: int
    used: bool = False  # whether it lowered the held-out log loss
    judged_on: int | None = None
    log_loss_gain: float | None = None
    difference: float | None = None  # in macro-F1
    difference_low: float | None = None
    difference_high: float | None = None


class AidsFacts(BaseModel):
    gains: list[Gain]


class _Trial:
    """A sample of the target's rows to train on, and others to judge by."""

    def __init__(self, later: Sequence[Preparation], tables: Tables, setup: Setup) -> None:
        self.later = later
        self.tables = tables = {name: rows for name, rows in tables.items() if name != "dropped"}
        self.setup = setup.with_settings(
            encoder=setup.settings.encoder.model_copy(update={"tuning_minutes": 0}),
            training=setup.settings.training.model_copy(update={"patience": 1}),
        )
        self.rows = pa.concat_tables([tables["train"], tables["dev"]], promote_options="default")
        self.data = data = training_data(tables, self.setup)
        self.trained = _sample(data)
        untrained = data.own & data.drawn & ~self.trained
        spare = np.concatenate([np.flatnonzero(data.dev), np.flatnonzero(untrained)])
        self.judged = np.sort(spare[:MOST_JUDGED])
        if len(self.judged) < SMALL_DEV and not setup.settings.encoder_name:
            # Folds would take four networks for each model, and with so few rows the network has
            # too little say in a blend to change the verdict.
            self.setup = self.setup.with_settings(kind="linear")

    def held_out(self, aid: str | None) -> tuple[np.ndarray, np.ndarray]:
        """The labels of the held-out rows, and their probabilities by a model with this aid."""
        log.info("A trial %s", f"with {aid}" if aid else "without any aid")
        data = self.data
        # An aid's copy of a row that it is judged on would give the label away.
        unlike = ~np.isin(data.groups, data.groups[data.sources == OWN])
        chosen = self.trained.copy()
        chosen[np.flatnonzero((data.sources == aid) & unlike)[:MOST_OF_AID]] = True

        # As in training, emoji labels together weigh no more than the target's own.
        weights, given = data.weights[chosen], data.given[chosen]
        share = min(1.0, self.trained.sum() / max(weights[~given].sum(), 1))
        weights = weights * np.where(given, 1, share).astype(np.float32)
        train = self.rows.filter(chosen).drop_columns("weight").append_column("weight", [weights])

        rows = {"train": train, "dev": self.rows.take(self.judged)}
        tables, _ = prepare(self.later, {**self.tables, **rows}, self.setup)
        some, settings = training_data(tables, self.setup), self.setup.located
        return some.truth, classifier_of(settings.kind).fit(some, settings).held_out


def _sample(data: TrainingData) -> np.ndarray:
    """A near-duplicate key is a hash, so its order is a random one that keeps groups together."""
    last = np.sort(data.groups[data.own])[:MOST_TRAINED][-1]
    sample = data.own & (data.groups <= last)
    for label in range(len(data.classes)):
        first = np.unique(data.groups[data.own & (data.labels == label)])[:FEWEST_OF_CLASS]
        sample |= data.own & np.isin(data.groups, first)
    return sample


def choose_aids(
    later: Sequence[Preparation], tables: Tables, setup: Setup
) -> tuple[Tables, AidsFacts]:
    train = tables["train"]
    sources = sources_of(train)
    aids = sorted(set(sources.tolist()) - {OWN})
    gains = {aid: Gain(aid=aid, rows=(sources == aid).sum()) for aid in aids}
    tried = [aid for aid in aids if gains[aid].rows >= FEWEST_OF_AID]
    if shortage(tables):  # Nothing can be judged yet.
        tried = []
    if tried:
        trial = _Trial(later, tables, setup)
        truth, without = trial.held_out(None)
    for aid in tried:
        _, helped = trial.held_out(aid)
        gain = balanced_log_loss(truth, without) - balanced_log_loss(truth, helped)
        guesses = helped.argmax(axis=1), without.argmax(axis=1)
        gains[aid] = Gain(
            aid=aid,
            rows=gains[aid].rows,
            used=gain > LEAST_GAIN,
            judged_on=len(truth),
            log_loss_gain=gain,
            **paired_difference(truth, *guesses, len(classes_of(tables))),
        )
    used = [aid for aid in aids if gains[aid].used]
    made = {
        "gains": pa.Table.from_pylist([gain.model_dump() for gain in gains.values()], GAINS),
        "train": train.filter(np.isin(sources, [OWN, *used])),
    }
    return made, AidsFacts(gains=list(gains.values()))


def trial_of_aids(later: Sequence[Preparation]) -> Preparation[AidsFacts]:
    """`later` are the preparations between this one and the fit."""

    def needed(setup: Setup) -> list[Preparation]:
        return [one for one in later if one.name in setup.settings.stages]

    return Preparation(
        name="aids",
        version=2,
        description=(
            "One row per helper corpus, and one for the emoji labels: what it gained in a trial on "
            "a subsample. Those that gained nothing are left out of the `train` table beside it."
        ),
        run=partial(choose_aids, later),
        reads=None,
        settings=lambda setup: [
            setup.fitting_settings(),
            [[one.version, one.settings(setup)] for one in needed(setup)],
        ],
        files=lambda setup: [
            *setup.encoder_files(),
            *(file for one in needed(setup) for file in one.files(setup)),
        ],
        tables={"gains": GAINS, "train": None},
        for_training=["train"],
        facts=AidsFacts,
        trains=True,
    )
