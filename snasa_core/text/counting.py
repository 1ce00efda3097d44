"""How often words and their pieces occur."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Counted:
    """A row for each distinct piece."""

    keys: np.ndarray
    counts: np.ndarray  # how often each occurs in the texts
    examples: np.ndarray  # the position of one piece with that key


def count(keys: np.ndarray, offsets: np.ndarray, frequencies: np.ndarray) -> Counted:
    """Count pieces. Word `w` has `keys[offsets[w]:offsets[w + 1]]`, `frequencies[w]` times."""
    encoded = pc.dictionary_encode(pa.array(keys))
    ids = encoded.indices.to_numpy()
    size = len(encoded.dictionary)
    examples = np.empty(size, np.int64)
    examples[ids] = np.arange(len(ids))
    weights = np.repeat(frequencies, np.diff(offsets))
    counts = np.bincount(ids, weights, minlength=size).astype(np.int64)
    return Counted(encoded.dictionary.to_numpy(), counts, examples)


def commonest(counts: np.ndarray, most: int, fewest: int) -> np.ndarray:
    """The positions of up to `most` counts that reach `fewest`, highest first."""
    frequent = np.count_nonzero(counts >= fewest)
    return np.argsort(-counts, kind="stable")[: min(most, int(frequent))]
