"""What a recurrent network reads of a text: each word's features, lexicon tag and hints."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from snasa_core.models.inputs import TrainingData
from snasa_core.models.state import State
from snasa_core.text.index import Index
from snasa_core.text.lexicon import POLARITY, TAGS, Lexicon
from snasa_core.text.ragged import Ragged
from snasa_core.text.segmentation import Segmenter
from snasa_core.text.trigrams import Featurizer
from snasa_core.text.words import Words

# A tag's hints are its one-hot code and its polarity. Tag 0 is for words outside the lexicon.
_HINTS_OF_TAG = np.column_stack([np.eye(TAGS, dtype=np.float32)[:, 1:], POLARITY])


@dataclass(frozen=True)
class Encoded:
    """A batch of texts. What is known of a word is kept once, however often the word occurs."""

    texts: Ragged  # (text, position): distinct words
    features: Ragged  # (distinct word, feature): ids in the vocabulary
    tags: np.ndarray  # (distinct word,): its tag in the lexicon
    # In training, each text reads hints that were counted without its own fold.
    hints: np.ndarray | None = None  # (fold, distinct word, hint)
    folds: np.ndarray | None = None  # (text,)

    def take(self, rows: np.ndarray) -> "Encoded":
        folds = None if self.folds is None else self.folds[rows]
        return replace(self, texts=self.texts.take(rows), folds=folds)


@dataclass(frozen=True)
class FeatureReader:
    """It finds, in cleaned texts, the features that the `vocabulary` stage chose."""

    featurizer: Featurizer
    vocabulary: Index
    lexicon: Lexicon

    @classmethod
    def fit(cls, data: TrainingData, trigrams_only: bool) -> Self:
        assert data.vocabulary is not None
        featurizer = Featurizer(Segmenter.of(data.morphs), trigrams_only)
        keys = data.vocabulary["key"].to_numpy()
        # A large helper corpus is only sampled, and a feature of no paired row would stay random.
        used = featurizer.encode(data.words.take(data.paired), Index(keys)).values
        return cls(featurizer, Index(keys[np.unique(used)]), data.lexicon)

    def encode(self, texts: Words) -> Encoded:
        # A word has another tag within a phrase, so it is listed once for each tag that it has.
        tagged = Ragged(texts.texts.values * TAGS + self.lexicon(texts).values, texts.texts.offsets)
        distinct, tokens = tagged.renumbered(len(texts.table) * TAGS)
        words, tags = np.divmod(distinct, TAGS)
        return Encoded(tokens, self.featurizer.encode(texts, self.vocabulary).take(words), tags)

    def save_with(self, weights: dict[str, np.ndarray], classes: int) -> State:
        """The state of a whole classifier, whose network has these weights."""
        values = {"classes": classes, "trigrams_only": self.featurizer.trigrams_only}
        segmenter = self.featurizer.segmenter
        return State.of(
            network=State(values, weights),
            morphs=State({}, {"keys": segmenter.morphs.keys, "costs": segmenter.costs}),
            vocabulary=State({}, {"keys": self.vocabulary.keys}),
            lexicon=State({}, self.lexicon.arrays()),
        )

    @classmethod
    def load(cls, state: State) -> Self:
        values = state.values["network"]
        if "morphs" in values:  # Format 1 stored the morphs as text.
            segmenter = Segmenter.of(values["morphs"])
        else:
            morphs = state.part("morphs").arrays
            segmenter = Segmenter(Index(morphs["keys"]), morphs["costs"])
        return cls(
            Featurizer(segmenter, values["trigrams_only"]),
            Index(state.part("vocabulary").arrays["keys"]),
            Lexicon.load(state.part("lexicon").arrays),
        )


def hints_of(batch: Encoded, evidence: np.ndarray) -> np.ndarray:
    """(word, hint): the mean evidence of its parts, its own evidence, and its lexicon tag."""
    sums = batch.features.sums(evidence)
    classes = evidence.shape[1] // 2
    sums[:, :classes] /= np.maximum(batch.features.lengths, 1)[:, None]
    return np.hstack([sums, _HINTS_OF_TAG[batch.tags]])
