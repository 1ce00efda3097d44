"""What the lists of one language say of each token of a text."""

import re
from dataclasses import asdict, dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.models.ready.lists import ENGLISH, LETTERS, SIGNS, WordLists
from snasa_core.models.state import State
from snasa_core.text.index import Index
from snasa_core.text.lexicon import (
    LISTS,
    find_phrases,
    index_of,
    matches,
    openings_of,
    unaccented_forms,
)
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import Ragged
from snasa_core.text.spelling import Spelling
from snasa_core.text.tokens import URL
from snasa_core.text.words import Words


class Tag(IntEnum):
    NONE = 0
    NEGATIVE, MILDLY_NEGATIVE, MILDLY_POSITIVE, POSITIVE = 1, 2, 3, 4
    NEGATIVE_SIGN, MILDLY_NEGATIVE_SIGN, MILDLY_POSITIVE_SIGN, POSITIVE_SIGN = 5, 6, 7, 8
    NEGATION = 9  # before what it negates, as in "not good"
    LATE_NEGATION = 10  # after it, as in "accha nahi"
    INTENSIFIER, CONTRAST, PAUSE, QUESTION, URL = 11, 12, 13, 14, 15


# In characters. Anything shorter would match by chance.
SHORTEST_LOOSE, SHORTEST_LOOSE_STEM, SHORTEST_ROOT, SHORTEST_NEGATED_ROOT = 4, 6, 3, 4
# The verb ends the clause in these, and its negation with it.
VERB_LAST = {
    "am", "as", "az", "bho", "bn", "fa", "gu", "hi", "ja", "kk", "kn", "ko", "mai", "ml", "mr",
    "my", "ne", "or", "pa", "ps", "sd", "si", "ta", "te", "ti", "tr", "ur", "uz",
}  # fmt: skip
# Posts that are taken for the one are often in the other, or borrow its words.
NEIGHBOURS = {
    "hi": ["ur"], "ur": ["hi"], "pa": ["hi", "ur"], "bho": ["hi"], "mai": ["hi"],
    "ms": ["id"], "jv": ["id"], "su": ["id"], "min": ["id"], "ban": ["id"], "bjn": ["id"],
    "ceb": ["tl"],
}  # fmt: skip
_URDU_HEH = {"\u06c1": "\u0647", "\u06c3": "\u0647"}
_MARKS = {
    **dict.fromkeys([*".,;:!।۔،。、", "..."], Tag.PAUSE),
    **dict.fromkeys("?؟", Tag.QUESTION),
    URL: Tag.URL,
}
# Romanized text has no standard spelling: these are the ways in which one word's spellings differ.
# Each starts with a plain letter, which Python finds many times faster than a class of them.
_ROMANIZED = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        ("ee", "i"), ("oo", "u"), ("w", "v"), ("z", "j"), ("q", "k"), ("ph", "f"),
        ("h(?<=[bcdgjkst]h)h*", ""), ("m(?=[^aeiouy*\\n])", "n"),
        ("ay$", "e"), ("ey$", "e"), ("y$", "e"),
    ]
]  # fmt: skip
_INDEXES = ("entries", "openings", "loose")


@dataclass(frozen=True)
class Tagged:
    """Arrays with an item for each token. A phrase is one token."""

    tags: Ragged
    negated: np.ndarray  # by an affix of its own
    shared: np.ndarray  # its position among `shared_entries`, or -1


@dataclass(frozen=True)
class Tagger:
    spelling: Spelling
    entries: Index
    # These two have an item for each entry, and a last one for a word that is not listed.
    tags: np.ndarray
    shared: np.ndarray
    openings: Index  # of the phrases
    loose: Index  # the entries by their loose spelling, if the language is often romanized
    loose_entries: np.ndarray
    affixes: dict[str, list[str]]
    verb_last: bool

    @classmethod
    def of(cls, lists: WordLists, codes: list[str], shared_entries: list[str]) -> Self:
        """For posts in these languages, the main one first. English lists come last."""
        own = [one for one in related(codes) if one in lists.names and one != ENGLISH]
        spelling = _spelling(lists, own)
        native: dict[str, Tag] = {}
        for one in reversed(own):
            native |= _entries(lists, one, spelling)
        plain = [entry for entry, tag in native.items() if tag == Tag.NONE]
        bare = {form: native[entry] for entry, form in unaccented_forms(native, plain).items()}
        borrowed = _entries(lists, ENGLISH, spelling) | _entries(lists, SIGNS, Spelling())
        # The cleaner does not know the language, so it lowers a Turkish I to a dotted one.
        dotted = {entry.replace("ı", "i"): tag for entry, tag in native.items()}
        tags = bare | dotted | borrowed | native | _MARKS
        numbers = {entry: number for number, entry in enumerate(shared_entries)}
        shared = [-1 if entry in native else numbers.get(entry, -1) for entry in tags]
        loose = _loose_entries(list(tags), native)
        return cls(
            spelling,
            index_of(tags),
            np.array([*tags.values(), Tag.NONE], np.int32),
            np.array([*shared, -1], np.int32),
            openings_of(tags),
            index_of(loose),
            np.array([*loose.values(), -1], np.int32),
            lists.affixes[codes[0]],
            codes[0] in VERB_LAST,
        )

    def save(self) -> State:
        values = {
            "spelling": asdict(self.spelling),
            "affixes": self.affixes,
            "verb_last": self.verb_last,
        }
        keys = {name: getattr(self, name).keys for name in _INDEXES}
        arrays = {"tags": self.tags, "shared": self.shared, "loose_entries": self.loose_entries}
        return State(values, keys | arrays)

    @classmethod
    def load(cls, state: State) -> Self:
        fields: dict[str, Any] = state.values | state.arrays
        fields |= {name: Index(fields[name]) for name in _INDEXES}
        fields["spelling"] = Spelling(**fields["spelling"])
        return cls(**fields)

    def __call__(self, texts: Words) -> Tagged:
        if (standard := self.spelling.standard(texts.table)) is not texts.table:
            texts = texts.replace(standard)
        entries, negated = self._words(texts)
        tags = self.tags[entries]
        if self.verb_last:  # any verb with such an ending negates its clause
            tags[negated & (tags == Tag.NONE)] = Tag.LATE_NEGATION
        words = texts.texts
        phrases, kept = find_phrases(texts, self.entries, self.openings)
        single = phrases < 0
        found = Ragged(np.where(single, tags[words.values], self.tags[phrases]), words.offsets)
        shared = self.shared[np.where(single, entries[words.values], phrases)]
        return Tagged(found.filter(kept), (single & negated[words.values])[kept], shared[kept])

    def _words(self, texts: Words) -> tuple[np.ndarray, np.ndarray]:
        """Each distinct word's entry or -1, and whether an affix negates it."""
        words, entries = texts.table, matches(texts.pieces, self.entries)
        negated = np.zeros(len(words), bool)
        for prefix in self.affixes.get("prefixes", []):
            rows, roots = self._roots(words, f"^{re.escape(prefix)}", entries < 0, SHORTEST_ROOT)
            entries[rows] = roots
        if prefixes := self.affixes.get("negating_prefixes"):
            rows, roots = self._roots(
                words, f"^({'|'.join(prefixes)})", entries < 0, SHORTEST_NEGATED_ROOT
            )
            polar = (self.tags[roots] > Tag.NONE) & (self.tags[roots] <= Tag.POSITIVE)
            entries[rows[polar]], negated[rows[polar]] = roots[polar], True
        if suffixes := self.affixes.get("negating_suffixes"):
            anywhere = np.ones(len(words), bool)
            rows, roots = self._roots(words, f"({'|'.join(suffixes)})$", anywhere, SHORTEST_ROOT)
            # An entry that reaches into the ending has its negation built in.
            plain = (entries[rows] < 0) | (entries[rows] == roots)
            entries[rows[plain]], negated[rows[plain]] = roots[plain], True
        if len(self.loose):
            romanized = pc.match_substring_regex(words, "^[a-z]{5,}$").to_numpy(False)
            rows = np.flatnonzero(romanized & (entries < 0))
            found = matches(Pieces.whole(_loosely(words.take(rows))), self.loose)
            entries[rows] = self.loose_entries[found]
        return entries, negated

    def _roots(
        self, words: pa.Array, affix: str, among: np.ndarray, shortest: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which of the words have the affix, and the entries of what is left of those."""
        rows = np.flatnonzero(among & pc.match_substring_regex(words, affix).to_numpy(False))
        roots = pc.replace_substring_regex(words.take(rows), affix, "", max_replacements=1)
        long = _at_least(roots, shortest)
        return rows[long], matches(Pieces.whole(roots), self.entries)[long]


def related(codes: list[str]) -> list[str]:
    """These languages, and then their neighbours."""
    neighbours = [one for code in codes for one in NEIGHBOURS.get(code, [])]
    return list(dict.fromkeys([*codes, *neighbours]))


def shared_entries(lists: WordLists) -> list[str]:
    """The polar English words and signs, which turn up in posts of every language."""
    tags = _entries(lists, ENGLISH, Spelling.of([ENGLISH])) | _entries(lists, SIGNS, Spelling())
    return [entry for entry, tag in tags.items() if Tag.NEGATIVE <= tag <= Tag.POSITIVE_SIGN]


def _spelling(lists: WordLists, own: list[str]) -> Spelling:
    """English short forms are left alone where they are words of the language: `im`, `dont`."""
    native, english = Spelling.of(own), Spelling.of([ENGLISH])
    taken = {text for code in own for text in lists.entries_of(code)["text"].to_pylist()}
    words = {written: word for written, word in english.words.items() if written not in taken}
    # Tokens may come from a trained model's cleaner, which leaves them their language's letters.
    letters = LETTERS | _URDU_HEH if "ur" in own else LETTERS
    return Spelling(words | native.words, english.endings, letters, elided=native.elided)


def _entries(lists: WordLists, code: str, spelling: Spelling) -> dict[str, Tag]:
    rows = lists.entries_of(code)
    first = Tag.NEGATIVE_SIGN if code == SIGNS else Tag.NEGATIVE
    tags = {name: Tag(first + step) for step, name in enumerate(LISTS[:4])} | {
        "negation": Tag.LATE_NEGATION if code in VERB_LAST else Tag.NEGATION,
        "late_negation": Tag.LATE_NEGATION,
        "intensifiers": Tag.INTENSIFIER,
        "contrasts": Tag.CONTRAST,
        "neutral": Tag.NONE,
        "common": Tag.NONE,
    }
    words = Words.split(rows["text"])
    standard = words.replace(spelling.standard(words.table)).join().to_pylist()
    of_stems = replace(spelling, words={}, endings={})
    stems = words.replace(of_stems.standard(words.table)).join().to_pylist()
    found: dict[str, Tag] = {}
    columns = zip(rows["list"].to_pylist(), rows["stem"].to_pylist(), standard, stems, strict=True)
    for name, is_stem, text, stem in columns:
        entry = f"{stem}*" if is_stem else text
        if name == "negation" and " " in entry and entry != stem and not is_stem:
            continue  # "don't" has become "do not", and "not" is listed
        if name in ("common", "intensifiers"):  # these do not undo a polarity
            found[entry] = found.get(entry) or tags[name]
        else:
            found[entry] = tags[name]
    return found


def _loose_entries(entries: list[str], native: dict[str, Tag]) -> dict[str, int]:
    """The romanized entries by their loose spelling. A language written in Latin has none."""
    in_other_scripts = sum(entry[0] > "\u036f" for entry in native)
    if in_other_scripts < len(native) / 5:
        return {}
    numbers = [
        number
        for number, entry in enumerate(entries)
        if entry in native and entry.isascii() and " " not in entry
    ]
    loose = _loosely(pa.array([entries[number] for number in numbers], pa.string())).to_pylist()
    return {
        entry: number
        for entry, number in zip(loose, numbers, strict=True)
        if len(entry) >= (SHORTEST_LOOSE_STEM if entry.endswith("*") else SHORTEST_LOOSE)
    }


def _loosely(words: pa.Array) -> pa.Array:
    text = "\n".join(words.to_pylist())
    for pattern, replacement in _ROMANIZED:
        text = pattern.sub(replacement, text)
    # Last, a doubled letter becomes one.
    data = np.frombuffer(text.encode(), np.uint8)
    doubled = (data == np.append(data[1:], 0)) & (data >= ord("a")) & (data <= ord("z"))
    return pc.split_pattern(data[~doubled].tobytes().decode(), "\n").values[: len(words)]


def _at_least(words: pa.Array, letters: int) -> np.ndarray:
    return pc.utf8_length(words).to_numpy() >= letters
