"""Groups of near-duplicates, which share a split and a fold.

A group is the texts that open with the same words. Where very many do, the opening is a template,
such as a survey's question before each answer, and it says nothing about who copied whom. So a
row's group can change as more rows arrive. Rows need `text`, `label`, `text_key` and `near_key`.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.keys import OPENING_WORDS, digest, plain_words
from snasa_core.data.posts import first_of_each
from snasa_core.data.taking import take

LARGEST_GROUP = 10  # distinct labelled texts
COPIES_KEPT = 3  # for each label, of a text that is repeated with other numbers or punctuation
_BATCH_ROWS = 10_000


def group_keys(rows: pa.Table) -> np.ndarray:
    """Each row's `near_key`, or for a template a key that takes in more of its words."""
    keys = rows["near_key"].to_numpy().copy()
    crowded = np.flatnonzero(_is_crowded(rows, keys))
    if not len(crowded):
        return keys
    rows = take(rows, crowded)
    words = pa.chunked_array(plain_words(batch["text"]) for batch in rows.to_batches(_BATCH_ROWS))
    # Spam and notifications often differ in nothing but a number.
    words = pc.replace_substring_regex(words, r"\pN+", "0")
    words = pc.split_pattern(words, " ")
    longest = pc.max(pc.list_value_length(words)).as_py()
    still_crowded = np.ones(len(rows), bool)
    for length in range(2 * OPENING_WORDS, longest + 2 * OPENING_WORDS, OPENING_WORDS):
        opening = pc.binary_join(pc.list_slice(words.filter(still_crowded), 0, length), " ")
        keys[crowded[still_crowded]] = digest(opening)
        still_crowded = _is_crowded(rows, keys[crowded])
        if not still_crowded.any():
            break
    return keys


def is_surplus_copy(rows: pa.Table) -> np.ndarray:
    """A mask of the labelled rows that only repeat others. Spam must not outweigh real posts."""
    repeated = _is_crowded(rows, rows["near_key"].to_numpy()) & rows["label"].is_valid().to_numpy()
    copies = rows.select(["near_key", "label", "text_key"]).filter(repeated).to_pandas()
    rank = copies.groupby(["near_key", "label"]).text_key.rank(method="dense")
    surplus = np.zeros(len(rows), bool)
    surplus[repeated] = rank > COPIES_KEPT
    return surplus


def _is_crowded(rows: pa.Table, keys: np.ndarray) -> np.ndarray:
    """A mask of the rows whose key is shared by more than LARGEST_GROUP labelled texts."""
    labelled = np.flatnonzero(rows["label"].is_valid())
    distinct = labelled[first_of_each(rows["text_key"].to_numpy()[labelled])]
    found, sizes = np.unique(keys[distinct], return_counts=True)
    return np.isin(keys, found[sizes > LARGEST_GROUP])
