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
from snasa_core.text.spelling import Spelling, language_codes

# A word's tag is 0 if it is not listed, 1 to 5 for these, and 6 to 9 for the polarity of a sign.
LISTS = ("negative", "mildly_negative", "mildly_positive", "positive", "negation")
# Lists that only the ready model reads: function words, and words like "very" and "but".
GRAMMAR = ("common", "intensifiers", "contrasts")
TAGS, NEGATION = 10, 5
POLARITY = np.array([0, -1, -0.6, 0.6, 1, 0, 0, 0, 0, 0], np.float32)
BEFORE, AFTER = 3, 2  # how far from a word a negation still counts
TALLIES = TAGS - 1 + 8
STAR = np.frombuffer(b"*", np.uint8)
BUNDLED = files("snasa_core.text") / "lexicons"
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")
log = logging.getLogger(__name__)


def lexicon_files(names: list[str], languages: list[str], root: Path) -> list[Traversable]:
    """A name is a file, or "bundled": the lists of these languages, of English and of emoji."""
    codes = [code for language in languages for code in language_codes(language)]
    bundled = [BUNDLED / f"{code}.toml" for code in dict.fromkeys([*codes, "en", "signs"])]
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
            shift = NEGATION if source == BUNDLED / "signs.toml" else 0
            lists = _read(source)
            entries = {entry: tag + shift for entry, tag in _tagged(lists, source.name)}
            standard = spelling.words if spelling else {}
            # People leave accents out, and the cleaner turns `gud` into `good`.
            bare = unaccented_forms(entries, lists.get("common", "").lower().split())
            others = {standard.get(one, bare[one]): tag for one, tag in entries.items()}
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
        return np.append(self.tags, np.uint8(0))[matches(words, self.entries)]


def matches(words: Pieces, entries: Index) -> np.ndarray:
    """Each word's position among the entries: its own, or else its longest stem's, or else -1."""
    return _matches(words.data, words.starts, words.ends, entries.slots)


def tallies(texts: Ragged, tags: np.ndarray) -> np.ndarray:
    """(text, TALLIES): words of each tag, then polar words after a negation, then before one."""
    return _tallies(texts.values, texts.offsets, tags)


def _read(source: Traversable) -> dict[str, str]:
    try:
        lists = tomllib.loads(source.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SnasaError(f"The lexicon {source} cannot be read as UTF-8 TOML: {error}.") from None
    for name, listed in lists.items():
        if name not in LISTS + GRAMMAR:
            raise SnasaError(f"{source}: unknown key {name!r}. {choices(name, LISTS + GRAMMAR)}.")
        if not isinstance(listed, str):
            raise SnasaError(f'{source}: {name} must be a string of words, like "good great*".')
    return lists


def _tagged(lists: dict[str, str], file_name: str) -> Iterable[tuple[str, int]]:
    for name, listed in lists.items():
        if name in GRAMMAR:
            continue
        written = listed.split()
        cleaned = Cleaner(Spelling())(pa.array([one.rstrip("*") for one in written], pa.string()))
        for entry, tokens in zip(written, cleaned.lists().to_pylist(), strict=True):
            if len(tokens) == 1:
                yield tokens[0] + "*" * entry.endswith("*"), LISTS.index(name) + 1
            elif "_" not in entry:  # a phrase, which only the ready model reads
                log.warning("%s: %r is not one word, and is left out", file_name, entry)


def unaccented_forms(entries: Iterable[str], common: Iterable[str]) -> dict[str, str]:
    """Each entry without its accents, or as it is where it would then match a common word."""
    taken = set(common)
    taken |= {f"{word[:end]}*" for word in taken for end in range(1, len(word) + 1)}
    forms = {entry: _unaccented(entry) for entry in entries}
    return {entry: entry if bare in taken else bare for entry, bare in forms.items()}


def _unaccented(word: str) -> str:
    if word.isascii():
        return word
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare)


@kernel
def match(
    key: np.uint64, data: np.ndarray, start: int, end: int, slots: np.ndarray
) -> tuple[int, np.uint64]:
    """One word's entry, and its key. `key` is that of what comes before it in a phrase."""
    entry = -1
    for at in range(start, end):
        key = extend(key, data, at, at + 1)
        if at + 1 == end or data[at + 1] & 0xC0 != 0x80:  # a character ends here
            stem = position(slots, extend(key, STAR, 0, 1))
            entry = stem if stem >= 0 else entry
    exact = position(slots, key)
    return exact if exact >= 0 else entry, key


@kernel
def _matches(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    found = np.empty(len(starts), np.int32)
    for word in range(len(starts)):
        found[word] = match(SEED, data, starts[word], ends[word], slots)[0]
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
