"""Rules that give one form to what is typed in several ways. Most are data, in folding.toml."""

import re
import tomllib
import unicodedata
from importlib.resources import files

from snasa_core.text.rewriting import Rules

_FULL_STARS = "★⭐"
_MOST_STARS = 10  # A longer row is an ornament.


def _composed(letter: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", letter[0])


def _plain(ligatures: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", ligatures[0])


def _rating(stars: re.Match[str]) -> str:
    """A rating becomes one word, since a model counts a repeated token only once."""
    full = sum(map(stars[0].count, _FULL_STARS))
    return f" {full}stars " if full <= _MOST_STARS else stars[0]


_STAR = f"[{_FULL_STARS}]\ufe0f?"
_COMPUTED: Rules = {
    # This is a letter with loose accents. The limit keeps normalization's sorting cheap.
    "[^\u0300-\u036f][\u0300-\u036f]{1,8}": _composed,
    # These are the Arabic script's joined forms and ligatures.
    "[\ufb50-\ufdff\ufe70-\ufefc]+": _plain,
    f"{_STAR}(?:(?: ?{_STAR})+(?: ?☆)*|(?: ?☆)+)": _rating,
}
_LISTED = tomllib.loads((files("snasa_core.text") / "folding.toml").read_text("utf-8"))
FOLDING: list[Rules] = [_COMPUTED, *_LISTED.values()]
