"""Which languages a trained model knows, and how far a text is from all of them.

A stored model does not name its languages, so they are found from the function words that it has
met. A language counts once for each way of writing it: Hinglish is no help with Devanagari.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.models.ready.reader import Reader
from snasa_core.text.words import Words

COMMONEST = 50  # This many function words are tried for each language and script.
FEWEST = 20  # A shorter list would be covered by chance.
LEAST_SHARE = 0.7  # of the coverage of the language that the model knows best
_LATIN = r"^\p{Latin}"


@dataclass(frozen=True)
class KnownLanguages:
    """Each array has a truth value for each of the identifier's codes."""

    in_latin: np.ndarray
    in_other_scripts: np.ndarray

    @classmethod
    def of(cls, reader: Reader, has_met: Callable[[pa.Array], np.ndarray]) -> Self:
        """`has_met` tells, for each of some words, whether the model was trained on it."""
        codes = reader.identifier.codes
        is_common = (pc.field("list") == "common") & pc.field("language").isin(codes)
        common = reader.lists.entries.filter(is_common)
        words = common["text"].combine_chunks()
        languages = pc.index_in(common["language"], pa.array(codes)).to_numpy()
        is_latin = _matches(words, _LATIN)
        is_met = has_met(words)
        coverage = np.zeros((2, len(codes)))  # (script, language)
        for script, in_script in enumerate([is_latin, ~is_latin]):
            for language in range(len(codes)):
                tried = is_met[in_script & (languages == language)][:COMMONEST]
                if len(tried) >= FEWEST:
                    coverage[script, language] = tried.mean()
        return cls(*(coverage > LEAST_SHARE * coverage.max()))


@dataclass(frozen=True)
class LanguageEvidence:
    totals: np.ndarray  # (text, language)
    is_latin: np.ndarray  # (text,)

    @classmethod
    def of(cls, reader: Reader, texts: Words) -> Self:
        per_word = np.stack([_matches(texts.table, _LATIN), _matches(texts.table, r"^\pL")], axis=1)
        latin_words, all_words = texts.texts.sums(per_word.astype(np.float32)).T
        return cls(reader.identifier.weigh(texts), latin_words > all_words / 2)

    def shortfall(self, known: KnownLanguages) -> np.ndarray:
        """For each text, how much less evidence the known languages have than its likeliest one."""
        is_known = np.where(self.is_latin[:, None], known.in_latin, known.in_other_scripts)
        return self.totals.max(axis=1) - self.totals.max(axis=1, where=is_known, initial=0)


def _matches(words: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(words, pattern).to_numpy(zero_copy_only=False)
