"""How often words and their pieces occur."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Counted:
    keys: np.ndarray  # of the distinct pieces
    counts: np.ndarray  # how often each occurs in the texts
    examples: np.ndarray  # a piece with each key


def count(keys: np.ndarray, offsets: np.ndarray, frequencies: np.ndarray) -> Counted:
    """`keys` are of the pieces of words, which `offsets` and `frequencies` describe."""
    encoded = pc.dictionary_encode(pa.array(keys))
    ids, size = encoded.indices.to_numpy(), len(encoded.dictionary)
    examples = np.empty(size, np.int64)
    examples[ids] = np.arange(len(ids))
    counts = np.bincount(ids, np.repeat(frequencies, np.diff(offsets)), size).astype(np.int64)
    return Counted(encoded.dictionary.to_numpy(), counts, examples)


def commonest(counts: np.ndarray, most: int, fewest: int) -> np.ndarray:
    """Positions of the highest counts that reach `fewest`, highest first."""
    return np.argsort(-counts, kind="stable")[: min(most, (counts >= fewest).sum())]
