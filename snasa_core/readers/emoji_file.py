"""Read a user's own map from emoji to classes."""

from pathlib import Path

import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.readers.labels import SENTIMENTS, fold
from snasa_core.readers.meanings import meanings
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import read
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.emoji_map import is_emoji
from snasa_core.text.spelling import Spelling


def read_map(path: Path, classes: list[str]) -> dict[str, str]:
    """A table with an `emoji` column and a column per annotator. Only unanimous emoji count."""
    options = ReadOptions(text_column="emoji", id_column="none", time_column="none", header=True)
    reading = read(Source(path, options), labels=False)
    if not reading.extra_columns:
        raise SnasaError(f"{path} has only an emoji column. Add a column of labels per annotator.")
    votes: dict[str, set[str]] = {}
    examples: dict[str, str] = {}
    for row in reading.rows():
        tokens = Cleaner(Spelling())(pa.array([row["text"]], pa.string())).lists()[0].as_py()
        if row["problem"] or len(tokens) != 1 or not is_emoji(tokens[0]):
            raise SnasaError(f"{path}, line {row['line']}: {row['text']!r} is not one emoji.")
        for annotator in reading.extra_columns:
            vote = fold(dict(row["extra"]).get(annotator, ""))
            votes.setdefault(tokens[0], set()).add(vote)
            examples.setdefault(vote, f"line {row['line']}")
    own_classes = not set(classes).issubset(SENTIMENTS)
    try:
        meaning = meanings(examples, ReadOptions(classes=classes if own_classes else []))
    except SnasaError:
        raise SnasaError(
            f"{path} has the labels {', '.join(sorted(examples))}. Use only: {', '.join(classes)}."
        ) from None
    unanimous = {}
    for emoji, its_votes in votes.items():
        label, *others = {meaning[vote] for vote in its_votes}
        if label and not others:
            unanimous[emoji] = label
    return unanimous
