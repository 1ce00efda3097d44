"""The `encoder` kind as it is stored and scores. `neural.encoder` defines and trains its network.

A model keeps a graph that has no weights, beside the arrays that PyTorch would load. So the same
folder serves a GPU, and the versions in a lake still share their pretrained weights.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.base.progress import progress_bar
from snasa_core.models.inputs import TrainingData
from snasa_core.models.portable.classifier import Portable
from snasa_core.models.portable.quantizing import INTEGERS, SCALES, as_float, quantized
from snasa_core.models.portable.runtime import bfloat16_value, start_session
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import SHARED, State
from snasa_core.models.tokenizing import prose_of, token_ids
from snasa_core.settings.model import ModelSettings
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

_TOKENS_PER_BATCH = 256


@dataclass(eq=False)
class Encoder(Portable):
    """Its state has the parts of `neural.encoder.Encoder`'s, and `graph`, which `tracing` makes."""

    state: State

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        """Exporting a graph takes seconds, so `conversion` does it only for a model to be kept."""
        return _defined().fit(data, settings)

    def run(self, texts: Words, output: str) -> np.ndarray:
        tokens = self._tokens(texts)
        batches = _of_equal_length(tokens)
        session, inputs = self._session

        def score(rows: np.ndarray) -> np.ndarray:
            ids = tokens.take(rows).values.reshape(len(rows), -1).astype(np.int64)
            return session.run([output], inputs | {"ids": ids})[0]

        found = []
        pool = ThreadPoolExecutor(min(pa.cpu_count(), len(batches)))
        try:
            with progress_bar("encoding", total=len(tokens), unit="text", delay=1) as bar:
                for some in pool.map(score, batches):
                    found.append(some)
                    bar.update(len(some))
        finally:
            # Otherwise Ctrl-C would wait for every batch that is left.
            pool.shutdown(cancel_futures=True)
        return np.concatenate(found)[np.argsort(np.concatenate(batches))]

    def _tokens(self, texts: Words) -> Ragged:
        values = self.state.values["backbone"]
        prose = prose_of(texts, values["reads_prose"], values["joins_unspaced"])
        return token_ids(self._tokenizer, prose, self.state.values["graph"]["longest"])

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_buffer(self._arrays["backbone.model.tokenizer"].tobytes())

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        """They have the names that PyTorch gives the network's weights."""
        backbone = self.state.part("backbone").arrays.items()
        named = {f"backbone.model.{name.removeprefix(SHARED)}": array for name, array in backbone}
        return named | self.state.part("top").arrays

    @cached_property
    def _session(self) -> tuple[Any, dict[str, Any]]:
        """The session, and the word embeddings, which it reads in place since they are so large."""
        graph = self.state.part("graph")
        weights = {name: as_float(self._arrays[name]) for name in graph.values["floats"]}
        for name in graph.values["quantized"]:
            matrix = as_float(self._arrays[name])
            weights[name + INTEGERS], weights[name + SCALES] = quantized(matrix)
        table = graph.values["word_embeddings"]
        session = start_session(graph.arrays["onnx"].tobytes(), weights)
        return session, {table: bfloat16_value(self._arrays[table])}

    def references(self) -> dict[str, np.ndarray]:
        return self._arrays

    def in_pytorch(self) -> Any:
        return _defined().load(self.state)

    def save(self) -> State:
        return self.state

    @classmethod
    def load(cls, state: State) -> Any:
        """A model that was stored without a graph loads as the PyTorch classifier."""
        if "graph" in state.values:
            return cls(state)
        if find_spec("torch") is None:
            raise SnasaError(
                "This model's encoder was saved in a form that only PyTorch can run. Export the "
                "model again with the full install of snasa: snasa export NAME DIR"
            )
        return _defined().load(state)

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be pickled, so another process starts its own."""
        return {"state": self.state, "stand_in": self.stand_in}


def _defined() -> Any:
    from snasa_core.models.neural import encoder

    return encoder.Encoder


def _of_equal_length(tokens: Ragged) -> list[np.ndarray]:
    """Batches of rows that need no padding, so that a text's score owes nothing to its batch."""
    lengths = tokens.lengths
    batches = []
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        count = math.ceil(len(rows) * length / _TOKENS_PER_BATCH)
        batches += np.array_split(rows, min(count, len(rows)))
    return batches
