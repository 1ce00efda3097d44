"""A text's wording as a short vector, for finding texts that are alike without any network."""

import numpy as np

from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

WIDTH = 256


def wording(texts: Words) -> np.ndarray:
    """A vector of unit length for each text, by signed feature hashing of its character 5-grams."""
    pieces = texts.pieces.ngrams(5, 5)
    slots = Ragged((pieces.keys() >> np.uint64(24)) % np.uint64(2 * WIDTH), pieces.offsets)
    found = texts.texts.once(len(texts.table)).expand(slots)
    counts = np.zeros((len(found), 2 * WIDTH), np.float32)
    np.add.at(counts, (found.owners, found.values), 1)
    # The first half of the slots count as positive, and the second half as negative.
    return unit(counts[:, :WIDTH] - counts[:, WIDTH:])


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row scaled to length 1. A row of zeros stays as it is."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
