"""Catalogue corpora about emoji, rewritten as ordinary JSON Lines."""

import csv
import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path

Record = dict[str, str | None]

_MIN_OCCURRENCES = 5
_PLACEHOLDERS = {"_usr": " @user ", "_emo": " ", "_url": " ", "_num": " 0 "}


def emo50k(path: Path) -> Iterator[Record]:
    """Each tweet with its placeholders turned into text, and its emoji put back at the end."""
    placeholder = re.compile("|".join(_PLACEHOLDERS))
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for record in map(json.loads, file):
            text = placeholder.sub(lambda match: _PLACEHOLDERS[match[0]], record["text"])
            yield {"text": " ".join([*text.split(), record["klass"]])}


def tweeteval(mapping: Path, *texts_and_labels: Path) -> Iterator[Record]:
    """Each tweet with its emoji put back at the end. Files of texts and of labels alternate."""
    emoji = dict(line.split("\t")[:2] for line in lines_of(mapping))
    for texts, labels in zip(texts_and_labels[::2], texts_and_labels[1::2], strict=True):
        for text, label in zip(lines_of(texts), lines_of(labels), strict=True):
            # Removing the emoji left their variation selectors behind.
            words = text.replace("\ufe0f", "").split()
            yield {"text": " ".join([*words, emoji[label]])}


def ranking(path: Path) -> Iterator[Record]:
    """Each symbol as a text, with the commonest class of the tweets it was seen in, if clear."""
    for row in csv.DictReader(lines_of(path)):
        counts = {name: int(row[name.title()]) for name in ("negative", "neutral", "positive")}
        best, second, _ = sorted(counts, key=counts.__getitem__, reverse=True)
        clear = sum(counts.values()) >= _MIN_OCCURRENCES and counts[best] > counts[second]
        tallies = {f"{name}_tweets": str(count) for name, count in counts.items()}
        yield {"text": row["Emoji"], "label": best if clear else None, **tallies}


def lines_of(path: Path) -> list[str]:
    return path.read_text("utf-8").removesuffix("\n").split("\n")
