"""Words whose polarity is known beforehand. Models learn how far to trust them."""

import tomllib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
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
from snasa_core.text.words import Words

# A word's tag is 0 if it is not listed, 1 to 5 for these, and 6 to 9 for the polarity of a sign.
LISTS = ("negative", "mildly_negative", "mildly_positive", "positive", "negation")
# Lists that only the ready model reads: function words, and words like "very" and "but".
GRAMMAR = ("common", "intensifiers", "contrasts")
TAGS, NEGATION = 10, 5
POLARITY = np.array([0, -1, -0.6, 0.6, 1, 0, 0, 0, 0, 0], np.float32)
BEFORE, AFTER = 3, 2  # how far from a word a negation still counts
TALLIES = TAGS - 1 + 8
STAR = np.frombuffer(b"*", np.uint8)
_SPACE = np.frombuffer(b" ", np.uint8)
BUNDLED = files("snasa_core.text") / "lexicons"
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")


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
    entries: Index  # words, phrases, and stems with their star
    tags: np.ndarray
    openings: Index  # as `openings_of` gives them

    @classmethod
    def of(cls, sources: Iterable[Traversable] = (), spelling: Spelling | None = None) -> Self:
        """Where two files disagree, the first wins. `spelling` is that of the texts' cleaner."""
        spelling = spelling or Spelling()
        as_written = Cleaner(replace(spelling, words={}, endings={}))
        tags: dict[str, int] = {}
        for source in sources:
            shift = NEGATION if source == BUNDLED / "signs.toml" else 0
            lists = _read(source)
            entries = {entry: tag + shift for entry, tag in _tagged(lists, as_written)}
            # People leave accents out, and the cleaner turns `gud` into `good`.
            bare = unaccented_forms(entries, lists.get("common", "").lower().split())
            others = {bare[entry]: tag for entry, tag in entries.items()}
            tags = others | _respelt(entries, spelling) | entries | tags
        return cls(index_of(tags), np.array(list(tags.values()), np.uint8), openings_of(tags))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"keys": self.entries.keys, "tags": self.tags, "openings": self.openings.keys}

    @classmethod
    def load(cls, arrays: dict[str, np.ndarray]) -> Self:
        # A model from before phrases were read has no openings.
        openings = Index(arrays.get("openings", np.empty(0)))
        return cls(Index(arrays["keys"]), arrays["tags"], openings)

    def __call__(self, texts: Words) -> Ragged:
        """Each token's tag: its own, or else its longest stem's. A phrase's is on its first."""
        tags = np.append(self.tags, np.uint8(0))
        of_words = tags[matches(texts.pieces, self.entries)]
        found = of_words[texts.texts.values]
        if len(self.openings):
            phrases, is_first = find_phrases(texts, self.entries, self.openings)
            found[~is_first] = 0
            starts = np.flatnonzero(phrases >= 0)
            found[starts] = tags[phrases[starts]]
        return Ragged(found, texts.texts.offsets)

    def tallies(self, texts: Words) -> np.ndarray:
        """(text, TALLIES): words of each tag, then polar words after a negation, and before one."""
        tags = self(texts)
        return _tallies(tags.values, tags.offsets)


def index_of(entries: Iterable[str]) -> Index:
    return Index(Pieces.whole(pa.array(list(entries), pa.string())).keys())


def openings_of(entries: Iterable[str]) -> Index:
    """The phrases' first words, their first two words, and so on, short of the whole phrases."""
    phrases = (entry.split(" ") for entry in entries if " " in entry)
    openings = (" ".join(words[:end]) for words in phrases for end in range(1, len(words)))
    return index_of(dict.fromkeys(openings))


def matches(words: Pieces, entries: Index) -> np.ndarray:
    """Each word's position among the entries: its own, or else its longest stem's, or else -1."""
    return _matches(words.data, words.starts, words.ends, entries.slots)


def find_phrases(texts: Words, entries: Index, openings: Index) -> tuple[np.ndarray, np.ndarray]:
    """For each token, the longest phrase that it starts or -1, and whether it continues none."""
    words, pieces = texts.texts, texts.pieces
    may_start = openings.find(pieces.keys()) >= 0
    return _phrases(
        words.values, words.offsets, may_start,
        pieces.data, pieces.starts, pieces.ends, entries.slots, openings.slots,
    )  # fmt: skip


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


def _tagged(lists: dict[str, str], cleaner: Cleaner) -> Iterable[tuple[str, int]]:
    """An entry that the cleaner makes several tokens of is a phrase, with or without `_`."""
    for name, listed in lists.items():
        if name in GRAMMAR:
            continue
        written = listed.split()
        cleaned = cleaner(pa.array([one.rstrip("*") for one in written], pa.string()))
        for entry, tokens in zip(written, cleaned.lists().to_pylist(), strict=True):
            if text := " ".join(token for token in tokens if token != "_"):
                yield (f"{text}*" if entry.endswith("*") else text), LISTS.index(name) + 1


def _respelt(entries: dict[str, int], spelling: Spelling) -> dict[str, int]:
    words = Words.split(pa.array(list(entries), pa.string()))
    standard = words.replace(spelling.standard(words.table)).join().to_pylist()
    return {
        new: tag
        for new, (entry, tag) in zip(standard, entries.items(), strict=True)
        # "don't" becomes "do not", and "not" is listed.
        if tag != NEGATION or new.count(" ") == entry.count(" ")
    }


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
    return unicodedata.normalize("NFC", bare).replace("ı", "i")


@kernel
def _match(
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
        found[word] = _match(SEED, data, starts[word], ends[word], slots)[0]
    return found


@kernel
def _phrases(
    words: np.ndarray,
    offsets: np.ndarray,
    may_start: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    entries: np.ndarray,
    openings: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    found, is_first = np.full(len(words), -1, np.int32), np.ones(len(words), np.bool_)
    for text in range(len(offsets) - 1):
        for first in range(offsets[text], offsets[text + 1]):
            if not (may_start[words[first]] and is_first[first]):
                continue
            key = extend(SEED, data, starts[words[first]], ends[words[first]])
            for last in range(first + 1, offsets[text + 1]):
                key = extend(key, _SPACE, 0, 1)
                entry, key = _match(key, data, starts[words[last]], ends[words[last]], entries)
                if entry >= 0:
                    found[first] = entry
                    is_first[first + 1 : last + 1] = False
                if position(openings, key) < 0:
                    break
    return found, is_first


@kernel
def _tallies(tags: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    found = np.zeros((len(offsets) - 1, TALLIES), np.float32)
    for text in range(len(found)):
        start, end = offsets[text], offsets[text + 1]
        for at in range(start, end):
            tag = tags[at]
            if tag == 0:
                continue
            found[text, tag - 1] += 1
            if tag < NEGATION:
                for near in range(max(start, at - BEFORE), min(end, at + AFTER + 1)):
                    if tags[near] == NEGATION:
                        found[text, TAGS - 2 + tag + 4 * (near > at)] += 1
    return found
