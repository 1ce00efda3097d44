"""Logistic regression on TF-IDF of words, word bigrams and character 2- to 5-grams.

It needs only NumPy and SciPy to load and score.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import softmax

from snasa_core.evaluation.metrics import confusion, scores
from snasa_core.models.protocol import Fitted, State
from snasa_core.settings import TrainingSettings
from snasa_core.text.trigrams import Vocabulary, count_features, ngrams
from snasa_core.text.words import Ragged, Words
from snasa_core.training.data import TrainingData

STRENGTHS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)  # scikit-learn's C
MOST_FEATURES = 500_000  # of each of the three sorts


def _characters(word: str) -> list[str]:
    return ngrams(word, range(2, 6))


@dataclass(frozen=True)
class Tfidf:
    words: Vocabulary
    characters: Vocabulary
    bigrams: np.ndarray  # sorted; first word's id * number of words + second word's id
    idf: np.ndarray

    @classmethod
    def of(
        cls, words: list[str], characters: list[str], bigrams: np.ndarray, idf: np.ndarray
    ) -> Self:
        whole = Vocabulary(words, lambda word: [word])
        return cls(whole, Vocabulary(characters, _characters), bigrams, idf)

    @classmethod
    def fit(cls, texts: Words) -> Self:
        words = [w for w, _ in count_features(texts, lambda w: [w]).most_common(MOST_FEATURES)]
        common = count_features(texts, _characters).most_common(MOST_FEATURES)
        tfidf = cls.of(words, [c for c, n in common if n > 1], np.empty(0), np.empty(0))
        codes, counts = np.unique(tfidf._word_ids(texts)[1].values, return_counts=True)
        top = np.argsort(-counts, kind="stable")[:MOST_FEATURES]
        tfidf = replace(tfidf, bigrams=np.sort(codes[top[counts[top] > 1]]))
        found_in = np.concatenate(
            [np.bincount(part.indices, minlength=part.shape[1]) for part in tfidf._counts(texts)]
        )
        idf = np.log((1 + len(texts)) / (1 + found_in)) + 1
        return replace(tfidf, idf=idf.astype(np.float32))

    def __call__(self, texts: Words) -> csr_array:
        """Sublinear TF-IDF. Words and characters are each scaled to unit length."""
        parts, start = [], 0
        for part in self._counts(texts):
            part.data = (1 + np.log(part.data)) * self.idf[start + part.indices]
            lengths = np.sqrt(part.power(2).sum(axis=1))
            part.data /= np.repeat(lengths, np.diff(part.indptr))
            parts.append(part)
            start += part.shape[1]
        return hstack(parts, format="csr")

    def _counts(self, texts: Words) -> Iterator[csr_array]:
        words, codes = self._word_ids(texts)
        at = np.searchsorted(self.bigrams, codes.values)
        known = np.append(self.bigrams, -1)[at] == codes.values
        bigrams = Ragged(at, codes.offsets).filter(known)
        yield hstack([words.counts(len(self.words)), bigrams.counts(len(self.bigrams))], "csr")
        per_word = self.characters.encode(texts.distinct).counts(len(self.characters))
        yield texts.texts.counts(len(texts.distinct)) @ per_word

    def _word_ids(self, texts: Words) -> tuple[Ragged, Ragged]:
        """Each text's known words, and the codes of those that stand side by side."""
        table = self.words.encode(texts.distinct)
        of_distinct = np.full(len(table), -1, np.int64)
        of_distinct[table.owners] = table.values
        ids, owners = of_distinct[texts.texts.values], texts.texts.owners
        following = np.roll(ids, -1)
        paired = (ids >= 0) & (following >= 0) & (np.diff(owners, append=-1) == 0)
        codes = Ragged(ids * len(self.words) + following, texts.texts.offsets)
        return Ragged(ids, texts.texts.offsets).filter(ids >= 0), codes.filter(paired)


@dataclass(frozen=True)
class Linear:
    tfidf: Tfidf
    weights: np.ndarray  # (feature, class)
    bias: np.ndarray  # (class,)

    @classmethod
    def fit(cls, data: TrainingData, settings: TrainingSettings) -> Fitted:
        """The regularization, and whether helper rows take part, are chosen on held-out rows."""
        own = ~data.dev & ~data.helper
        choices = [own, ~data.dev] if data.helper.any() else [own]
        return max((cls._search(data, rows) for rows in choices), key=lambda found: found[0])[1]

    @classmethod
    def _search(cls, data: TrainingData, rows: np.ndarray) -> tuple[float, Fitted]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        tfidf = Tfidf.fit(data.words.take(np.flatnonzero(rows)))
        matrix = tfidf(data.words)
        # Together, helper rows weigh no more than the target's own.
        share = min(1.0, (rows & ~data.helper).sum() / max((rows & data.helper).sum(), 1))
        data = replace(data, weights=data.weights * np.where(data.helper, share, 1.0))
        masks = data.held_out()
        truth = np.concatenate([data.labels[held] for held in masks])
        fits = [LogisticRegression(warm_start=True, max_iter=200, tol=1e-4) for _ in masks]
        found: list[tuple[float, Fitted]] = []
        for strength in STRENGTHS:
            guesses = []
            for fit, held in zip(fits, masks, strict=True):
                used = rows & ~held
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    fit.set_params(C=strength)
                    fit.fit(matrix[used], data.labels[used], data.balanced_weights(used))
                guesses.append(fit.predict_proba(matrix[held]))
            held_out = np.concatenate(guesses)
            measured = scores(confusion(truth, held_out.argmax(axis=1), len(data.classes)))
            weights, bias = fits[0].coef_.T, fits[0].intercept_
            if len(data.classes) == 2:  # scikit-learn keeps only the second class's column
                weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
            model = cls(tfidf, weights.astype(np.float32), bias.astype(np.float32))
            found.append((float(measured["macro_f1"]), Fitted(model, held_out, [])))
            if len(found) > 2 and max(found[-1][0], found[-2][0]) < found[-3][0]:
                break
        return max(found, key=lambda candidate: candidate[0])

    def predict_proba(self, texts: Words) -> np.ndarray:
        return softmax(self.tfidf(texts) @ self.weights + self.bias, axis=1)

    def save(self) -> State:
        tfidf = self.tfidf
        return State(
            {"words": tfidf.words.features, "characters": tfidf.characters.features},
            {
                "bigrams": tfidf.bigrams,
                "idf": tfidf.idf,
                "weights": self.weights,
                "bias": self.bias,
            },
        )

    @classmethod
    def load(cls, state: State) -> Self:
        values, arrays = state.values, state.arrays
        tfidf = Tfidf.of(values["words"], values["characters"], arrays["bigrams"], arrays["idf"])
        return cls(tfidf, arrays["weights"], arrays["bias"])
