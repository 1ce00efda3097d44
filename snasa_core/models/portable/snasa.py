"""The `snasa` kind as it is stored and scores. `neural.snasa` defines and trains its network.

One graph serves every model of the kind, and is given a model's weights with each call.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from snasa_core.models.features import Encoded, FeatureReader, hints_of
from snasa_core.models.groups import groups_in, padded_groups
from snasa_core.models.inputs import TrainingData
from snasa_core.models.portable.classifier import Portable
from snasa_core.models.portable.runtime import start_session
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

GRAPH = Path(__file__).with_name("snasa.onnx")  # `tracing` writes it.


@dataclass(eq=False)
class Snasa(Portable):
    reader: FeatureReader
    weights: dict[str, np.ndarray]  # They have the names that PyTorch gives them.

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        from snasa_core.models.neural import snasa

        fitted = snasa.Snasa.fit(data, settings)
        return replace(fitted, classifier=cls.load(fitted.classifier.save()))

    def run(self, texts: Words, output: str) -> np.ndarray:
        session, weight_names = _session()
        batch = self.reader.encode(texts)
        inputs = {name: self.weights[name] for name in weight_names}
        inputs["table"] = self._table(batch)
        rows = Ragged(batch.texts.values + 1, batch.texts.offsets)
        arrays = padded_groups(rows, padding=0, on_gpu=False)
        found = [session.run([output], inputs | {"group": one})[0] for one in groups_in(arrays)]
        return np.concatenate(found)[arrays["order"]]

    def _table(self, batch: Encoded) -> np.ndarray:
        """(1 + word, input): zeros for padding, then each word's mean embedding and its hints."""
        sums = batch.features.sums(self.weights["embedding.weight"])
        sums /= np.maximum(batch.features.lengths, 1).astype(np.float32)[:, None]
        vectors = np.hstack([sums, hints_of(batch, self.weights["evidence"])], dtype=np.float32)
        return np.pad(vectors, ((1, 0), (0, 0)))

    def references(self) -> dict[str, np.ndarray]:
        return self.weights

    def in_pytorch(self) -> Any:
        from snasa_core.models.neural import snasa

        return snasa.Snasa.load(self.save())

    def save(self) -> State:
        return self.reader.save_with(self.weights, classes=len(self.weights["head.bias"]))

    @classmethod
    def load(cls, state: State) -> Self:
        return cls(FeatureReader.load(state), state.part("network").arrays)


@cache
def _session() -> tuple[Any, list[str]]:
    """The graph's session, and the names of the weights that it takes."""
    session = start_session(GRAPH.read_bytes())
    return session, [one.name for one in session.get_inputs() if one.name not in ("table", "group")]
