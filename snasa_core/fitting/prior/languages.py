"""Which of the ready model's languages a corpus is in, and which of its posts it can read."""

import numpy as np

from snasa_core.models.ready.lists import ENGLISH, bundled_languages
from snasa_core.models.ready.model import bundled_reader
from snasa_core.models.ready.tagging import related
from snasa_core.text.spelling import UNNAMED, language_codes
from snasa_core.text.words import Words

LEAST_SHARE = 0.05  # of the posts, for a language that was not named


def languages_of(tags: list[str], texts: Words) -> list[str]:
    """The languages of these tags that have word lists, the main one first.

    A tag that names no language stands for those that the texts are found to be in.
    """
    found = []
    for tag in tags:
        codes = language_codes(tag)
        if codes[0] in UNNAMED:
            found += _identified(texts)
        elif codes[0] in bundled_languages():
            found += [code for code in codes if code in bundled_languages()]
    others = [code for code in dict.fromkeys(found) if code != ENGLISH]
    # Every language is read mixed with English, so that is named only where it is alone.
    return others or found[:1]


def readable(texts: Words, languages: list[str]) -> np.ndarray:
    """A mask of the texts that the word lists of these languages, or the English ones, can read."""
    reader = bundled_reader()
    everything = reader.identifier(texts, list(reader.lists.names))
    known = [*related(languages), ENGLISH]
    codes = np.array(reader.identifier.codes)[everything.languages]
    return reader.identifier(texts, known).readable & np.isin(codes, known)


def _identified(texts: Words) -> list[str]:
    reader = bundled_reader()
    found = reader.identifier(texts, list(reader.lists.names))
    counts = np.bincount(found.languages[found.readable])
    frequent = [one for one in np.argsort(-counts) if counts[one] > LEAST_SHARE * len(texts)]
    return [reader.identifier.codes[one] for one in frequent]
