"""A text as one row of numbers: counts, TF-IDF, or the mean of its words' vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from snasa_core.models.state import State
from snasa_core.models.vectors.table import Vectors
from snasa_core.text.counting import commonest
from snasa_core.text.index import Index, pair_keys
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

MOST_TERMS = 50_000


@dataclass(frozen=True)
class Bags:
    representation: str
    terms: Index  # words; for "counts", bigrams too
    idf: np.ndarray
    vectors: Vectors | None

    @classmethod
    def fit(cls, texts: Words, representation: str, vectors: Vectors | None) -> Self:
        keys, at = _terms(texts, representation)
        found_in = np.bincount(at.once(len(keys)).values, minlength=len(keys))
        top = commonest(found_in, MOST_TERMS, 2)
        top = top if len(top) else np.arange(min(len(keys), MOST_TERMS))
        idf = np.log((1 + len(texts)) / (1 + found_in[top])) + 1
        return cls(representation, Index(keys[top]), idf.astype(np.float32), vectors)

    def __call__(self, texts: Words) -> sparse.csr_array:
        if self.vectors is None:
            return self._counted(texts)
        vectors = self.vectors(texts.pieces)
        if self.representation.startswith("weighted"):  # SS-LSTM paper, 4.2
            idf = np.append(self.idf, self.idf.max())[self.terms.find(texts.pieces.keys())]
            vectors *= idf[:, None]
        mean = texts.texts.counts(len(texts.table)) @ vectors  # SNASA paper, eq. 5
        mean = sparse.csr_array(
            mean / np.maximum(texts.texts.lengths, 1, dtype=np.float32)[:, None]
        )
        if self.representation.startswith("tfidf"):  # each half is then of about unit length
            return sparse.hstack([self._counted(texts), mean * (4 / mean.shape[1]) ** 0.5], "csr")
        return mean

    def _counted(self, texts: Words) -> sparse.csr_array:
        keys, at = _terms(texts, self.representation)
        counts = Ragged(self.terms.find(keys)[at.values], at.offsets).found().counts(len(self.idf))
        counts.sum_duplicates()
        if self.representation != "counts":
            counts.data *= self.idf[counts.indices]
            lengths = np.sqrt(counts.power(2).sum(axis=1))
            counts.data /= np.repeat(lengths, np.diff(counts.indptr))
        return counts

    def save(self) -> State:
        own = State({"name": self.representation}, {"terms": self.terms.keys, "idf": self.idf})
        return State.of(own=own, **{"vectors": self.vectors.save()} if self.vectors else {})

    @classmethod
    def load(cls, state: State) -> Self:
        own = state.part("own")
        vectors = Vectors.load(state.part("vectors")) if "vectors" in state.values else None
        return cls(own.values["name"], Index(own.arrays["terms"]), own.arrays["idf"], vectors)


def _terms(texts: Words, representation: str) -> tuple[np.ndarray, Ragged]:
    """Distinct keys, and each text's terms as positions among them."""
    words = texts.pieces.keys()
    if representation != "counts":
        return words, texts.texts
    pairs, offsets = pair_keys(words, texts.texts.values, texts.texts.offsets)
    pairs, at = np.unique(pairs, return_inverse=True)
    bigrams = Ragged(at + len(words), offsets)
    return np.concatenate([words, pairs]), Ragged.beside([texts.texts, bigrams])
