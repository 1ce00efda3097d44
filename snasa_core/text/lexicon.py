"""Words whose polarity is known beforehand. Models learn how far to trust them."""

import logging
import tomllib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import regex

from snasa_core.base.errors import SnasaError, choices
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.index import SEED, Index, extend, position
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import Ragged, kernel
from snasa_core.text.spelling import Spelling

# A word's tag is 0 if it is not listed, 1 to 5 for these, and 6 to 9 for the polarity of a sign.
LISTS = ("negative", "mildly_negative", "mildly_positive", "positive", "negation")
# Lists that only the ready model reads: function words, and words like "very" and "but".
GRAMMAR = ("common", "intensifiers", "contrasts")
TAGS, NEGATION = 10, 5
POLARITY = np.array([0, -1, -0.6, 0.6, 1, 0, 0, 0, 0, 0], np.float32)
BEFORE, AFTER = 3, 2  # how far from a word a negation still counts
TALLIES = TAGS - 1 + 8
_STAR = np.frombuffer(b"*", np.uint8)
_BUNDLED = files("snasa_core.text") / "lexicons"
log = logging.getLogger(__name__)


def lexicon_files(names: list[str], languages: list[str], root: Path) -> list[Traversable]:
    """A name is a file, or "bundled": the lists of these languages, of English and of emoji."""
    codes = [code for language in languages for code in language.lower().split("-")]
    bundled = [_BUNDLED / f"{code}.toml" for code in dict.fromkeys([*codes, "en", "signs"])]
    found: list[Traversable] = []
    for name in names:
        own = [root / Path(name).expanduser()]
        found += [file for file in bundled if file.is_file()] if name == "bundled" else own
    return found


@dataclass(frozen=True)
class Lexicon:
    entries: Index  # words, and stems with their star
    tags: np.ndarray

    @classmethod
    def of(cls, sources: Iterable[Traversable] = (), spelling: Spelling | None = None) -> Self:
        """Where two files disagree, the first wins. `spelling` is that of the texts' cleaner."""
        tags: dict[str, int] = {}
        for source in sources:
            shift = NEGATION if source == _BUNDLED / "signs.toml" else 0
            entries = {entry: tag + shift for entry, tag in _read(source)}
            standard = spelling.words if spelling else {}
            # People leave accents out, and the cleaner turns `gud` into `good`.
            others = {standard.get(one, _unaccented(one)): tag for one, tag in entries.items()}
            tags = others | entries | tags
        keys = Pieces.whole(pa.array(list(tags), pa.string())).keys()
        return cls(Index(keys), np.array(list(tags.values()), np.uint8))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"keys": self.entries.keys, "tags": self.tags}

    @classmethod
    def load(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(Index(arrays["keys"]), arrays["tags"])

    def __call__(self, words: Pieces) -> np.ndarray:
        """Each word's tag: its own, or else that of its longest stem."""
        return _tags(words.data, words.starts, words.ends, self.entries.slots, self.tags)


def tallies(texts: Ragged, tags: np.ndarray) -> np.ndarray:
    """(text, TALLIES): words of each tag, then polar words after a negation, then before one."""
    return _tallies(texts.values, texts.offsets, tags)


def _read(source: Traversable) -> Iterable[tuple[str, int]]:
    try:
        lists = tomllib.loads(source.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SnasaError(f"The lexicon {source} cannot be read as UTF-8 TOML: {error}.") from None
    for name, listed in lists.items():
        if name not in LISTS + GRAMMAR:
            raise SnasaError(f"{source}: unknown key {name!r}. {choices(name, LISTS + GRAMMAR)}.")
        if not isinstance(listed, str):
            raise SnasaError(f'{source}: {name} must be a string of words, like "good great*".')
        if name in GRAMMAR:
            continue
        written = listed.split()
        cleaned = Cleaner(Spelling())(pa.array([one.rstrip("*") for one in written], pa.string()))
        for entry, tokens in zip(written, cleaned.lists().to_pylist(), strict=True):
            if len(tokens) == 1:
                yield tokens[0] + "*" * entry.endswith("*"), LISTS.index(name) + 1
            elif "_" not in entry:  # a phrase, which only the ready model reads
                log.warning("%s: %r is not one word, and is left out", source.name, entry)


def _unaccented(word: str) -> str:
    bare = regex.sub(r"(?<=\p{Latin})\p{M}+", "", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare)


@kernel
def _tags(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, slots: np.ndarray, tags: np.ndarray
) -> np.ndarray:
    found = np.zeros(len(starts), np.uint8)
    for word in range(len(starts)):
        key, entry = SEED, -1
        for at in range(starts[word], ends[word]):
            key = extend(key, data, at, at + 1)
            if at + 1 == ends[word] or data[at + 1] & 0xC0 != 0x80:  # a character ends here
                stem = position(slots, extend(key, _STAR, 0, 1))
                entry = stem if stem >= 0 else entry
        exact = position(slots, key)
        if max(exact, entry) >= 0:
            found[word] = tags[exact if exact >= 0 else entry]
    return found


@kernel
def _tallies(words: np.ndarray, offsets: np.ndarray, tags: np.ndarray) -> np.ndarray:
    found = np.zeros((len(offsets) - 1, TALLIES), np.float32)
    for text in range(len(found)):
        start, end = offsets[text], offsets[text + 1]
        for at in range(start, end):
            tag = tags[words[at]]
            if tag == 0:
                continue
            found[text, tag - 1] += 1
            if tag < NEGATION:
                for near in range(max(start, at - BEFORE), min(end, at + AFTER + 1)):
                    if tags[words[near]] == NEGATION:
                        found[text, TAGS - 2 + tag + 4 * (near > at)] += 1
    return found
