"""Emoji as labels: which emoji stand for which class, and the texts that they label.

This follows section 7.3 of the SNASA paper, whose own map is its Table 6.
"""

from functools import lru_cache

import emoji
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.ragged import Ragged
from snasa_core.text.tokens import STRETCHED, is_emoticon
from snasa_core.text.words import Words

_TABLE_6 = {"positive": "❤😄😊😁", "neutral": "😐😏😬😇", "negative": "😡😢😭😠"}
PAPER_MAP = {one: label for label, some in _TABLE_6.items() for one in some}


@lru_cache(2**14)
def is_emoji(token: str) -> bool:
    return token not in "©®™" and emoji.is_emoji(token)


def may_have_emoji(clean: pa.ChunkedArray) -> pa.ChunkedArray:
    """A fast test that passes every text with an emoji, and some without."""
    return pc.match_substring_regex(clean, r"[\p{So}‼⁉ℹ↔〰〽⤴⤵◻-◾\x{1f000}-\x{1faff}]")


def only_emoji(words: Words) -> Words:
    return words.map(lambda token: token if is_emoji(token) else "")


def hide_emoji(words: Words) -> Words:
    """Remove emoji and emoticons, so that a model cannot read a row's label off them."""
    tokens = words.texts.values
    hidden = np.array([is_emoji(one) or is_emoticon(one) for one in words.distinct], bool)[tokens]
    is_marker = np.array([one == STRETCHED for one in words.distinct], bool)[tokens]
    # The marker of stretching would show where an emoticon stood.
    marks_hidden = is_marker & np.roll(hidden, 1)
    return Words(words.table, words.texts.filter(~hidden & ~marks_hidden))


def emoji_counts(found: Words, labels: np.ndarray, classes: int) -> np.ndarray:
    """How many texts of each class have each of `found.distinct`, as an (emoji, class) matrix."""
    present = found.texts.once(len(found.table)).counts(len(found.table)).astype(np.int64)
    return present.T @ np.eye(classes, dtype=np.int64)[labels]


def learn_map(
    found: Words, labels: np.ndarray, classes: list[str], min_count: int, min_agreement: float
) -> dict[str, str]:
    """The class of each emoji that occurs often enough, and nearly always with that class."""
    counts = emoji_counts(found, labels, len(classes))
    return {
        one: classes[row.argmax()]
        for one, row in zip(found.distinct, counts, strict=True)
        if row.sum() >= min_count and row.max() >= min_agreement * row.sum()
    }


def label_by_emoji(found: Words, meaning: dict[str, str]) -> pa.Table:
    """For each text whose mapped emoji all agree: that `label`, and the first such `emoji`."""
    known = np.array([one in meaning for one in found.distinct], bool)
    texts = found.texts.filter(known[found.texts.values])
    labels = [meaning.get(one) for one in found.distinct]
    _, codes = np.unique(np.array(labels, str), return_inverse=True)
    votes = Ragged(codes[texts.values], texts.offsets).once(len(found.table))
    # The appended value gives the texts at the end something to point to if they have no emoji.
    first_emoji = np.append(texts.values, 0)[texts.offsets[:-1]]
    chosen = pa.array(first_emoji, mask=votes.lengths != 1)
    return pa.table(
        {
            "label": pa.array(labels, pa.string()).take(chosen),
            "emoji": pa.array(found.distinct, pa.string()).take(chosen),
        }
    )
