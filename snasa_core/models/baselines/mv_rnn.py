"""MV-RNN (Socher et al. 2012): every node of a parse tree has a vector and a matrix.

Their corpora label every phrase, and these label only a whole text. So its softmax layer reads the
mean of all the text's nodes, beside the mean of its sentences' roots.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.baselines.grid import Point
from snasa_core.models.baselines.networks import Baseline, BaselineNetwork
from snasa_core.models.baselines.parsing import Parser
from snasa_core.models.baselines.readers import Reader, Steps, WordInputs
from snasa_core.models.inputs import TrainingData
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

RANK = 3
NODES_PER_TEXT = 300  # in a training step, on average; long texts give a sample of their sentences
_CELLS_PER_PASS = 20_000_000  # of the nodes' matrices


@dataclass(frozen=True)
class Trees:
    texts: Ragged  # for each text, its nodes
    nodes: np.ndarray
    words: Steps

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, texts=self.texts.take(rows))


class Network(BaselineNetwork):
    most_threads = 1  # its steps are small

    def __init__(self, reader: Reader, classes: int, rate: float) -> None:
        super().__init__(classes=classes, rate=rate)
        assert reader.words is not None
        self.inputs = WordInputs(reader)
        n = self.width = self.inputs.width
        # A word's matrix is U V + diag(a), and starts near the identity. These are U, V and a - 1.
        factors = torch.randn(len(reader.words) + 1, (2 * RANK + 1) * n) * 0.01
        self.factors = nn.Embedding.from_pretrained(factors, freeze=False, sparse=True)
        self.compose = nn.Linear(2 * n, n)  # W
        self.compose_matrices = nn.Parameter(torch.eye(n).repeat(1, 2) / 2)  # W_M
        self.compose.weight.data = self.compose_matrices.data + torch.randn(n, 2 * n) * 0.01
        self.head = nn.Linear(2 * n, classes)

    def hardened(self, batch: Trees, objective: Callable[[Tensor], Tensor]) -> Tensor:
        texts = batch.texts
        if len(texts.values) <= NODES_PER_TEXT * len(texts):
            return self(batch)
        roots = batch.nodes["up"][texts.values] == 0
        luck = torch.rand(len(roots)).numpy()[np.cumsum(roots) - roots]  # one number per sentence
        kept = luck * texts.lengths[texts.owners] < NODES_PER_TEXT
        return self(replace(batch, texts=texts.filter(kept)))

    def forward(self, batch: Trees) -> Tensor:
        passes = batch.texts.offsets[:-1] * self.width**2 // _CELLS_PER_PASS
        parts = np.split(np.arange(len(passes)), np.flatnonzero(np.diff(passes)) + 1)
        return torch.cat([self._means(batch.take(rows)) for rows in parts])

    def parent(self, vectors: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
        """p = tanh(W [B a; A b]) and P = W_M [A; B], from (node, 2, n) and (node, 2, n, n)."""
        modified = (matrices * vectors.flip(1)[:, :, None, :]).sum(dim=3).flip(1)
        vector = torch.tanh(self.compose(modified.flatten(1)))
        return vector, self.compose_matrices @ matrices.flatten(1, 2)

    def _means(self, batch: Trees) -> Tensor:
        nodes, texts = batch.nodes[batch.texts.values], len(batch.texts)
        vectors, order = self._all_vectors(nodes, batch.words)
        owners, means = batch.texts.owners[order], []
        for counted in (nodes["up"][order] == 0, np.ones(len(order), bool)):
            shares = counted / np.maximum(np.bincount(owners, counted, texts), 1)[owners]
            weighted = vectors * self.tensor(shares.astype(np.float32))[:, None]
            means.append(
                vectors.new_zeros(texts, self.width).index_add(0, self.tensor(owners), weighted)
            )
        return torch.cat(means, dim=1)

    def _all_vectors(self, nodes: np.ndarray, words: Steps) -> tuple[Tensor, np.ndarray]:
        """The vectors, and the node that each is of. Nodes of one height are composed together."""
        height, parents = nodes["height"], np.arange(len(nodes)) + nodes["up"]
        levels = height.max(initial=0) + 1
        wanted_at = np.where(nodes["up"] > 0, height[parents], levels)
        order = np.lexsort([wanted_at, height])
        place = np.argsort(order)
        # What each level has sent on to a later one: nodes, their vectors and their matrices.
        waiting: list[list[tuple]] = [[] for _ in range(levels + 1)]
        found = []
        for level, own in enumerate(np.split(order, np.cumsum(np.bincount(height))[:-1])):
            if level == 0:
                vectors, matrices = self._leaves(words, nodes["word"][own])
            else:
                ids, *sent = zip(*waiting[level], strict=True)
                children = np.concatenate(ids)
                paired = self.tensor(
                    np.lexsort([nodes["right"][children], place[parents[children]]])
                )
                both = (torch.cat(x).index_select(0, paired).unflatten(0, (-1, 2)) for x in sent)
                vectors, matrices = self.parent(*both)
            found.append(vectors)
            later, sizes = np.unique(wanted_at[own], return_counts=True)
            pieces = (
                np.split(own, np.cumsum(sizes)[:-1]),
                *(x.split([*sizes]) for x in (vectors, matrices)),
            )
            for at, piece in zip(later, zip(*pieces, strict=True), strict=False):
                waiting[at].append(piece)
        return torch.cat(found), order

    def _leaves(self, words: Steps, leaves: np.ndarray) -> tuple[Tensor, Tensor]:
        steps = replace(words, texts=Ragged(leaves, np.array([0, len(leaves)]))).compact()
        assert steps.ids is not None
        factors = self.factors(self.tensor(steps.ids + 1)).unflatten(1, (-1, self.width))
        u, v, a = factors.split([RANK, RANK, 1], dim=1)
        matrices = u.mT @ v + torch.diag_embed(a[:, 0] + 1)
        at = self.tensor(steps.texts.values)
        return self.dropout(self.inputs(self, steps)).index_select(0, at), matrices.index_select(
            0, at
        )


@dataclass(frozen=True)
class MvRnn(Baseline):
    network_type = Network

    parser: Parser | None = None

    @classmethod
    def candidates(
        cls, settings: ModelSettings, data: TrainingData
    ) -> Iterator[tuple[Point, Fitted]]:
        reader = Reader.of(data.train_words, data.vectors)
        trees = _trees(data.words, reader, parser := Parser.named(settings.parser))
        for rate in settings.whole_grid["rate"]:
            fitted = cls.trained(reader, trees, data, settings, rate=rate)
            whole = replace(fitted.classifier, parser=parser)  # type: ignore[type-var]
            yield {"rate": rate}, replace(fitted, classifier=whole)

    def batch(self, texts: Words) -> Trees:
        assert self.parser is not None
        return _trees(texts, self.reader, self.parser)

    def save(self) -> State:
        assert self.parser is not None
        return State.of(network=super().save(), parser=self.parser.save())

    @classmethod
    def load(cls, state: State) -> Self:
        parser = Parser.load(state.part("parser"))
        return replace(super().load(state.part("network")), parser=parser)


def _trees(texts: Words, reader: Reader, parser: Parser) -> Trees:
    nodes, of_texts = parser(texts)
    return Trees(of_texts, nodes, reader(texts))
