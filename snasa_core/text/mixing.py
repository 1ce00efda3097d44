"""How mixed a text is: the share of its words outside its main language or script."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.tokens import is_emoticon
from snasa_core.text.words import Words

# Corpora give these tags to punctuation, emoji, names and words of no one language.
_NO_LANGUAGE = {"o", "emt", "other", "univ", "ne", "unk", "ambiguous", "mixed", "acro", "rest"}


def mixing(words: Words, tags: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The measure, from 0 to 1, and its name: `language` where a text has tags, else `script`.

    Script mixing cannot see English and romanized Hindi mix, so the two are never conflated.
    """
    tagged = pc.is_valid(tags)
    by_language = _minority_share(Words.split(pc.binary_join(tags, " ")).map(_language))
    by_script = _minority_share(words.map(_script))
    return pc.if_else(tagged, by_language, by_script), pc.if_else(tagged, "language", "script")


def main_scripts(words: Words) -> np.ndarray:
    """The Unicode name of each text's commonest script; empty for a text with no letters."""
    scripts = words.map(_script)
    counts = scripts.texts.counts(len(scripts.table) + 1).toarray()
    counts[:, -1] = 0.5  # This extra column wins only where all the others are 0.
    return np.array([*scripts.distinct, ""])[counts.argmax(axis=1)]


def _minority_share(groups: Words) -> np.ndarray:
    counts = groups.texts.counts(len(groups.distinct) + 1)
    counts.sum_duplicates()
    total = groups.texts.lengths
    minority = total - counts.max(axis=1).toarray()
    return (minority / np.maximum(total, 1)).astype(np.float32)


def _language(tag: str) -> str:
    return "" if tag.lower() in _NO_LANGUAGE else tag.lower()


def _script(word: str) -> str:
    is_word = word[0].isalpha() and not is_emoticon(word)
    script = unicodedata.name(word[0], "").partition(" ")[0] if is_word else ""
    # Japanese is written in three scripts at once.
    return "CJK" if script.startswith(("HIRAGANA", "KATAKANA")) else script
