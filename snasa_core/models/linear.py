"""Logistic regression on words, word bigrams, character 2- to 5-grams and the lexicon's tallies.

A feature is scaled by its rarity and by how much naive Bayes makes of it. A text's n-grams are the
sum of its words', so they are looked up once per distinct word. Scoring needs no PyTorch.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from snasa_core.models.inputs import TrainingData
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import logits_of, merit, softmax
from snasa_core.stats.evidence import log_ratios
from snasa_core.text.counting import commonest, count
from snasa_core.text.index import Index, pair_keys
from snasa_core.text.lexicon import Lexicon, tallies
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

STRENGTHS = (0.2, 0.6, 2.0, 6.0, 20.0)  # as scikit-learn's C
MOST_FEATURES = 500_000  # of each sort
TALLY_SCALE = 0.5
THREADED_ROWS = 20_000  # with fewer, starting threads costs about what they save
# For each sort of feature, how often it must occur, and the length that it counts towards.
SORTS = {"words": (1, 0), "bigrams": (2, 0), "ngrams": (2, 1)}


@dataclass(frozen=True)
class Features:
    """A batch's features, as a sparse matrix that is never multiplied out."""

    chains: dict[str, list[Ragged]]  # from texts to feature ids, some by way of distinct words
    dense: np.ndarray  # (text, column)

    @classmethod
    def of(cls, texts: Words, known: dict[str, Index], lexicon: Lexicon) -> Self:
        found = {s: Ragged(known[s].find(keys), at) for s, (keys, at) in _keys(texts).items()}
        present = texts.texts.once(len(texts.table))
        chains = {
            "words": [present, found["words"].found()],
            "bigrams": [found["bigrams"].once(len(known["bigrams"]))],
            "ngrams": [present, found["ngrams"].found()],
        }
        counts = tallies(texts.texts, lexicon(texts.pieces))
        length = np.maximum(texts.texts.lengths, 1).astype(np.float32)[:, None]
        return cls(chains, np.hstack([np.sqrt(counts), counts / np.sqrt(length), np.log(length)]))

    def sums(self, sort: str, table: np.ndarray) -> np.ndarray:
        """From a row per feature, a row per text."""
        for link in reversed(self.chains[sort]):
            table = link.sums(table)
        return table

    def spread(self, sort: str, values: np.ndarray, width: int) -> np.ndarray:
        """The transpose of `sums`."""
        chain = self.chains[sort]
        for link, size in zip(chain, [*map(len, chain[1:]), width], strict=True):
            values = link.spread(values, size)
        return values


@dataclass(frozen=True)
class Linear:
    known: dict[str, Index]
    lexicon: Lexicon
    tables: dict[str, np.ndarray]  # (feature, class + 1): scaled weights, then the squared scale
    dense: np.ndarray  # (column, class)
    bias: np.ndarray  # (class,)

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        """The regularization, and whether helper rows take part, are chosen on held-out rows."""
        choices = data.with_and_without_helpers().values()
        with threadpool_limits(1, "blas"):  # more gain nothing here, and would change the rounding
            return min(map(cls._search, choices), key=lambda found: found[0])[1]

    @classmethod
    def _search(cls, data: TrainingData) -> tuple[float, Fitted]:
        known = _vocabulary(data.train_words)
        features = Features.of(data.words, known, data.lexicon)
        problems = [_Problem(features, known, data, ~data.dev & ~held) for held in data.held_out]
        best: tuple[float, Fitted] | None = None
        for strength in STRENGTHS:
            models = [cls(known, data.lexicon, *problem.solve(strength)) for problem in problems]
            pairs = zip(models, data.held_out, strict=True)
            held_out = np.concatenate([model._score(features)[held] for model, held in pairs])
            loss = merit(data.truth, held_out)
            if best and loss > best[0] - 0.001:
                break
            best = loss, Fitted(models[0], held_out, [])
        assert best is not None
        return best

    def predict_proba(self, texts: Words) -> np.ndarray:
        return self._score(Features.of(texts, self.known, self.lexicon))

    def _score(self, features: Features) -> np.ndarray:
        sums = {sort: features.sums(sort, table) for sort, table in self.tables.items()}
        shrink = _shrink({sort: found[:, -1:] for sort, found in sums.items()})
        sparse = sum(found[:, :-1] * shrink[sort] for sort, found in sums.items())
        return softmax(sparse + features.dense @ self.dense + self.bias)

    def save(self) -> State:
        sorts = {s: State({}, {"keys": self.known[s].keys, "table": self.tables[s]}) for s in SORTS}
        # Rare words were met in the order of their texts, which a dictionary could read back.
        order = np.argsort(self.known["words"].keys)
        sorts["words"] = State({}, {name: x[order] for name, x in sorts["words"].arrays.items()})
        rest = State({}, {"dense": self.dense, "bias": self.bias})
        return State.of(**sorts, lexicon=State({}, self.lexicon.arrays()), rest=rest)

    @classmethod
    def load(cls, state: State) -> Self:
        known = {sort: Index(state.part(sort).arrays["keys"]) for sort in SORTS}
        tables = {sort: state.part(sort).arrays["table"] for sort in SORTS}
        lexicon = Lexicon.load(state.part("lexicon").arrays)
        return cls(known, lexicon, tables, **state.part("rest").arrays)


def out_of_fold(data: TrainingData, folds: np.ndarray) -> np.ndarray:
    """Each row's probabilities by a model of the other folds."""
    known = _vocabulary(data.words)
    features, found = Features.of(data.words, known, data.lexicon), np.empty(data.targets.shape)
    with threadpool_limits(1, "blas"):
        for held in (folds == fold for fold in np.unique(folds)):
            solution = _Problem(features, known, data, ~held).solve(STRENGTHS[1])
            found[held] = Linear(known, data.lexicon, *solution)._score(features)[held]
    return found


class _Problem:
    """The fit to some rows. Each solution starts from the one before."""

    def __init__(
        self, features: Features, known: dict[str, Index], data: TrainingData, rows: np.ndarray
    ) -> None:
        self.features, self.targets = features, data.targets
        self.weights = data.balanced_weights(rows)[:, None]
        self.scales = {}
        counted = data.targets * (data.weights * rows)[:, None]
        for sort, index in known.items():
            counts = features.spread(sort, counted, len(index))
            times, texts = counts.sum(axis=1, keepdims=True), counted.sum()
            found_in = -texts * np.expm1(-times / texts)  # as if occurrences fell at random
            rarity = np.log((1 + texts) / (1 + found_in)) + 1
            telling = np.sqrt(log_ratios(counts, 1).std(axis=1, keepdims=True) + 0.1)
            self.scales[sort] = (rarity * telling * (times > 0)).astype(np.float32)
        self.shrink = _shrink({s: features.sums(s, scale**2) for s, scale in self.scales.items()})
        self.centre = features.dense[rows].mean(axis=0)
        self.dense = np.pad(features.dense - self.centre, ((0, 0), (0, 1)), constant_values=1)
        self.dense *= TALLY_SCALE
        self.edges = np.cumsum([len(index) for index in known.values()])
        self.found = np.zeros(
            (self.edges[-1] + self.dense.shape[1]) * len(data.classes), np.float32
        )

    def solve(self, strength: float) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """Newton's method, with conjugate gradients, all in single precision."""
        from scipy.sparse.linalg import LinearOperator, cg

        def loss(logits: np.ndarray, at: np.ndarray) -> float:
            wrong = -(self.weights * self.targets * logits_of(softmax(logits))).sum()
            return wrong + at @ at / (2 * strength)

        def curvature(direction: np.ndarray) -> np.ndarray:
            change = p * self._logits(direction)
            change -= p * (change @ np.ones((p.shape[1], 1), np.float32))
            return self._gradient(self.weights * change) + direction / strength

        logits = self._logits(self.found)
        for _ in range(20):
            p, before = softmax(logits).astype(np.float32), loss(logits, self.found)
            slope = self._gradient(self.weights * (p - self.targets)) + self.found / strength
            hessian = LinearOperator((len(slope),) * 2, curvature, dtype=np.float32)
            step = cg(hessian, -slope, rtol=0.1, maxiter=25)[0]
            change = self._logits(step)
            while (after := loss(logits + change, self.found + step)) > before * (1 + 1e-6):
                step, change = step / 2, change / 2
            self.found, logits = self.found + step, logits + change
            if before - after < 0.003 * before:
                break
        sparse, dense = self._split(self.found)
        tables = {s: np.hstack([sparse[s] * scale, scale**2]) for s, scale in self.scales.items()}
        dense = dense * TALLY_SCALE
        return tables, dense[:-1], dense[-1] - self.centre @ dense[:-1]

    def _split(self, weights: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        *sparse, dense = np.split(weights.reshape(-1, self.targets.shape[1]), self.edges)
        return dict(zip(self.scales, sparse, strict=True)), dense

    def _logits(self, weights: np.ndarray) -> np.ndarray:
        sparse, dense = self._split(weights)
        sums = self._each(
            lambda sort: (
                self.features.sums(sort, sparse[sort] * self.scales[sort]) * self.shrink[sort]
            )
        )
        return self.dense @ dense + sum(sums)

    def _gradient(self, errors: np.ndarray) -> np.ndarray:
        def of(sort: str) -> np.ndarray:
            scale = self.scales[sort]
            return self.features.spread(sort, errors * self.shrink[sort], len(scale)) * scale

        return np.concatenate([*self._each(of), self.dense.T @ errors]).ravel()

    def _each(self, work: Callable[[str], np.ndarray]) -> list[np.ndarray]:
        if len(self.dense) < THREADED_ROWS or pa.cpu_count() == 1:
            return list(map(work, self.scales))
        with ThreadPoolExecutor(len(self.scales)) as pool:
            return list(pool.map(work, self.scales))


def _keys(texts: Words) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each sort, keys and their offsets: bigrams by text, the others by distinct word."""
    words, ngrams = texts.pieces.keys(), texts.pieces.ngrams(2, 5)
    return {
        "words": (words, texts.pieces.offsets),
        "bigrams": pair_keys(words, texts.texts.values, texts.texts.offsets),
        "ngrams": (ngrams.keys(), ngrams.offsets),
    }


def _vocabulary(texts: Words) -> dict[str, Index]:
    known = {}
    for sort, (keys, offsets) in _keys(texts).items():
        found = count(
            keys, offsets, np.ones(len(texts)) if sort == "bigrams" else texts.frequencies
        )
        known[sort] = Index(found.keys[commonest(found.counts, MOST_FEATURES, SORTS[sort][0])])
    return known


def _shrink(squares: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """What brings each text's words and bigrams to unit length, and likewise its n-grams."""
    lengths = [sum(squares[s] for s in SORTS if SORTS[s][1] == group) for group in range(2)]
    return {sort: 1 / np.sqrt(lengths[group] + np.float32(1)) for sort, (_, group) in SORTS.items()}
