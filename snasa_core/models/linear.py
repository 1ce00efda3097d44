"""The `linear` kind: logistic regression on words, bigrams, character n-grams and lexicon tallies.

A feature is scaled by its rarity and by how strongly naive Bayes ties it to a class. A text's
n-grams are the sum of its words', so they are looked up once per distinct word. The solver is our
own, so that it can work on features in that form. Nothing here needs PyTorch.
"""

from collections import deque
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
from snasa_core.stats.calibration import balanced_log_loss, logits_of, softmax
from snasa_core.stats.evidence import log_ratios
from snasa_core.text.counting import commonest, count
from snasa_core.text.index import Index, pair_keys
from snasa_core.text.lexicon import Lexicon
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

# These are values of scikit-learn's C, so a larger one regularizes less.
C_GRID = (0.2, 0.6, 2.0, 6.0, 20.0)
OUT_OF_FOLD_C = 0.6
LEAST_GAIN = 0.001  # The search stops at the first C that lowers the log loss by less.
FEATURE_TYPES = ("words", "bigrams", "ngrams")
NGRAM_SIZES = (2, 5)  # the shortest and the longest
FEWEST_OCCURRENCES = {"words": 1, "bigrams": 2, "ngrams": 2}
MOST_FEATURES = 500_000  # Each type of feature has this limit to itself.
TALLY_SCALE = 0.5
THREADED_ROWS = 20_000  # With fewer rows, starting threads costs about what they save.
_MOST_NEWTON_STEPS = 20
_MOST_GRADIENT_STEPS = 12  # within one of Newton's
_PATH_GROWTH = 1.3  # Along C_GRID, each change of the solution is about this times the last.
_TOLERANCE = 0.003  # The solver stops when a step lowers the loss by less than this share.


@dataclass(frozen=True)
class Features:
    """A batch's features: a sparse matrix for each type of feature, and a few dense columns.

    A sparse (text, feature) matrix is kept as factors that are never multiplied out, such as
    (text, distinct word) and (distinct word, n-gram).
    """

    factors: dict[str, list[Ragged]]
    dense: np.ndarray  # (text, column): the lexicon's tallies, and the text's length

    @classmethod
    def of(cls, texts: Words, vocabulary: dict[str, Index], lexicon: Lexicon) -> Self:
        ids = {
            feature_type: Ragged(vocabulary[feature_type].find(keys), offsets)
            for feature_type, (keys, offsets) in _keys(texts).items()
        }
        distinct_words = texts.texts.once(len(texts.table))
        factors = {
            "words": [distinct_words, ids["words"].found()],
            "bigrams": [ids["bigrams"].once(len(vocabulary["bigrams"]))],
            "ngrams": [distinct_words, ids["ngrams"].found()],
        }
        counts = lexicon.tallies(texts)
        length = np.maximum(texts.texts.lengths, 1).astype(np.float32)[:, None]
        dense = np.hstack([np.sqrt(counts), counts / np.sqrt(length), np.log(length)])
        return cls(factors, dense)

    def sums(self, feature_type: str, table: np.ndarray) -> np.ndarray:
        """Multiply the matrix by `table`: a row for each feature gives a row for each text."""
        for factor in reversed(self.factors[feature_type]):
            table = factor.sums(table)
        return table

    def spread(self, feature_type: str, values: np.ndarray, features: int) -> np.ndarray:
        """Multiply by its transpose: a row for each text gives a row for each feature."""
        factors = self.factors[feature_type]
        # A factor has as many columns as the next one has rows.
        widths = [len(factor) for factor in factors[1:]] + [features]
        for factor, width in zip(factors, widths, strict=True):
            values = factor.spread(values, width)
        return values


@dataclass(frozen=True)
class Linear:
    vocabulary: dict[str, Index]  # The keys here and in `tables` are FEATURE_TYPES.
    lexicon: Lexicon
    tables: dict[str, np.ndarray]  # (feature, class + 1): scaled weights, then the squared scale
    dense: np.ndarray  # (column, class)
    bias: np.ndarray  # (class,)

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        """The regularization, and whether helper rows take part, are chosen on held-out rows."""
        # More threads gain nothing here, and would change the rounding.
        with threadpool_limits(1, "blas"):
            searches = [cls._search(rows) for rows in data.with_and_without_helpers().values()]
        _, best = min(searches, key=lambda search: search[0])
        return best

    @classmethod
    def _search(cls, data: TrainingData) -> tuple[float, Fitted]:
        """Go up C_GRID while the held-out log loss falls. Returns that loss, and the fit."""
        vocabulary = _vocabulary(data.train_words)
        features = Features.of(data.words, vocabulary, data.lexicon)
        solvers = [_Solver(features, vocabulary, data, ~data.dev & ~mask) for mask in data.held_out]
        best = None
        best_loss = np.inf
        for c in C_GRID:
            models = [cls(vocabulary, data.lexicon, *solver.solve(c)) for solver in solvers]
            folds = zip(models, data.held_out, strict=True)
            held_out = np.concatenate([model._score(features)[mask] for model, mask in folds])
            loss = balanced_log_loss(data.truth, held_out)
            if loss > best_loss - LEAST_GAIN:
                break
            # The first model leaves out only the dev rows. The others serve only to choose C.
            best = Fitted(models[0], held_out, history=[])
            best_loss = loss
        assert best is not None
        return best_loss, best

    def predict_proba(self, texts: Words) -> np.ndarray:
        return self._score(Features.of(texts, self.vocabulary, self.lexicon))

    def _score(self, features: Features) -> np.ndarray:
        sums = {name: features.sums(name, table) for name, table in self.tables.items()}
        normalizers = _normalizers({name: sums[name][:, -1:] for name in sums})
        sparse = sum(sums[name][:, :-1] * normalizers[name] for name in sums)
        return softmax(sparse + features.dense @ self.dense + self.bias)

    def save(self) -> State:
        parts = {}
        for feature_type in FEATURE_TYPES:
            keys = self.vocabulary[feature_type].keys
            table = self.tables[feature_type]
            if feature_type == "words":
                # Rare words are in the order of their texts, which a dictionary could read back.
                order = np.argsort(keys)
                keys = keys[order]
                table = table[order]
            parts[feature_type] = State({}, {"keys": keys, "table": table})
        rest = State({}, {"dense": self.dense, "bias": self.bias})
        return State.of(**parts, lexicon=State({}, self.lexicon.arrays()), rest=rest)

    @classmethod
    def load(cls, state: State) -> Self:
        vocabulary = {name: Index(state.part(name).arrays["keys"]) for name in FEATURE_TYPES}
        tables = {name: state.part(name).arrays["table"] for name in FEATURE_TYPES}
        lexicon = Lexicon.load(state.part("lexicon").arrays)
        return cls(vocabulary, lexicon, tables, **state.part("rest").arrays)


def fit_once(data: TrainingData, c: float) -> Linear:
    """Fit all the rows at this C. It is for labels that cannot be trusted to choose one."""
    vocabulary = _vocabulary(data.words)
    features = Features.of(data.words, vocabulary, data.lexicon)
    with threadpool_limits(1, "blas"):
        solution = _Solver(features, vocabulary, data, ~data.dev).solve(c)
    return Linear(vocabulary, data.lexicon, *solution)


def out_of_fold(data: TrainingData, folds: np.ndarray) -> np.ndarray:
    """Each row's probabilities, from a model of the other folds. `folds` numbers each row's."""
    held_out = [folds == fold for fold in np.unique(folds)]
    probabilities = np.empty(data.targets.shape)
    for mask, found in zip(held_out, fits_on(data, [~mask for mask in held_out]), strict=True):
        probabilities[mask] = found[mask]
    return probabilities


def fits_on(data: TrainingData, masks: list[np.ndarray]) -> list[np.ndarray]:
    """For each mask, the probabilities of all the rows from a model of only the masked ones."""
    vocabulary = _vocabulary(data.words)
    features = Features.of(data.words, vocabulary, data.lexicon)
    with threadpool_limits(1, "blas"):
        solutions = (_Solver(features, vocabulary, data, one).solve(OUT_OF_FOLD_C) for one in masks)
        return [Linear(vocabulary, data.lexicon, *one)._score(features) for one in solutions]


class _Solver:
    """Fits the regression to the masked rows, for values of C that go up C_GRID.

    The coefficients are one flat array. It has a row of classes for each sparse feature, type by
    type, then one for each dense column, and last one for the bias.
    """

    def __init__(
        self, features: Features, vocabulary: dict[str, Index], data: TrainingData, rows: np.ndarray
    ) -> None:
        self.features = features
        self.targets = data.targets  # (text, class)
        self.weights = data.balanced_weights(rows)[:, None]  # (text, 1)

        weighted_targets = data.targets * np.where(rows, data.weights, 0)[:, None]
        self.scales = {}
        for feature_type, index in vocabulary.items():
            counts = features.spread(feature_type, weighted_targets, len(index))
            self.scales[feature_type] = _feature_scales(counts, texts=weighted_targets.sum())
        squares = {name: features.sums(name, scale**2) for name, scale in self.scales.items()}
        self.normalizers = _normalizers(squares)

        # The dense columns are centred, and a column of ones is added for the bias.
        self.centre = features.dense[rows].mean(axis=0)
        self.dense = np.pad(features.dense - self.centre, ((0, 0), (0, 1)), constant_values=1)
        self.dense *= TALLY_SCALE

        self.type_ends = np.cumsum([len(index) for index in vocabulary.values()])
        columns = self.type_ends[-1] + self.dense.shape[1]
        self.coefficients = np.zeros(columns * len(data.classes), np.float32)
        self.solutions: deque[np.ndarray] = deque(maxlen=2)

    def solve(self, c: float) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """Run Newton's method in single precision. Returns a `Linear`'s tables, dense and bias."""
        if len(self.solutions) == 2:  # Their difference tells roughly where the next one lies.
            earlier, last = self.solutions
            self.coefficients = last + _PATH_GROWTH * (last - earlier)
        logits = self._logits(self.coefficients)
        for _ in range(_MOST_NEWTON_STEPS):
            before = self._loss(logits, self.coefficients, c)
            step = self._newton_step(logits, c)
            change = self._logits(step)
            after = self._loss(logits + change, self.coefficients + step, c)
            # A step that overshoots is halved until the loss no longer rises.
            while after > before * (1 + 1e-6):
                step = step / 2
                change = change / 2
                after = self._loss(logits + change, self.coefficients + step, c)
            self.coefficients = self.coefficients + step
            logits = logits + change
            if before - after < _TOLERANCE * before:
                break
        self.solutions.append(self.coefficients)

        # The scaling and the centring are folded into the weights, so that scoring skips them.
        sparse, dense = self._split(self.coefficients)
        tables = {
            name: np.hstack([sparse[name] * scale, scale**2]) for name, scale in self.scales.items()
        }
        dense = dense * TALLY_SCALE
        bias = dense[-1] - self.centre @ dense[:-1]
        return tables, dense[:-1], bias

    def _loss(self, logits: np.ndarray, coefficients: np.ndarray, c: float) -> float:
        cross_entropy = -(self.weights * self.targets * logits_of(softmax(logits))).sum()
        return cross_entropy + coefficients @ coefficients / (2 * c)

    def _newton_step(self, logits: np.ndarray, c: float) -> np.ndarray:
        """Solve for the step roughly, by conjugate gradients, which never build the Hessian."""
        from scipy.sparse.linalg import LinearOperator, cg

        probabilities = softmax(logits).astype(np.float32)
        # A product with ones is quicker than NumPy's sum along a short last axis.
        ones = np.ones((probabilities.shape[1], 1), np.float32)

        def hessian_times(direction: np.ndarray) -> np.ndarray:
            change = probabilities * self._logits(direction)
            change -= probabilities * (change @ ones)
            return self._gradient(self.weights * change) + direction / c

        errors = self.weights * (probabilities - self.targets)
        gradient = self._gradient(errors) + self.coefficients / c
        hessian = LinearOperator((len(gradient), len(gradient)), hessian_times, dtype=np.float32)
        step, _ = cg(hessian, -gradient, rtol=0.1, maxiter=_MOST_GRADIENT_STEPS)
        return step

    def _split(self, coefficients: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """(feature, class) coefficients for each type of feature, and those of the dense part."""
        *sparse, dense = np.split(coefficients.reshape(-1, self.targets.shape[1]), self.type_ends)
        return dict(zip(self.scales, sparse, strict=True)), dense

    def _logits(self, coefficients: np.ndarray) -> np.ndarray:
        sparse, dense = self._split(coefficients)

        def logits_from(feature_type: str) -> np.ndarray:
            scaled = sparse[feature_type] * self.scales[feature_type]
            return self.features.sums(feature_type, scaled) * self.normalizers[feature_type]

        return self.dense @ dense + sum(self._for_each_type(logits_from))

    def _gradient(self, errors: np.ndarray) -> np.ndarray:
        """Carry (text, class) errors in the logits back to the coefficients."""

        def gradient_of(feature_type: str) -> np.ndarray:
            scale = self.scales[feature_type]
            normalized = errors * self.normalizers[feature_type]
            return self.features.spread(feature_type, normalized, len(scale)) * scale

        return np.concatenate([*self._for_each_type(gradient_of), self.dense.T @ errors]).ravel()

    def _for_each_type(self, work: Callable[[str], np.ndarray]) -> list[np.ndarray]:
        if len(self.dense) < THREADED_ROWS or pa.cpu_count() == 1:
            return list(map(work, FEATURE_TYPES))
        with ThreadPoolExecutor(len(FEATURE_TYPES)) as pool:
            return list(pool.map(work, FEATURE_TYPES))


def _keys(texts: Words) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each type's hashed features and their offsets: bigrams by text, the rest by distinct word."""
    words = texts.pieces.keys()
    ngrams = texts.pieces.ngrams(*NGRAM_SIZES)
    return {
        "words": (words, texts.pieces.offsets),
        "bigrams": pair_keys(words, texts.texts.values, texts.texts.offsets),
        "ngrams": (ngrams.keys(), ngrams.offsets),
    }


def _vocabulary(texts: Words) -> dict[str, Index]:
    vocabulary = {}
    for feature_type, (keys, offsets) in _keys(texts).items():
        # A distinct word's features count as often as the word occurs.
        frequencies = np.ones(len(texts)) if feature_type == "bigrams" else texts.frequencies
        counted = count(keys, offsets, frequencies)
        # Routing relies on this order, to tell how frequent a stored n-gram is.
        kept = commonest(counted.counts, MOST_FEATURES, FEWEST_OCCURRENCES[feature_type])
        vocabulary[feature_type] = Index(counted.keys[kept])
    return vocabulary


def _feature_scales(counts: np.ndarray, texts: float) -> np.ndarray:
    """(feature, 1), from (feature, class) counts. A feature that these texts lack gets 0."""
    occurrences = counts.sum(axis=1, keepdims=True)
    # The number of texts with a feature is estimated, as if its occurrences fell at random.
    document_frequency = -texts * np.expm1(-occurrences / texts)
    idf = np.log((1 + texts) / (1 + document_frequency)) + 1
    informativeness = np.sqrt(log_ratios(counts, smoothing=1).std(axis=1, keepdims=True) + 0.1)
    return np.where(occurrences > 0, idf * informativeness, 0).astype(np.float32)


def _normalizers(squares: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The factors that bring a text's words and bigrams to about unit length, and its n-grams.

    `squares` has each text's squared length for each type of feature, as (text, 1).
    """
    of_words = 1 / np.sqrt(squares["words"] + squares["bigrams"] + np.float32(1))
    of_ngrams = 1 / np.sqrt(squares["ngrams"] + np.float32(1))
    return {"words": of_words, "bigrams": of_words, "ngrams": of_ngrams}
