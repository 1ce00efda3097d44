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
        for code in reversed([code for language in languages for code in language.split("-")]):
            file = files("snasa_core.text") / "languages" / f"{code.lower()}.toml"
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
