"""Per-language spelling data: contractions, chat short forms and romanized variants."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Self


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

    def standard(self, token: str) -> str:
        if token in self.words:
            return self.words[token]
        for ending, word in self.endings.items():
            if token.endswith(ending):
                return f"{token.removesuffix(ending)} {word}"
        return token
