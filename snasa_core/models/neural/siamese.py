"""The classifiers around siamese networks: matching texts with references, fitting and saving."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch

from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.classifier import Neural
from snasa_core.models.neural.devices import explaining_gpu_errors, keeping_random_state, threads
from snasa_core.models.neural.network import SiameseNetwork
from snasa_core.models.neural.recurrent import Encoded, Recurrent
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings
from snasa_core.text.index import Index
from snasa_core.text.lexicon import TAGS, Lexicon
from snasa_core.text.ragged import Ragged
from snasa_core.text.segmentation import Segmenter
from snasa_core.text.trigrams import Featurizer
from snasa_core.text.words import Words


@dataclass(frozen=True)
class Siamese(Neural):
    network: SiameseNetwork

    @explaining_gpu_errors()
    @torch.inference_mode()
    def matches(self, texts: Words) -> tuple[np.ndarray, np.ndarray]:
        network = self.network
        with threads(network.most_threads):
            alike = network.similarities(network(self.batch(texts))) > network.threshold
        return alike.cpu().numpy(), network.reference_classes.cpu().numpy()


@dataclass(frozen=True)
class OverFeatures(Siamese):
    """A siamese classifier whose BiLSTM reads the features that the `vocabulary` stage chose."""

    network_type: ClassVar[type[Recurrent]]

    featurizer: Featurizer
    vocabulary: Index
    lexicon: Lexicon

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        from snasa_core.models.neural.loop import train

        assert data.vocabulary is not None
        featurizer = Featurizer(Segmenter.of(data.morphs), KINDS[settings.kind].trigrams_only)
        keys = data.vocabulary["key"].to_numpy()
        # A large helper corpus is only sampled, and a feature of no paired row would stay random.
        used = featurizer.encode(data.words.take(data.paired), Index(keys)).values
        vocabulary = Index(keys[np.unique(used)])

        def build() -> Recurrent:
            return cls.network_type(vocabulary.keys, len(data.classes))

        texts = _encode(data.words, featurizer, vocabulary, data.lexicon)
        with threads(cls.network_type.most_threads):
            network, history, held_out = train(build, texts, data, settings.training)
        return Fitted(cls(network, featurizer, vocabulary, data.lexicon), held_out, history)

    def batch(self, texts: Words) -> Encoded:
        return _encode(texts, self.featurizer, self.vocabulary, self.lexicon)

    def save(self) -> State:
        values = {
            "classes": self.network.classes,
            "trigrams_only": self.featurizer.trigrams_only,
        }
        segmenter = self.featurizer.segmenter
        return State.of(
            network=State(values, self.network.arrays()),
            morphs=State({}, {"keys": segmenter.morphs.keys, "costs": segmenter.costs}),
            vocabulary=State({}, {"keys": self.vocabulary.keys}),
            lexicon=State({}, self.lexicon.arrays()),
        )

    @classmethod
    def load(cls, state: State) -> Self:
        stored = state.part("network")
        keys = state.part("vocabulary").arrays["keys"]
        with keeping_random_state():
            network = cls.network_type(keys, stored.values["classes"]).restore(stored.arrays)
        if "morphs" in stored.values:  # Format 1 stored the morphs as text.
            segmenter = Segmenter.of(stored.values["morphs"])
        else:
            morphs = state.part("morphs").arrays
            segmenter = Segmenter(Index(morphs["keys"]), morphs["costs"])
        featurizer = Featurizer(segmenter, stored.values["trigrams_only"])
        return cls(network, featurizer, Index(keys), Lexicon.load(state.part("lexicon").arrays))


def _encode(texts: Words, featurizer: Featurizer, vocabulary: Index, lexicon: Lexicon) -> Encoded:
    # A word has another tag within a phrase, so it is listed once for each tag that it has.
    tagged = Ragged(texts.texts.values * TAGS + lexicon(texts).values, texts.texts.offsets)
    distinct, tokens = tagged.renumbered(len(texts.table) * TAGS)
    words, tags = np.divmod(distinct, TAGS)
    return Encoded(tokens, featurizer.encode(texts, vocabulary).take(words), tags)
