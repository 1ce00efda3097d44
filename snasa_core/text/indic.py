"""One form for each letter of nine Indic scripts.

These are the rules of the normalizers of Anoop Kunchukuttan's Indic NLP Library (MIT licence), set
to fold the nukta, the chandrabindu and half nasals, which writers use as they please. A test holds
them to that library's output. It is not imported here because it installs pandas and Sphinx.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

FIRST_CODE = 0x900
BLOCK_SIZE = 128
_LISTED = tomllib.loads((files("snasa_core.text") / "indic.toml").read_text("utf-8"))
SCRIPTS = list(_LISTED["scripts"])  # They are in the order of their Unicode blocks.

# The blocks have the same layout, so a letter is known by its offset in any of them.
_ANUSVARA = 0x02
_VISARGA = 0x03
_VIRAMA = 0x4D
# The chandra vowels become plain ones, and the chandrabindu an anusvara.
_CHANDRAS = {0x0D: 0x0F, 0x11: 0x13, 0x45: 0x47, 0x49: 0x4B, 0x00: _ANUSVARA, 0x01: _ANUSVARA}
# Each nasal, with the first of the four stops before which it may be written as an anusvara.
_NASALS = {0x19: 0x15, 0x1E: 0x1A, 0x23: 0x1F, 0x28: 0x24, 0x29: 0x24, 0x2E: 0x2A}


@dataclass(frozen=True)
class Normalizer:
    """It applies its replacements and patterns in the order of these fields."""

    first: list[tuple[str, str]]
    half_nasals: list[re.Pattern[str]]
    anusvara: str
    last: list[tuple[str, str]]
    colon: re.Pattern[str]  # A colon after a letter was typed for a visarga.
    visarga: str

    @classmethod
    @cache
    def of(cls, script: str) -> Self:
        start = FIRST_CODE + BLOCK_SIZE * SCRIPTS.index(script)
        letters = [chr(start + offset) for offset in range(BLOCK_SIZE)]
        own = _LISTED["scripts"][script]
        chandras = [(letters[typed], letters[plain]) for typed, plain in _CHANDRAS.items()]
        half_nasals = [
            f"{letters[nasal]}{letters[_VIRAMA]}(?=[{letters[stop]}-{letters[stop + 3]}])"
            for nasal, stop in _NASALS.items()
        ]
        return cls(
            first=[*own.get("first", {}).items(), *_LISTED["shared"].items(), *chandras],
            half_nasals=list(map(re.compile, half_nasals)),
            anusvara=letters[_ANUSVARA],
            last=list(own["last"].items()),
            colon=re.compile(f":(?<=[{letters[0]}-{letters[-1]}]:)"),
            visarga=letters[_VISARGA],
        )

    def __call__(self, text: str) -> str:
        for typed, standard in self.first:
            text = text.replace(typed, standard)
        for half_nasal in self.half_nasals:
            text = half_nasal.sub(self.anusvara, text)
        for typed, standard in self.last:
            text = text.replace(typed, standard)
        return self.colon.sub(self.visarga, text)
