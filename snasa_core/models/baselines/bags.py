"""Bags of words: a text as one row of counts, of TF-IDF, or of the mean of its words' vectors."""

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
    """`representation` is "counts", "tfidf", or a way to pool vectors such as "weighted-glove"."""

    representation: str
    terms: Index  # These are words, and for "counts" bigrams too.
    idf: np.ndarray  # (term,)
    vectors: Vectors | None

    @classmethod
    def fit(cls, texts: Words, representation: str, vectors: Vectors | None) -> Self:
        keys, terms = _terms(texts, representation)
        document_frequency = np.bincount(terms.once(len(keys)).values, minlength=len(keys))
        kept = commonest(document_frequency, MOST_TERMS, fewest=2)
        if len(kept) == 0:
            # No term is in two texts, and a learner cannot do with no columns.
            kept = np.arange(min(len(keys), MOST_TERMS))
        idf = np.log((1 + len(texts)) / (1 + document_frequency[kept])) + 1
        return cls(representation, Index(keys[kept]), idf.astype(np.float32), vectors)

    def __call__(self, texts: Words) -> sparse.csr_array:
        if self.vectors is None:
            return self._counted(texts)
        vectors = self.vectors(texts.pieces)  # (distinct word, width)
        if self.representation.startswith("weighted"):
            # This is the SS-LSTM paper's 4.2. An unknown word has the id -1, and so the last idf.
            idf = np.append(self.idf, self.idf.max())
            vectors *= idf[self.terms.find(texts.pieces.keys())][:, None]
        # The mean is the SNASA paper's eq. 5.
        sums = texts.texts.counts(len(texts.table)) @ vectors
        lengths = np.maximum(texts.texts.lengths, 1, dtype=np.float32)
        means = sparse.csr_array(sums / lengths[:, None])
        if self.representation.startswith("tfidf"):
            # The means are scaled to about unit length, which the TF-IDF beside them has.
            scale = (4 / means.shape[1]) ** 0.5
            return sparse.hstack([self._counted(texts), means * scale], "csr")
        return means

    def _counted(self, texts: Words) -> sparse.csr_array:
        """(text, term): plain counts for "counts", and otherwise TF-IDF at unit length."""
        keys, terms = _terms(texts, self.representation)
        ids = Ragged(self.terms.find(keys)[terms.values], terms.offsets)
        counts = ids.found().counts(len(self.idf))
        counts.sum_duplicates()
        if self.representation != "counts":
            counts.data *= self.idf[counts.indices]
            lengths = np.sqrt(counts.power(2).sum(axis=1))
            counts.data /= np.repeat(lengths, np.diff(counts.indptr))
        return counts

    def save(self) -> State:
        own = State({"name": self.representation}, {"terms": self.terms.keys, "idf": self.idf})
        if self.vectors is None:
            return State.of(own=own)
        return State.of(own=own, vectors=self.vectors.save())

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
    pairs, positions = np.unique(pairs, return_inverse=True)
    bigrams = Ragged(positions + len(words), offsets)
    return np.concatenate([words, pairs]), Ragged.beside([texts.texts, bigrams])
