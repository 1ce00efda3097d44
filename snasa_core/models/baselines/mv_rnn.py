"""MV-RNN (Socher et al. 2012): every node of a parse tree has a vector and a matrix.

Their corpora label every phrase, and these label only a whole text. So its softmax layer reads the
mean of all the text's nodes, beside the mean of its sentences' roots.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.baselines.grid import Candidates
from snasa_core.models.baselines.networks import Baseline, BaselineNetwork
from snasa_core.models.baselines.parsing import Parser
from snasa_core.models.baselines.readers import Reader, Steps, WordInputs
from snasa_core.models.inputs import TrainingData
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

RANK = 3
NODES_PER_TEXT = 300  # A training step reads about this many. Longer texts give a sample.
_CELLS_PER_PASS = 20_000_000  # The nodes' matrices hold about this many numbers at a time.


@dataclass(frozen=True)
class Trees:
    """A batch of parsed texts. `texts` lists the nodes of each, as positions in `nodes`."""

    texts: Ragged
    nodes: np.ndarray  # (node,): records of `parsing.NODE`
    words: Steps

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, texts=self.texts.take(rows))

    def sampled(self) -> Self:
        """Cut long texts to a random sample of their sentences, if the mean text is long."""
        texts = self.texts
        if len(texts.values) <= NODES_PER_TEXT * len(texts):
            return self
        # A sentence's root is its last node, so the roots before a node number its sentence.
        roots = (self.nodes["up"][texts.values] == 0).astype(int)
        sentence = np.cumsum(roots) - roots
        draws = torch.rand(len(roots)).numpy()[sentence]
        kept = draws * texts.lengths[texts.owners] < NODES_PER_TEXT
        return replace(self, texts=texts.filter(kept))


@dataclass(frozen=True)
class _Composed:
    """Nodes whose vectors and matrices are known, and wait for their parents' turn."""

    nodes: np.ndarray  # (node,)
    vectors: Tensor  # (node, n)
    matrices: Tensor  # (node, n, n)


class Network(BaselineNetwork):
    most_threads = 1  # Its steps are too small to gain from more.

    def __init__(self, reader: Reader, classes: int, rate: float) -> None:
        super().__init__(classes=classes, rate=rate)
        assert reader.words is not None
        self.inputs = WordInputs(reader)
        self.width = self.inputs.width
        n = self.width
        # A word's matrix is U V + diag(a), and starts near the identity. These are U, V and a - 1.
        factors = torch.randn(len(reader.words) + 1, (2 * RANK + 1) * n) * 0.01
        self.factors = nn.Embedding.from_pretrained(factors, freeze=False, sparse=True)
        self.compose = nn.Linear(2 * n, n)  # W
        self.compose_matrices = nn.Parameter(torch.eye(n).repeat(1, 2) / 2)  # W_M
        self.compose.weight.data = self.compose_matrices.data + torch.randn(n, 2 * n) * 0.01
        self.head = nn.Linear(2 * n, classes)

    def forward(self, batch: Trees) -> Tensor:
        if self.training:
            batch = batch.sampled()
        passes = batch.texts.offsets[:-1] * self.width**2 // _CELLS_PER_PASS
        parts = np.split(np.arange(len(passes)), np.flatnonzero(np.diff(passes)) + 1)
        return torch.cat([self._means(batch.take(rows)) for rows in parts])

    def parent(self, vectors: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
        """p = tanh(W [B a; A b]) and P = W_M [A; B], from (node, 2, n) and (node, 2, n, n)."""
        modified = (matrices * vectors.flip(1)[:, :, None, :]).sum(dim=3).flip(1)
        vector = torch.tanh(self.compose(modified.flatten(1)))
        return vector, self.compose_matrices @ matrices.flatten(1, 2)

    def _means(self, batch: Trees) -> Tensor:
        """(text, 2 n): the mean vector of each text's roots, beside that of all its nodes."""
        nodes = batch.nodes[batch.texts.values]
        vectors, order = self._all_vectors(nodes, batch.words)
        owners = batch.texts.owners[order]
        texts = len(batch.texts)

        def mean_where(mask: np.ndarray) -> Tensor:
            counts = np.maximum(np.bincount(owners[mask], minlength=texts), 1)
            shares = np.where(mask, 1 / counts[owners], 0).astype(np.float32)
            weighted = vectors * self.tensor(shares)[:, None]
            return vectors.new_zeros(texts, self.width).index_add(0, self.tensor(owners), weighted)

        of_roots = mean_where(nodes["up"][order] == 0)
        of_all = mean_where(np.ones(len(order), bool))
        return torch.cat([of_roots, of_all], dim=1)

    def _all_vectors(self, nodes: np.ndarray, words: Steps) -> tuple[Tensor, np.ndarray]:
        """Every node's vector, and which node each is of.

        All the nodes of one height are composed at once, from the leaves up. Each level's results
        are split by the level of their parents, and wait there.
        """
        height = nodes["height"]
        parents = np.arange(len(nodes)) + nodes["up"]
        levels = height.max(initial=0) + 1
        # A root has no parent, so it waits at a level that never comes.
        parent_level = np.where(nodes["up"] > 0, height[parents], levels)
        order = np.lexsort([parent_level, height])
        rank = np.argsort(order)
        waiting: list[list[_Composed]] = [[] for _ in range(levels + 1)]
        all_vectors = []
        for level, own in enumerate(np.split(order, np.cumsum(np.bincount(height))[:-1])):
            if level == 0:
                vectors, matrices = self._leaves(words, nodes["word"][own])
            else:
                children = np.concatenate([part.nodes for part in waiting[level]])
                # The children are put in their parents' order, with the left one first.
                by_parent = np.lexsort([nodes["right"][children], rank[parents[children]]])
                vectors, matrices = self._parents_of(waiting[level], self.tensor(by_parent))
            all_vectors.append(vectors)

            later_levels, sizes = np.unique(parent_level[own], return_counts=True)
            node_parts = np.split(own, np.cumsum(sizes)[:-1])
            vector_parts = vectors.split(sizes.tolist())
            matrix_parts = matrices.split(sizes.tolist())
            for i, later in enumerate(later_levels):
                waiting[later].append(_Composed(node_parts[i], vector_parts[i], matrix_parts[i]))
        return torch.cat(all_vectors), order

    def _parents_of(self, children: list[_Composed], order: Tensor) -> tuple[Tensor, Tensor]:
        """Compose the children two by two, once they are put in this order."""

        def in_pairs(parts: list[Tensor]) -> Tensor:
            return torch.cat(parts).index_select(0, order).unflatten(0, (-1, 2))

        vectors = in_pairs([part.vectors for part in children])
        matrices = in_pairs([part.matrices for part in children])
        return self.parent(vectors, matrices)

    def _leaves(self, words: Steps, leaves: np.ndarray) -> tuple[Tensor, Tensor]:
        """The vectors and matrices of the leaves, each computed once for a distinct word."""
        steps = replace(words, texts=Ragged(leaves, np.array([0, len(leaves)]))).compact()
        assert steps.ids is not None
        factors = self.factors(self.tensor(steps.ids + 1)).unflatten(1, (-1, self.width))
        u, v, a = factors.split([RANK, RANK, 1], dim=1)
        matrices = u.mT @ v + torch.diag_embed(a[:, 0] + 1)
        vectors = self.dropout(self.inputs(self, steps))
        word_of_leaf = self.tensor(steps.texts.values)
        return vectors.index_select(0, word_of_leaf), matrices.index_select(0, word_of_leaf)


@dataclass(frozen=True)
class MvRnn(Baseline):
    network_type = Network

    parser: Parser | None = None

    @classmethod
    def candidates(cls, settings: ModelSettings, data: TrainingData) -> Candidates:
        reader = Reader.of(data.train_words, data.vectors)
        parser = Parser.named(settings.parser)
        trees = _trees(data.words, reader, parser)
        for rate in settings.whole_grid["rate"]:
            fitted = cls.trained(reader, trees, data, settings, rate=rate)
            with_parser = replace(fitted.classifier, parser=parser)  # type: ignore[type-var]
            yield {"rate": rate}, replace(fitted, classifier=with_parser)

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
