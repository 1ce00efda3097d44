"""Which language a post is in, and whether it is in any that has word lists.

The evidence comes from the lists alone: their words, and the character n-grams of those words.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.models.ready.lists import ENGLISH, WordLists
from snasa_core.text.index import SEED, Index, extend, position
from snasa_core.text.lexicon import STAR
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import Ragged, kernel
from snasa_core.text.words import Words

# Evidence is roughly a log-likelihood ratio. These were chosen on the benchmark's dev rows.
COMMON, PER_RANK, PER_LETTER, MOST_LETTERS = 4.0, 0.5, 0.6, 7
SMOOTHING = 0.2
SWITCHING = 1.2  # what an English word costs in a post of another language
HEAD_START = 1.5
# A post can be read if its words' mean evidence is at least this: from the lists, and from the
# lists together with a share of that from their spelling.
LEAST_LISTED, LEAST_TOGETHER, SPELLING_SHARE = 0.3, 1.35, 0.5
# They win a near tie with their smaller neighbours.
WIDESPREAD = ("ar", "bn", "de", "en", "es", "fr", "hi", "id", "pt", "ru", "zh")
# Many languages without lists use these scripts, so there the letters alone prove nothing.
_SHARED_SCRIPT = r"^[\p{Latin}\p{Cyrillic}\p{Arabic}\p{Devanagari}]"


@dataclass(frozen=True)
class Identified:
    languages: np.ndarray  # for each text, a position in `Identifier.codes`
    has_words: np.ndarray
    readable: np.ndarray


@dataclass(frozen=True)
class Identifier:
    codes: list[str]
    unread: np.ndarray  # for each code, whether its language has no lexicon
    entries: Index  # words, and stems with their star
    listed_in: Ragged  # for each entry, the languages that list it
    evidence: np.ndarray  # for each of those
    ngrams: Index
    ngram_evidence: np.ndarray  # (n-gram, language)

    @classmethod
    def of(cls, lists: WordLists) -> Self:
        codes = [*lists.names, *lists.unread]
        rows = lists.entries.filter(pc.field("language").isin(codes))
        rows = pa.concat_tables([rows, _prefixes(lists, rows.schema)]).combine_chunks()
        texts, stems = rows["text"].chunk(0), rows["stem"].chunk(0)
        languages = pc.index_in(rows["language"], pa.array(codes)).to_numpy()
        evidence = _word_evidence(rows, languages)
        starred = pc.binary_join_element_wise(texts, pc.if_else(stems, "*", ""), "")
        keys, entry = np.unique(Pieces.whole(starred).keys(), return_inverse=True)
        order = np.argsort(entry, kind="stable")
        listed_in = Ragged(languages[order], np.append(0, np.cumsum(np.bincount(entry))))
        ngrams = _ngram_evidence(texts, languages, len(codes))
        unread = np.isin(codes, lists.unread)
        return cls(codes, unread, Index(keys), listed_in, evidence[order], *ngrams)

    def __call__(self, texts: Words, among: list[str]) -> Identified:
        """The likeliest language of each text, of those named. Each may be mixed with English."""
        words = _lettered(texts)
        listed, spelt = self._listed(texts.pieces), self._spelt(texts.pieces)
        english = self.codes.index(ENGLISH)

        totals = self._totals(words, listed + spelt)
        named = np.isin(self.codes, among)
        languages = np.where(named, totals, -np.inf).argmax(axis=1)
        unread = self.unread[totals.argmax(axis=1)]

        owners = words.owners
        own = words.values, languages[owners]
        known = np.maximum(listed[own], listed[words.values, english])
        # Some language or other lists almost any word of one or two letters.
        known = np.minimum(known, pc.utf8_length(texts.table).to_numpy()[words.values] - 1)
        shared = pc.match_substring_regex(texts.table, _SHARED_SCRIPT).to_numpy(False)
        known[~shared[words.values] & (spelt[own] > 0)] = COMMON
        familiar = np.maximum(spelt[own], spelt[words.values, english] - SWITCHING)
        from_lists = np.bincount(owners, known, len(texts))
        together = from_lists + SPELLING_SHARE * np.bincount(owners, familiar, len(texts))
        readable = from_lists > LEAST_LISTED * words.lengths
        readable &= together > LEAST_TOGETHER * words.lengths
        return Identified(languages, words.lengths > 0, readable & ~unread)

    def weigh(self, texts: Words) -> np.ndarray:
        """(text, language): the evidence that the text is in that language."""
        per_word = self._listed(texts.pieces) + self._spelt(texts.pieces)
        return self._totals(_lettered(texts), per_word)

    def _totals(self, words: Ragged, per_word: np.ndarray) -> np.ndarray:
        """Sum (word, language) evidence by text. It overwrites `per_word`, which is large."""
        english = self.codes.index(ENGLISH)
        np.maximum(per_word, per_word[:, [english]] - SWITCHING, out=per_word)
        prior = np.where(np.isin(self.codes, WIDESPREAD), HEAD_START, 0.0)
        prior[english] += 0.01  # a post without words is read as English
        return words.sums(per_word) + prior

    def _listed(self, words: Pieces) -> np.ndarray:
        """(word, language): the evidence of the word itself, or of a stem of it."""
        found = np.zeros((len(words.starts), len(self.codes)), np.float32)
        lists = self.listed_in.values, self.listed_in.offsets, self.evidence
        _look_up(words.data, words.starts, words.ends, self.entries.slots, *lists, found)
        return found

    def _spelt(self, words: Pieces) -> np.ndarray:
        """(word, language): the mean evidence of its n-grams."""
        ngrams = _ngrams(words)
        found = ngrams.within(self.ngrams).sums(self.ngram_evidence)
        found /= np.diff(ngrams.offsets).astype(np.float32)[:, None]
        return found


def _lettered(texts: Words) -> Ragged:
    """Each text's words that start with a letter."""
    lettered = pc.match_substring_regex(texts.table, r"^\pL")
    return texts.texts.filter(lettered.to_numpy(zero_copy_only=False)[texts.texts.values])


def _ngrams(words: Pieces) -> Pieces:
    return words.ngrams(2, 3)


def _prefixes(lists: WordLists, schema: pa.Schema) -> pa.Table:
    """An article that is written as part of the next word tells as much as a short stem."""
    rows = [
        {"language": code, "list": "prefixes", "text": prefix, "stem": True}
        for code, affixes in lists.affixes.items()
        for prefix in affixes.get("prefixes", [])
        if len(prefix) > 1
    ]
    return pa.Table.from_pylist(rows, schema)


def _word_evidence(rows: pa.Table, languages: np.ndarray) -> np.ndarray:
    """A word tells more if it is frequent in its language, and too long to turn up by chance."""
    letters = np.minimum(pc.utf8_length(rows["text"]).to_numpy(), MOST_LETTERS)
    evidence = np.zeros(len(rows))
    common = pc.equal(rows["list"], "common").to_numpy()
    romanized = pc.string_is_ascii(rows["text"]).to_numpy()
    for language in np.unique(languages):
        own = common & (languages == language)
        for script in (own & romanized, own & ~romanized):
            evidence[script] = COMMON - PER_RANK * np.log(np.arange(script.sum()) + 5)
    return (evidence + PER_LETTER * letters).astype(np.float32)


def _ngram_evidence(texts: pa.Array, languages: np.ndarray, count: int) -> tuple[Index, np.ndarray]:
    """How much more often each language's entries hold an n-gram than all the entries do."""
    ngrams = _ngrams(Pieces.whole(texts))
    encoded = pc.dictionary_encode(pa.array(ngrams.keys()))
    owners = np.repeat(languages, np.diff(ngrams.offsets))
    cells = pc.value_counts(encoded.indices.to_numpy().astype(np.int64) * count + owners)
    ngram, language = np.divmod(cells.field("values").to_numpy(), count)
    shares = cells.field("counts").to_numpy() / np.bincount(owners)[language]
    # The floor keeps an n-gram that was seen once from counting as a language's own.
    pooled = np.bincount(ngram, shares) / count + 1e-5
    evidence = np.zeros((len(pooled), count), np.float32)
    evidence[ngram, language] = np.log1p(shares / (SMOOTHING * pooled[ngram]))
    return Index(encoded.dictionary.to_numpy()), evidence


@kernel
def _look_up(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    slots: np.ndarray,
    languages: np.ndarray,
    offsets: np.ndarray,
    evidence: np.ndarray,
    found: np.ndarray,
) -> None:
    """Every stem counts, and not only the longest: another language may list a shorter one."""
    for word in range(len(starts)):
        key = SEED
        for at in range(starts[word], ends[word] + 1):
            if at < ends[word]:
                key = extend(key, data, at, at + 1)
            entry = position(slots, extend(key, STAR, 0, 1) if at < ends[word] else key)
            if entry >= 0:
                for i in range(offsets[entry], offsets[entry + 1]):
                    found[word, languages[i]] = max(found[word, languages[i]], evidence[i])
