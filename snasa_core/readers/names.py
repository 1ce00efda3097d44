"""What a file's name and its neighbours say: the class of its posts, and where long ones are.

A file, folder or sheet that is named after a class labels all that is in it.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path, PurePath

from snasa_core.readers.labels import NUMBER, fold, mentioned_labels, sentiment_of
from snasa_core.readers.limits import MAX_CLASSES
from snasa_core.readers.options import ReadOptions, Split, Surroundings

SPLIT_FOLDERS: dict[str, Split] = {
    "train": "train", "training": "train", "dev": "dev", "val": "dev", "valid": "dev",
    "validation": "dev", "test": "test", "testing": "test",
}  # fmt: skip
# X's archive cuts long posts short in the first of these files, and has them whole in the second.
_ARCHIVED_POSTS = re.compile(r"tweets?(-part\d+)?\.js")
_LONG_POSTS = re.compile(r"note-tweet(-part\d+)?\.js")
# Alone, these may be a point of sale, or German for new.
_ABBREVIATIONS = {"pos", "neg", "neu", "neut", "ntl"}
_WORD = re.compile(r"(?:very[\s_-])?[^\s_.-]+", re.I)


class Neighbours:
    """The files of an inbox, by their paths in it."""

    def __init__(self, files: Iterable[str]) -> None:
        self._entries: dict[PurePath, set[str]] = defaultdict(set)
        paths = sorted(map(PurePath, files))
        for path in paths:
            for entry in [path, *path.parents[:-1]]:
                self._entries[entry.parent].add(entry.name)
        self._long_posts = [path.as_posix() for path in paths if _LONG_POSTS.fullmatch(path.name)]
        #: The files that only complete others, and are not read by themselves.
        self.companions = {one for path in paths for one in self.long_posts(path.as_posix())}

    def label(self, file: str, options: ReadOptions) -> str | None:
        return _label_in_path(PurePath(file), self._entries.__getitem__, options)

    def long_posts(self, file: str) -> list[str]:
        return self._long_posts if _ARCHIVED_POSTS.fullmatch(PurePath(file).name) else []


def surroundings_on_disk(path: Path, options: ReadOptions) -> Surroundings:
    path = path.absolute()
    long_posts = []
    if _ARCHIVED_POSTS.fullmatch(path.name):
        long_posts = Neighbours(_entries_on_disk(path.parent)).long_posts(path.name)
    label = _label_in_path(path, _entries_on_disk, options)
    return Surroundings(label, tuple(path.parent / name for name in long_posts))


def label_in_name(
    name: str, beside: Callable[[], Iterable[str]], options: ReadOptions
) -> str | None:
    """The label that a name gives, if the class is all of it.

    Where the class is only a part, or is abbreviated, there must be a name `beside` it that differs
    in nothing else but numbers: `reviews_pos` needs a `reviews_neg`.
    """
    stem = _stem(name)
    key = fold(stem)
    # A file called 1.csv or p.txt is hardly ever named after a label.
    if len(key) < 2 or NUMBER.fullmatch(key):
        key = ""
    if key and key in mentioned_labels(options) - _ABBREVIATIONS:
        return stem
    if sentiment_of(key) and key not in _ABBREVIATIONS:
        return sentiment_of(key)
    return _label_among(name, beside)


def sentiment_in(name: str) -> tuple[str | None, str]:
    """The one sentiment among the words of a name, and the name without it and its numbers."""
    found = [
        (sentiment, word)
        for word in _WORD.finditer(name)
        if len(word[0]) > 1
        and (sentiment := sentiment_of(word[0].removesuffix("s")) or sentiment_of(word[0]))
    ]
    if len(found) != 1:
        return None, name
    sentiment, word = found[0]
    return sentiment, re.sub(r"\d+", "0", f"{name[: word.start()]}/{name[word.end() :]}")


def class_name_notes(unlabelled: Iterable[PurePath]) -> list[str]:
    """A note if files or sheets without labels have, or are in folders with, a few short names."""
    paths = list(unlabelled)
    for names in ({path.parent.name for path in paths}, {_stem(path.name) for path in paths}):
        names -= SPLIT_FOLDERS.keys()
        are_words = all(re.fullmatch(r"[^\d,]{2,40}", name) for name in names)
        if are_words and 1 < len(names) <= MAX_CLASSES:
            classes = shlex.quote(",".join(sorted(names)))
            return [f"read as unlabelled; if the names are classes, pass --classes {classes}"]
    return []


def _label_in_path(
    path: PurePath, entries: Callable[[PurePath], Iterable[str]], options: ReadOptions
) -> str | None:
    """The label in the name of a file, of its folder, or of the folder above that."""
    for depth, entry in enumerate([path, *path.parents[:2]]):
        beside = partial(entries, entry.parent)
        # The farther a folder is, the likelier that its name is a coincidence.
        if depth < 2:
            label = label_in_name(entry.name, beside, options)
        else:
            label = _label_among(entry.name, beside)
        if label:
            return label
    return None


def _label_among(name: str, beside: Callable[[], Iterable[str]]) -> str | None:
    sentiment, rest = sentiment_in(name)
    if sentiment is None:
        return None
    others = map(sentiment_in, beside())
    if any(other != sentiment and other_rest == rest for other, other_rest in others):
        return sentiment
    return None


def _stem(name: str) -> str:
    return name.partition(".")[0]


def _entries_on_disk(folder: PurePath) -> list[str]:
    return [entry.name for entry in Path(folder).glob("*")]
