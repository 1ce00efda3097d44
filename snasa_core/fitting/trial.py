"""Whether a helper corpus, or the emoji labels, help: small models with and without, compared."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from snasa_core.fitting.preparing import prepared
from snasa_core.models.inputs import OWN, TrainingData
from snasa_core.models.protocol import classifier_of
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import merit
from snasa_core.stats.metrics import paired_difference

TRAINED_ON, JUDGED_ON, AID_ROWS = 1500, 2000, 6000  # at most
FEWEST = 20  # rows of an aid; fewer cannot be told from noise, and are left out
log = logging.getLogger(__name__)


def gains(data: TrainingData, settings: ModelSettings) -> list[dict[str, Any]]:
    """A row for each aid. It is `used` if it lowers the held-out log loss."""
    aids = sorted(set(data.sources.tolist()) - {OWN})
    if not aids:
        return []
    # A near-duplicate key is a hash, so its order is a random one that keeps groups together.
    keys = np.sort(data.groups[data.own])
    trained = data.own & (data.groups <= keys[:TRAINED_ON][-1])
    for label in range(len(data.classes)):  # a rare class must not be missed
        rare = np.unique(data.groups[data.own & (data.labels == label)])[:5]
        trained |= data.own & np.isin(data.groups, rare)
    untrained = data.own & data.drawn & ~trained
    spare = np.concatenate([np.flatnonzero(data.dev), np.flatnonzero(untrained)])
    data = replace(data, dev=np.isin(np.arange(len(trained)), spare[:JUDGED_ON]))
    # An aid's copy of a row that it is judged on would give the label away.
    unlike = ~np.isin(data.groups, data.groups[data.sources == OWN])
    frozen = settings.encoder.model_copy(update={"tuned_layers": 0})
    brief = settings.training.model_copy(update={"patience": 1})
    settings = settings.model_copy(update={"encoder": frozen, "training": brief})

    def held_out(aid: str | None) -> tuple[np.ndarray, np.ndarray]:
        log.info("A trial %s", f"with {aid}" if aid else "without any aid")
        rows = trained | data.dev
        rows[np.flatnonzero((data.sources == aid) & unlike)[:AID_ROWS]] = True
        some = data.take(rows)
        # As in training, emoji labels together weigh no more than the target's own.
        share = min(1.0, some.own.sum() / max(some.weights[~some.given].sum(), 1))
        weights = some.weights * np.where(some.given, 1, share).astype(np.float32)
        some = prepared(replace(some, weights=weights), settings)
        return some.truth, classifier_of(settings.kind).fit(some, settings).held_out

    sizes = {aid: int((data.sources == aid).sum()) for aid in aids}
    found = {aid: {"aid": aid, "rows": size, "used": False} for aid, size in sizes.items()}
    if tried := [aid for aid in aids if sizes[aid] >= FEWEST]:
        truth, without = held_out(None)
    for aid in tried:
        helped = held_out(aid)[1]
        gain = merit(truth, without) - merit(truth, helped)
        found[aid] |= {"used": gain > 0, "log_loss_gain": gain, "judged_on": len(truth)}
        guesses = helped.argmax(axis=1), without.argmax(axis=1)
        found[aid] |= paired_difference(truth, *guesses, len(data.classes))
    return list(found.values())


def kept(sources: np.ndarray, found: list[dict[str, Any]]) -> np.ndarray:
    """A mask of the rows to train on."""
    return np.isin(sources, [OWN, *(row["aid"] for row in found if row["used"])])
