"""Emoji as labels (paper, 7.3): which emoji stand for which class, and the texts they label."""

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
    """A vectorized test that misses none."""
    return pc.match_substring_regex(clean, r"[\p{So}‼⁉ℹ↔〰〽⤴⤵◻-◾\x{1f000}-\x{1faff}]")


def only_emoji(words: Words) -> Words:
    return words.map(lambda token: token if is_emoji(token) else "")


def hide_emoji(words: Words) -> Words:
    """Without emoji and emoticons, a model cannot read a row's label off them."""
    texts = words.texts
    hidden = np.array([is_emoji(w) or is_emoticon(w) for w in words.distinct], bool)[texts.values]
    stretched = np.array([w == STRETCHED for w in words.distinct], bool)[texts.values]
    return Words(words.table, texts.filter(~hidden & ~(stretched & np.roll(hidden, 1))))


def emoji_counts(found: Words, labels: np.ndarray, classes: int) -> np.ndarray:
    """(emoji, class): how many texts of each class hold each of `found.distinct`."""
    present = found.texts.once(len(found.table)).counts(len(found.table)).astype(np.int64)
    return present.T @ np.eye(classes, dtype=np.int64)[labels]


def learn_map(
    found: Words, labels: np.ndarray, classes: list[str], min_count: int, min_agreement: float
) -> dict[str, str]:
    counts = emoji_counts(found, labels, len(classes))
    return {
        one: classes[row.argmax()]
        for one, row in zip(found.distinct, counts, strict=True)
        if row.sum() >= min_count and row.max() >= min_agreement * row.sum()
    }


def label_by_emoji(found: Words, meaning: dict[str, str]) -> pa.Table:
    """For each text whose mapped emoji all agree: that `label`, and the first such `emoji`."""
    known = np.array([one in meaning for one in found.distinct], bool)
    texts: Ragged = found.texts.filter(known[found.texts.values])
    labels = [meaning.get(one) for one in found.distinct]
    codes = np.unique(np.array(labels, str), return_inverse=True)[1]
    votes = Ragged(codes[texts.values], texts.offsets).once(len(found.table))
    first = pa.array(np.append(texts.values, 0)[texts.offsets[:-1]], mask=votes.lengths != 1)
    columns = {"label": labels, "emoji": found.distinct}
    return pa.table({name: pa.array(c, pa.string()).take(first) for name, c in columns.items()})
