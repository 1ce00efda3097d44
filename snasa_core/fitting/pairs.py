"""pairs: the table that siamese training reads. `left` and `right` are positions in `train`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.fitting.preparation import Preparation, Setup, Tables, classes_of, training_data
from snasa_core.fitting.sufficiency import rare_classes
from snasa_core.models import pairs as pairing
from snasa_core.models.inputs import TrainingData
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings

FEWEST_PARTNERS = 20  # a class with fewer helper rows pairs with the target's own as well
ENCODED_PARTNERS = 1000  # of each class: a transformer takes long over every one


class PairsFacts(BaseModel):
    same: int
    different: int
    same_emoji: int
    with_helpers: int


def pair_up(tables: Tables, setup: Setup) -> tuple[Tables, PairsFacts]:
    pairs = pairing.PAIRS.empty_table()
    if not rare_classes(tables["train"], classes_of(tables)):
        pairs = pairs_of(training_data(tables, setup.with_settings(lexicons=[])), setup.settings)
    same = pairs.filter(pc.field("y") > 0)
    return {"pairs": pairs}, PairsFacts(
        same=len(same),
        different=len(pairs) - len(same),
        same_emoji=len(same.filter(pc.field("basis") == "emoji")),
        with_helpers=tables["train"]["helper"].take(pairs["right"]).to_numpy().sum(),
    )


def pairs_of(data: TrainingData, settings: ModelSettings) -> pa.Table:
    most = ENCODED_PARTNERS if settings.encoder_name else None
    partners = []
    for label in range(len(data.classes)):
        either = data.trusted & (data.labels == label)
        rich = np.flatnonzero(either & data.helper)[:most]
        partners.append(rich if len(rich) >= FEWEST_PARTNERS else np.flatnonzero(either))
    anchors = np.flatnonzero(~data.dev & ~data.helper)
    pairs = pairing.make_pairs(data.labels, anchors, partners, data.seed, _twins(data))
    if KINDS[settings.kind].pairs_within:
        return pairing.add_pairs_within(pairs, data.labels, data.seed)
    return pairs


def _twins(data: TrainingData) -> dict[int, np.ndarray]:
    """For each emoji-labelled row, the rows of its class that have its emoji."""
    marked = np.flatnonzero(data.emoji >= 0)
    groups = data.emoji[marked] * len(data.classes) + data.labels[marked]
    alike = (marked[groups == group] for group in np.unique(groups))
    return {int(row): rows for rows in alike if len(rows) > 1 for row in rows[~data.given[rows]]}


def pairs_are_balanced_and_rightly_marked(tables: Tables) -> str | None:
    """There are as many -1 pairs as +1, and +1 means the same class."""
    labels = tables["train"]["label"].combine_chunks().dictionary_encode().indices.to_numpy()
    left, right, y = (tables["pairs"][name].to_numpy() for name in ("left", "right", "y"))
    wrong = np.flatnonzero((labels[left] == labels[right]) != (y > 0))
    if len(wrong):
        return f"{len(wrong):,} pairs are marked wrongly, such as rows {wrong[:10].tolist()}."
    return f"The marks add up to {y.sum()}, not 0." if y.sum() else None


PAIRS = Preparation(
    name="pairs",
    version=1,
    description=(
        "One row per pair of a target sentence and a helper sentence: y is +1 for the same class "
        "or emoji, and -1 otherwise. A block of pairs is one training step."
    ),
    run=pair_up,
    reads=["train", "classes"],
    settings=lambda setup: [
        setup.settings.kind,
        setup.settings.seed,
        bool(setup.settings.encoder_name),
    ],
    tables={"pairs": pairing.PAIRS},
    for_training=["pairs"],
    facts=PairsFacts,
    blocking=[pairs_are_balanced_and_rightly_marked],
)
