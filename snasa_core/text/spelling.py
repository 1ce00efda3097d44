"""Per-language spelling data: contractions, chat short forms and romanized variants."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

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
    """Both tables lead from what was written to one or more standard words."""

    words: dict[str, str] = field(default_factory=dict)
    endings: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, languages: Iterable[str], *, variants: bool = True) -> Self:
        """The data for codes such as `te` or `hi-en`. Where two disagree, the first wins."""
        words: dict[str, str] = {}
        endings: dict[str, str] = {}
        for code in reversed([code for language in languages for code in language_codes(language)]):
            file = files("snasa_core.text") / "languages" / f"{code}.toml"
            if not file.is_file():
                continue
            data = tomllib.loads(file.read_text("utf-8"))
            endings |= data.get("endings", {})
            for section in ["contractions", "variants"] if variants else ["contractions"]:
                for standard, written in data.get(section, {}).items():
                    words |= dict.fromkeys(written.split(), standard)
        return cls(words, endings)

    def standard(self, tokens: pa.Array) -> pa.Array:
        listed = pc.is_in(tokens, self._listed)
        if self.endings:
            ending = "|".join(map(re.escape, self.endings))
            listed = pc.or_(listed, pc.match_substring_regex(tokens, f"(?:{ending})$"))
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
