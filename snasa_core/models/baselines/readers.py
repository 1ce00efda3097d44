"""What a baseline network reads at each step: word vectors, characters, or BERT's states."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.base.progress import progress
from snasa_core.models.neural.network import Network
from snasa_core.models.state import State
from snasa_core.models.vectors.table import Vectors
from snasa_core.text.counting import commonest, count
from snasa_core.text.index import Index
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

MOST_TUNED = 30_000  # words
LONGEST_WORD = 20  # characters
CHARACTER_WIDTH, FILTERS = 32, 256


@dataclass(frozen=True)
class Steps:
    """`texts` holds positions in the other arrays."""

    texts: Ragged
    vectors: np.ndarray | None = None
    ids: np.ndarray | None = None  # among the reader's words; -1 for the others
    characters: np.ndarray | None = None  # (word, LONGEST_WORD); 0 pads, and 1 is unknown

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, texts=self.texts.take(rows))

    def compact(self) -> "Steps":
        """Without the words that no text has, so that a network spends nothing on them."""
        arrays = self.vectors, self.ids, self.characters
        used, texts = self.texts.renumbered(next(len(x) for x in arrays if x is not None))
        return Steps(texts, *(None if x is None else x[used] for x in arrays))


@dataclass(frozen=True)
class Reader:
    vectors: Vectors | None = None
    words: Index | None = None  # whose vectors are tuned
    characters: Index | None = None
    backbone: Any = None

    @classmethod
    def of(cls, texts: Words, vectors: Vectors | None, characters: bool = False) -> Self:
        def common(keys: np.ndarray, offsets: np.ndarray) -> Index:
            found = count(keys, offsets, texts.frequencies)
            return Index(found.keys[commonest(found.counts, MOST_TUNED, 2)])

        letters = texts.pieces.ngrams(1, 1)
        return cls(
            vectors,
            common(texts.pieces.keys(), texts.pieces.offsets) if vectors else None,
            common(letters.keys(), letters.offsets) if characters else None,
        )

    @classmethod
    def of_transformer(cls, texts: Words, backbone: Any) -> Self:
        counts = np.bincount(backbone.tokens(texts).values)
        return cls(words=Index(np.flatnonzero(counts > 1)), backbone=backbone)

    def __call__(self, texts: Words) -> Steps:
        if self.backbone is not None:
            return self._states(texts)
        steps = Steps(texts.texts)
        if self.vectors is not None and self.words is not None:
            ids = self.words.find(texts.pieces.keys())
            steps = replace(steps, vectors=self.vectors(texts.pieces), ids=ids)
        if self.characters is not None:
            letters = texts.pieces.ngrams(1, 1)  # with a space at each end
            ids = np.append(self.characters.find(letters.keys()) + 2, 0)
            at = letters.offsets[:-1, None] + np.arange(LONGEST_WORD)
            steps = replace(steps, characters=ids[np.where(at < letters.offsets[1:, None], at, -1)])
        return steps

    @torch.inference_mode()
    def _states(self, texts: Words) -> Steps:
        """Each token's mean over the pooled layers of the frozen transformer."""
        tokens = self.backbone.tokens(texts)
        at = Ragged(np.arange(len(tokens.values)), tokens.offsets)
        found = np.empty((len(at.values), self.backbone.model.config.hidden_size), np.float16)
        for rows, mask, layers in progress(self.backbone.states(tokens), "encoding"):
            mean = torch.stack([layer[mask].float() for layer in layers]).mean(dim=0)
            found[at.take(rows).values] = mean.cpu().numpy()
        assert self.words is not None
        return Steps(at, found, self.words.find(tokens.values.astype(np.uint64)))

    def save(self) -> State:
        parts = {name: one for name, one in vars(self).items() if one is not None}
        return State.of(
            **{
                name: State({}, {"keys": one.keys}) if isinstance(one, Index) else one.save()
                for name, one in parts.items()
            }
        )

    @classmethod
    def load(cls, state: State) -> Self:
        parts: dict[str, Any] = {name: state.part(name) for name in state.values}
        if "backbone" in parts:
            from snasa_core.models.neural.backbone import Backbone

            parts["backbone"] = Backbone.load(parts["backbone"])
        if "vectors" in parts:
            parts["vectors"] = Vectors.load(parts["vectors"])
        for name in parts.keys() & {"words", "characters"}:
            parts[name] = Index(parts[name].arrays["keys"])
        return cls(**parts)


class WordInputs(nn.Module):
    """The given vectors, plus a learned change to those of the common words or BERT's tokens."""

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        assert reader.words is not None
        self.width = (
            reader.vectors.width if reader.vectors else reader.backbone.model.config.hidden_size
        )
        zeros = torch.zeros(len(reader.words) + 1, self.width)
        self.changes = nn.Embedding.from_pretrained(zeros, False, padding_idx=0, sparse=True)

    def forward(self, network: Network, steps: Steps) -> Tensor:
        assert steps.vectors is not None and steps.ids is not None
        rows, at = map(network.tensor, np.unique(steps.ids + 1, return_inverse=True))
        return network.tensor(steps.vectors).float() + self.changes(rows).index_select(0, at)


class CharacterInputs(nn.Module):
    """A 1D convolution over each word's characters, and its strongest answers (SS-LSTM, 4.3.1)."""

    width = FILTERS

    def __init__(self, characters: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(characters + 2, CHARACTER_WIDTH, padding_idx=0)
        self.convolution = nn.Linear(3 * CHARACTER_WIDTH, FILTERS)

    def forward(self, network: Network, steps: Steps) -> Tensor:
        # The convolution is worked out once for each distinct window of three characters.
        assert steps.characters is not None
        windows = np.lib.stride_tricks.sliding_window_view(steps.characters, 3, axis=1)
        real = windows[:, :, 2] > 0
        codes = windows[real].astype(np.int64) @ self.embedding.num_embeddings ** np.arange(3)
        _, first, at = np.unique(codes, return_index=True, return_inverse=True)
        inputs = self.embedding(network.tensor(windows[real][first])).flatten(1)
        starts = np.cumsum(real.sum(axis=1)) - real.sum(axis=1)
        answers = torch.relu(self.convolution(inputs))
        bags = network.tensor(at), answers, network.tensor(starts)
        return nn.functional.embedding_bag(*bags, mode="max")
