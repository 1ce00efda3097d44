"""Per-language spelling data: letters, elisions, contractions, short forms and variants."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from importlib.resources import files
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.repair import where_hinted

# These have a lexicon, and are written without spaces.
_UNSPACED_LANGUAGES = ("ja", "km", "my", "th", "zh")
UNNAMED = ("auto", "und")
_OTHER_NAMES = {"nb": "no", "nn": "no", "fil": "tl", "iw": "he"}
# Where a language is spoken in a region whose code is also that of some other language.
_REGIONS = {
    "ar": "km mr ps sd so", "ban": "id", "bjn": "id", "ca": "es fr", "de": "it",
    "en": "as ca gu ms my rw sd vi", "es": "ar pa sv", "fa": "af", "fr": "ca km ml mr ne rw sn",
    "ha": "ne", "jv": "id", "min": "id", "ms": "bn id my", "ps": "af", "pt": "tl", "ru": "am",
    "su": "id", "sv": "fi", "sw": "rw so", "ta": "my", "zh": "my tw",
}  # fmt: skip


def language_codes(tag: str) -> list[str]:
    """The parts of a tag that may be languages: both of `hi-en`, but not the region of `ar-PS`."""
    first, *others = tag.lower().replace("_", "-").split("-")
    regions = _REGIONS.get(first, "").split()
    codes = [first, *(code for code in others if code not in regions)]
    return [_OTHER_NAMES.get(code, code) for code in codes]


@dataclass(frozen=True)
class Spelling:
    """Every table leads from what was written to its standard form. A model stores all of this."""

    words: dict[str, str] = field(default_factory=dict)  # Each may become several.
    endings: dict[str, str] = field(default_factory=dict)
    letters: dict[str, str] = field(default_factory=dict)
    capitals: dict[str, str] = field(default_factory=dict)  # with an unusual lower case
    elided: list[str] = field(default_factory=list)  # such as the l of l'eau
    dictionary: str = ""  # the known words of a script without spaces, with spaces between them

    @classmethod
    def of(cls, languages: Iterable[str], *, variants: bool = True) -> Self:
        """The data for codes such as `te` or `hi-en`. Where two disagree, the first wins."""
        words: dict[str, str] = {}
        endings: dict[str, str] = {}
        letters: dict[str, str] = {}
        capitals: dict[str, str] = {}
        elided: set[str] = set()
        dictionary = ""
        for code in reversed([code for language in languages for code in language_codes(language)]):
            data = _read("languages", code)
            words |= _by_written_form(data.get("contractions", {}))
            if variants:
                words |= _by_written_form(data.get("variants", {}))
            endings |= data.get("endings", {})
            # Two languages' letters are not merged, since each would undo the other's.
            letters = _by_written_form(data.get("letters", {})) or letters
            capitals |= data.get("capitals", {})
            elided.update(data.get("elided", "").split())
            if code in _UNSPACED_LANGUAGES + UNNAMED:
                dictionary = bundled_dictionary()
            if code in UNNAMED:
                letters = _by_written_form(_read("languages", "ar")["letters"])
        return cls(words, endings, letters, capitals, sorted(elided), dictionary)

    def standard(self, tokens: pa.Array) -> pa.Array:
        """What each token becomes, with spaces between the words if that is several."""
        tokens = where_hinted(tokens, _encoded(self.letters), self._standard_letters)
        if self.elided:
            # The apostrophe stands alone, as it does in a text that has a space after it.
            elision = f"^({'|'.join(self.elided)})'"
            part = partial(pc.replace_substring_regex, pattern=elision, replacement=r"\1 ' ")
            tokens = where_hinted(tokens, [b"'"], part)
        return self._standard_words(tokens)

    def _standard_letters(self, tokens: pa.Array) -> pa.Array:
        for written, standard in self.letters.items():
            tokens = pc.replace_substring(tokens, written, standard)
        return tokens

    def _standard_words(self, tokens: pa.Array) -> pa.Array:
        listed = pc.is_in(tokens, self._listed)
        for ending in self.endings:
            listed = pc.or_(listed, pc.ends_with(tokens, ending))
        if not listed.true_count:
            return tokens
        standard = [self._standard(token) for token in tokens.filter(listed).to_pylist()]
        return pc.replace_with_mask(tokens, listed, pa.array(standard, pa.string()))

    @cached_property
    def _listed(self) -> pa.Array:
        return pa.array(list(self.words), pa.string())

    def _standard(self, token: str) -> str:
        if token in self.words:
            return self.words[token]
        ending = next(filter(token.endswith, self.endings))
        return f"{token.removesuffix(ending)} {self.endings[ending]}"


def _encoded(strings: Iterable[str]) -> list[bytes]:
    return [one.encode() for one in strings]


@cache
def bundled_dictionary() -> str:
    """It is one for all these languages, so that the ready model cuts a text as others do."""
    lists = (one for code in _UNSPACED_LANGUAGES for one in _read("lexicons", code).values())
    return " ".join(sorted(set(" ".join(lists).split())))


@cache
def _read(folder: str, code: str) -> dict[str, Any]:
    file = files("snasa_core.text") / folder / f"{code}.toml"
    return tomllib.loads(file.read_text("utf-8")) if file.is_file() else {}


def _by_written_form(section: dict[str, str]) -> dict[str, str]:
    return {one: standard for standard, written in section.items() for one in written.split()}
