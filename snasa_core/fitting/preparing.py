"""What the stages between `dataset` and `trained` work out, as functions of the training data."""

from collections.abc import Container
from dataclasses import replace

import numpy as np
import pyarrow as pa

from snasa_core.models.inputs import TrainingData
from snasa_core.models.pairs import add_pairs_within, make_pairs
from snasa_core.models.vectors.learning import learn_vectors
from snasa_core.models.vectors.table import Vectors
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings
from snasa_core.text.segmentation import Segmenter, learn_morphs
from snasa_core.text.trigrams import Featurizer
from snasa_core.text.words import Words

FEWEST_PARTNERS = 20  # a class with fewer helper rows pairs with the target's own as well
ENCODED_PARTNERS = 1000  # of each class: a transformer takes long over every one


def morphs_of(
    own: Words, helping: Words, settings: ModelSettings, covered: Container[str] = ()
) -> dict[str, float]:
    """Learned from the words that start with none of the `covered` letters."""
    # The target's words come first; a helper's only fill what is left of the cap.
    ranks = {word: 1 - 1 / (count + 1) for word, count in helping.counted().items()} | own.counted()
    ranks = {word: rank for word, rank in ranks.items() if word[0] not in covered}
    return learn_morphs(ranks, settings.segmentation.words, settings.seed)


def featurizer_of(morphs: dict[str, float], settings: ModelSettings) -> Featurizer:
    return Featurizer(Segmenter.of(morphs), KINDS[settings.kind].trigrams_only)


def pairs_of(data: TrainingData, settings: ModelSettings) -> pa.Table:
    train, most = ~data.dev, ENCODED_PARTNERS if settings.encoder_name else None
    partners = []
    for label in range(len(data.classes)):
        either = data.trusted & (data.labels == label)
        rich = np.flatnonzero(either & data.helper)[:most]
        partners.append(rich if len(rich) >= FEWEST_PARTNERS else np.flatnonzero(either))
    anchors = np.flatnonzero(train & ~data.helper)
    pairs = make_pairs(data.labels, anchors, partners, data.seed, _twins(data))
    if KINDS[settings.kind].pairs_within:
        return add_pairs_within(pairs, data.labels, data.seed)
    return pairs


def prepared(data: TrainingData, settings: ModelSettings) -> TrainingData:
    """With the vectors, the vocabulary and the pairs, if the kind needs them."""
    stages, train = settings.stages, data.train_words
    if "vectors" in stages:
        data = replace(data, vectors=Vectors.of(learn_vectors(train, settings)))
    if "vocabulary" in stages:
        data = replace(data, vocabulary=featurizer_of(data.morphs, settings).vocabulary(train))
    return replace(data, pairs=pairs_of(data, settings)) if "pairs" in stages else data


def _twins(data: TrainingData) -> dict[int, np.ndarray]:
    """For each emoji-labelled row, the rows of its class that have its emoji."""
    marked = np.flatnonzero(data.emoji >= 0)
    groups = data.emoji[marked] * len(data.classes) + data.labels[marked]
    alike = (marked[groups == group] for group in np.unique(groups))
    return {int(row): rows for rows in alike if len(rows) > 1 for row in rows[~data.given[rows]]}
