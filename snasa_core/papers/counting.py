"""The figures with which the papers describe a corpus: its size, classes, words and emoji."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.ingestion import supplied_split
from snasa_core.data.posts import class_counts
from snasa_core.data.splits import SPLITS
from snasa_core.text.emoji_map import PAPER_MAP, label_by_emoji, only_emoji
from snasa_core.text.words import Words


def corpus_figures(posts: pa.Table, title: str) -> dict[str, float]:
    """The figures for the table row of this title, by measure. Shares are in percent.

    A row that is titled like a split describes only that split.
    """
    if title in SPLITS:
        posts = posts.filter([supplied_split(file) == title for file in posts["file"].to_pylist()])
    words = Words.split(posts["clean"])
    running_words = len(Words.split(posts["text"]).texts.values)
    counts = class_counts(posts["label"])
    emoji_labels = label_by_emoji(only_emoji(words), PAPER_MAP)["label"]
    emoji_counts = class_counts(emoji_labels)
    figures: dict[str, float] = {
        "rows": len(posts),
        "length": running_words / max(len(posts), 1),
        "running_words": running_words,
        "distinct_words": len(words.table),
        "emoji_texts": sum(emoji_counts.values()),
        "trigrams": len(np.unique(words.pieces.ngrams(3, 3).keys())),
    }
    figures |= _percentages(counts)
    figures |= {f"{label}_rows": count for label, count in counts.items()}
    figures |= {f"emoji_{label}": share for label, share in _percentages(emoji_counts).items()}
    agreement = pc.mean(pc.equal(emoji_labels, posts["label"])).as_py()
    if agreement is not None:
        figures["emoji_agreement"] = 100 * agreement
    return figures


def _percentages(counts: dict[str, int]) -> dict[str, float]:
    total = sum(counts.values())
    return {label: 100 * count / total for label, count in counts.items()}
