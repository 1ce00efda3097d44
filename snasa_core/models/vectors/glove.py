"""GloVe (Pennington et al. 2014), with its paper's settings. gensim does not train it."""

from typing import TYPE_CHECKING

import numba
import numpy as np

from snasa_core.base.progress import progress
from snasa_core.text.ragged import Ragged

if TYPE_CHECKING:
    from scipy.sparse import coo_array

WINDOW, RATE, POWER = 10, 0.05, 0.75
SATURATION = 10  # x_max, as its authors' code sets it for a small corpus


def glove(texts: Ragged, words: int, width: int, epochs: int, seed: int) -> np.ndarray:
    """(word, width): each word's vector plus its vector as a context."""
    counts, rng = cooccurrences(texts, words), np.random.default_rng(seed)
    # Words, then contexts. The last column is the bias.
    table = ((rng.random((2 * words, width + 1)) - 0.5) / width).astype(np.float32)
    squares, order = np.ones(len(table), np.float32), rng.permutation(counts.nnz)
    pairs = counts.row[order], counts.col[order] + words, counts.data[order]
    for _ in progress(range(epochs), "GloVe"):
        descend(table, squares, *pairs)
    return (table[:words] + table[words:])[:, :width]


def cooccurrences(texts: Ragged, words: int) -> "coo_array":
    """Two words of a text that are d apart count 1 / d."""
    from scipy.sparse import csr_array

    counts, owners = csr_array((words, words), dtype=np.float32), texts.owners
    for distance in range(1, WINDOW + 1):
        at = np.flatnonzero(owners[distance:] == owners[:-distance])
        pairs = texts.values[at], texts.values[at + distance]
        counts += csr_array((np.full(len(at), 1 / distance, np.float32), pairs), counts.shape)
    return (counts + counts.T).tocoo()


@numba.njit(cache=True, nogil=True, fastmath=True)
def descend(
    table: np.ndarray, squares: np.ndarray, rows: np.ndarray, others: np.ndarray, counts: np.ndarray
) -> float:
    """An epoch of row-wise Adagrad. Gives the sum of f(x) (w.c + b + b' - log x)²."""
    loss, width = 0.0, table.shape[1] - 1
    for pair in range(len(counts)):
        i, j = rows[pair], others[pair]
        word, context = table[i], table[j]
        error = word[width] + context[width] - np.log(counts[pair])
        of_word = of_context = np.float32(1)  # squared lengths, with the bias's gradient of 1
        for k in range(width):
            error += word[k] * context[k]
            of_word += word[k] * word[k]
            of_context += context[k] * context[k]
        slope = min(1.0, (counts[pair] / SATURATION) ** POWER) * error
        loss += slope * error
        first = np.float32(RATE * slope / np.sqrt(squares[i]))
        second = np.float32(RATE * slope / np.sqrt(squares[j]))
        for k in range(width):
            word[k], context[k] = word[k] - first * context[k], context[k] - second * word[k]
        word[width] -= first
        context[width] -= second
        squares[i] += slope**2 * of_context / (width + 1)
        squares[j] += slope**2 * of_word / (width + 1)
    return loss
