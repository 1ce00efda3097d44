"""GloVe (Pennington et al. 2014), with its paper's settings. gensim does not train it."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from snasa_core.base.progress import progress
from snasa_core.text.ragged import Ragged, kernel

if TYPE_CHECKING:
    from scipy.sparse import coo_array

WINDOW = 10
RATE = 0.05
POWER = 0.75
SATURATION = 10  # This is x_max, as the authors' code sets it for a small corpus.


def glove(texts: Ragged, words: int, width: int, epochs: int, seed: int) -> np.ndarray:
    """(word, width): each word's vector plus its vector as a context."""
    counts = cooccurrences(texts, words)
    rng = np.random.default_rng(seed)
    # The table has a row for each word, then one for each context. Its last column is the bias.
    table = ((rng.random((2 * words, width + 1)) - 0.5) / width).astype(np.float32)
    squares = np.ones(len(table), np.float32)
    order = rng.permutation(counts.nnz)
    word_rows = counts.row[order]
    context_rows = counts.col[order] + words
    pair_counts = counts.data[order]
    for _ in progress(range(epochs), "GloVe"):
        descend(table, squares, word_rows, context_rows, pair_counts)
    return (table[:words] + table[words:])[:, :width]


def cooccurrences(texts: Ragged, words: int) -> "coo_array":
    """Two words of a text that are d apart count 1 / d."""
    from scipy.sparse import csr_array

    counts = csr_array((words, words), dtype=np.float32)
    owners = texts.owners
    for distance in range(1, WINDOW + 1):
        starts = np.flatnonzero(owners[distance:] == owners[:-distance])
        pairs = texts.values[starts], texts.values[starts + distance]
        counts += csr_array((np.full(len(starts), 1 / distance, np.float32), pairs), counts.shape)
    return (counts + counts.T).tocoo()


@partial(kernel, fastmath=True)
def descend(
    table: np.ndarray,
    squares: np.ndarray,
    word_rows: np.ndarray,
    context_rows: np.ndarray,
    counts: np.ndarray,
) -> float:
    """Run an epoch of row-wise Adagrad, which updates `table` and its summed `squares` in place.

    Returns the loss, which is the sum of f(x) (w.c + b + b' - log x)².
    """
    loss = 0.0
    width = table.shape[1] - 1
    for pair in range(len(counts)):
        i = word_rows[pair]
        j = context_rows[pair]
        word = table[i]
        context = table[j]
        error = word[width] + context[width] - np.log(counts[pair])
        # The squared lengths start at 1, which is the bias's gradient.
        word_square = np.float32(1)
        context_square = np.float32(1)
        for k in range(width):
            error += word[k] * context[k]
            word_square += word[k] * word[k]
            context_square += context[k] * context[k]
        gradient = min(1.0, (counts[pair] / SATURATION) ** POWER) * error
        loss += gradient * error
        word_step = np.float32(RATE * gradient / np.sqrt(squares[i]))
        context_step = np.float32(RATE * gradient / np.sqrt(squares[j]))
        for k in range(width):
            # Each is updated from the other's old value.
            new_word = word[k] - word_step * context[k]
            new_context = context[k] - context_step * word[k]
            word[k] = new_word
            context[k] = new_context
        word[width] -= word_step
        context[width] -= context_step
        squares[i] += gradient**2 * context_square / (width + 1)
        squares[j] += gradient**2 * word_square / (width + 1)
    return loss
