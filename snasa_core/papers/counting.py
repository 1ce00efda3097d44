"""The figures that describe a corpus."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.ingestion import supplied_split
from snasa_core.data.posts import class_counts
from snasa_core.data.splits import SPLITS
from snasa_core.text.emoji_map import PAPER_MAP, label_by_emoji, only_emoji
from snasa_core.text.words import Words


def corpus_figures(posts: pa.Table, title: str) -> dict[str, float]:
    """A row titled like a split describes only that split. Shares are in percent."""
    if title in SPLITS:
        posts = posts.filter([supplied_split(file) == title for file in posts["file"].to_pylist()])
    words, counts = Words.split(posts["clean"]), class_counts(posts["label"])
    running = len(Words.split(posts["text"]).texts.values)
    by_emoji = label_by_emoji(only_emoji(words), PAPER_MAP)["label"]
    of_emoji, agreement = (
        class_counts(by_emoji),
        pc.mean(pc.equal(by_emoji, posts["label"])).as_py(),
    )
    return (
        {"rows": len(posts), "length": running / max(len(posts), 1), "running_words": running}
        | {"distinct_words": len(words.table), "emoji_texts": sum(of_emoji.values())}
        | {"trigrams": len(np.unique(words.pieces.ngrams(3, 3).keys()))}
        | {label: 100 * n / sum(counts.values()) for label, n in counts.items()}
        | {f"{label}_rows": n for label, n in counts.items()}
        | {f"emoji_{label}": 100 * n / sum(of_emoji.values()) for label, n in of_emoji.items()}
        | ({} if agreement is None else {"emoji_agreement": 100 * agreement})
    )
