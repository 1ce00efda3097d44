"""What a baseline network reads at each step: word vectors, characters, or BERT's states.

A `Reader` has no weights to train, and turns texts into arrays called `Steps`. `WordInputs` and
`CharacterInputs` are a network's first layers, and turn those arrays into a vector for each word.
"""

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

MOST_TUNED_WORDS = 30_000
LONGEST_WORD = 20  # Only so many characters of a word are read.
CHARACTER_WIDTH = 32
FILTERS = 256
WINDOW = 3  # The convolution reads this many characters at a time.
_PADDING_ID = 0
_RESERVED_IDS = 2  # The id after padding's is for unknown characters.


@dataclass(frozen=True)
class Steps:
    """A batch of texts. `texts` lists the words of each, as rows of the other arrays."""

    texts: Ragged
    vectors: np.ndarray | None = None  # (word, width)
    ids: np.ndarray | None = None  # (word,): its place among the tuned words, or -1
    characters: np.ndarray | None = None  # (word, LONGEST_WORD)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, texts=self.texts.take(rows))

    def compact(self) -> "Steps":
        """Drop the words that no text has, so that a network spends nothing on them."""
        arrays = (self.vectors, self.ids, self.characters)
        words = next(len(array) for array in arrays if array is not None)
        used, texts = self.texts.renumbered(words)
        vectors, ids, characters = (None if array is None else array[used] for array in arrays)
        return Steps(texts, vectors, ids, characters)


@dataclass(frozen=True)
class Reader:
    vectors: Vectors | None = None
    words: Index | None = None  # The vectors of these words, or of these tokens, are tuned.
    characters: Index | None = None
    backbone: Any = None

    @classmethod
    def of(cls, texts: Words, vectors: Vectors | None, characters: bool = False) -> Self:
        def common(keys: np.ndarray, offsets: np.ndarray) -> Index:
            counted = count(keys, offsets, texts.frequencies)
            return Index(counted.keys[commonest(counted.counts, MOST_TUNED_WORDS, fewest=2)])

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
            steps = replace(steps, characters=_character_ids(texts, self.characters))
        return steps

    @torch.inference_mode()
    def _states(self, texts: Words) -> Steps:
        """Each token's mean over the pooled layers of the frozen transformer."""
        tokens = self.backbone.tokens(texts)
        # A token's state depends on its context, so every occurrence has a row of its own.
        steps = Ragged(np.arange(len(tokens.values)), tokens.offsets)
        states = np.empty((len(steps.values), self.backbone.hidden_size), np.float16)
        for rows in progress(self.backbone.batches(tokens), "encoding"):
            ids, mask = self.backbone.padded(tokens.take(rows))
            layers = self.backbone.states(ids, mask)
            pooled = [layers[depth][mask].float() for depth in self.backbone.pooled]
            mean = torch.stack(pooled).mean(dim=0)
            states[steps.take(rows).values] = mean.cpu().numpy()
        assert self.words is not None
        return Steps(steps, states, self.words.find(tokens.values.astype(np.uint64)))

    def save(self) -> State:
        parts = {}
        for name, part in vars(self).items():
            if isinstance(part, Index):
                parts[name] = State({}, {"keys": part.keys})
            elif part is not None:
                parts[name] = part.save()
        return State.of(**parts)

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


def _character_ids(texts: Words, known: Index) -> np.ndarray:
    """(distinct word, LONGEST_WORD), where a word has a space at each end."""
    letters = texts.pieces.ngrams(1, 1)
    ids = known.find(letters.keys()) + _RESERVED_IDS
    positions = letters.offsets[:-1, None] + np.arange(LONGEST_WORD)
    in_word = positions < letters.offsets[1:, None]
    padded = np.full(positions.shape, _PADDING_ID)
    padded[in_word] = ids[positions[in_word]]
    return padded


class WordInputs(nn.Module):
    """The given vectors, plus a learned change to those of the common words or BERT's tokens."""

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        assert reader.words is not None
        if reader.vectors is not None:
            self.width = reader.vectors.width
        else:
            self.width = reader.backbone.hidden_size
        # Row 0 is for the words that are not tuned, and stays at zero.
        zeros = torch.zeros(len(reader.words) + 1, self.width)
        self.changes = nn.Embedding.from_pretrained(zeros, freeze=False, padding_idx=0, sparse=True)

    def forward(self, network: Network, steps: Steps) -> Tensor:
        assert steps.vectors is not None and steps.ids is not None
        # Each row is looked up once, as the optimizer of sparse embeddings requires.
        rows, positions = np.unique(steps.ids + 1, return_inverse=True)
        changes = self.changes(network.tensor(rows)).index_select(0, network.tensor(positions))
        return network.tensor(steps.vectors).float() + changes


class CharacterInputs(nn.Module):
    """A 1D convolution over each word's characters, with max pooling (SS-LSTM paper, 4.3.1)."""

    width = FILTERS

    def __init__(self, characters: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(characters + _RESERVED_IDS, CHARACTER_WIDTH, _PADDING_ID)
        self.convolution = nn.Linear(WINDOW * CHARACTER_WIDTH, FILTERS)

    def forward(self, network: Network, steps: Steps) -> Tensor:
        assert steps.characters is not None
        all_windows = np.lib.stride_tricks.sliding_window_view(steps.characters, WINDOW, axis=1)
        in_word = all_windows[:, :, -1] != _PADDING_ID  # (word, position)
        windows = all_windows[in_word]  # (window, WINDOW), word by word

        # Most windows repeat, so each gets a number and is convolved only once.
        digit_values = self.embedding.num_embeddings ** np.arange(WINDOW)
        codes = windows.astype(np.int64) @ digit_values
        _, distinct, positions = np.unique(codes, return_index=True, return_inverse=True)
        inputs = self.embedding(network.tensor(windows[distinct])).flatten(1)
        activations = torch.relu(self.convolution(inputs))  # (distinct window, FILTERS)

        windows_per_word = in_word.sum(axis=1)
        word_starts = np.cumsum(windows_per_word) - windows_per_word
        return nn.functional.embedding_bag(
            network.tensor(positions), activations, network.tensor(word_starts), mode="max"
        )
