"""The cleaner turns raw texts into lower-case tokens. It learns nothing from data.

It repairs damaged text, removes markup, replaces links and mentions by markers, tokenizes, gives
each word its standard letters and spelling, and cuts scripts without spaces into words.
"""

import unicodedata
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text import unspaced
from snasa_core.text.folding import FOLDING
from snasa_core.text.marks import with_sorted_marks
from snasa_core.text.markup import ESCAPES, TAGS
from snasa_core.text.repair import each, repair, where, where_hinted
from snasa_core.text.rewriting import Rewriter
from snasa_core.text.spans import FORMER_SPANS, SPANS, with_markers
from snasa_core.text.spelling import Spelling
from snasa_core.text.strict import stripped
from snasa_core.text.tokens import tokenize
from snasa_core.text.words import Words

# Raise this with any change to what the cleaner gives. Models record the version they were
# trained with, and must go on getting the same tokens.
VERSION = 3
_FORMER = 2  # It left markup and scripts without spaces as they were, and folded less.

_rewrite = Rewriter([ESCAPES, TAGS, *FOLDING])
_LOOSE_ACCENT = r"[\x{300}-\x{36f}]"
_compose = partial(unicodedata.normalize, "NFC")
# indic-nlp-library has one normalizer per script, named by a language, in Unicode block order.
_INDIC_BLOCKS = ("hi", "bn", "pa", "gu", "or", "ta", "te", "kn", "ml")


@dataclass(frozen=True)
class Cleaner:
    spelling: Spelling
    stop_words: list[str] | None = None  # only for the strict cleaning of the SS-LSTM paper
    version: int = field(default_factory=lambda: VERSION)

    def __call__(self, texts: pa.Array) -> Words:
        # From here on, what stands between two spaces is worked on once, however often it occurs.
        chunks = Words.split(self._rewritten(texts))
        tokens = tokenize(chunks.table)
        standard = self._standard(tokens.table)
        if self.version > _FORMER:
            standard = self._cut(standard)
        if not standard.equals(tokens.table):
            tokens = tokens.replace(standard)
        words = chunks.expand(tokens)
        return stripped(words, self.stop_words) if self.stop_words else words.written_as(texts)

    def settings(self) -> dict[str, object]:
        """All that decides the output."""
        return asdict(self)

    def _rewritten(self, texts: pa.Array) -> pa.Array:
        texts = repair(texts)
        if self.version > _FORMER:
            texts = with_markers(_rewrite(texts), SPANS)
        else:
            texts = with_markers(_composed(texts), FORMER_SPANS)
        for capital, lower in self.spelling.capitals.items():
            texts = pc.replace_substring(texts, capital, lower)
        return texts

    def _standard(self, tokens: pa.Array) -> pa.Array:
        return self.spelling.standard(_normalize(tokens))

    def _cut(self, tokens: pa.Array) -> pa.Array:
        is_run = unspaced.are_runs(tokens)
        if not is_run.any():
            return tokens
        return pc.replace_with_mask(tokens, is_run, self._dictionary.cut(tokens.filter(is_run)))

    @cached_property
    def _dictionary(self) -> unspaced.Dictionary:
        listed = tokenize(self._rewritten(pa.array([self.spelling.dictionary])))
        return unspaced.Dictionary.of(self._standard(listed.table).to_pylist())


def _composed(texts: pa.Array) -> pa.Array:
    """The former version's way of putting accents on their letters."""

    def compose(some: pa.Array) -> pa.Array:
        return each(_compose)(with_sorted_marks(some))

    return where_hinted(texts, [b"\xcc", b"\xcd"], lambda some: where(some, _LOOSE_ACCENT, compose))


def _normalize(words: pa.Array) -> pa.Array:
    """Give each letter one form. An Indic normalizer is called once, on all its script's words."""
    non_ascii = pc.invert(pc.string_is_ascii(words))
    if not non_ascii.true_count:
        return words
    # Words are composed one by one, since most are seen at a glance to need nothing.
    written = with_sorted_marks(words.filter(non_ascii)).to_pylist()
    lines = np.array(list(map(_compose, written)), object)
    codes = np.frombuffer("\n".join(lines).encode("utf-32-le"), np.uint32)
    # The Indic scripts have 128 code points each, from U+0900. Lower ones wrap around to be huge.
    blocks = (codes - 0x900) >> 7
    line_ends = np.flatnonzero(codes == ord("\n"))
    for block in np.flatnonzero(np.bincount(blocks[blocks < len(_INDIC_BLOCKS)])):
        in_script = np.logical_or.reduceat(blocks == block, np.append(0, line_ends))
        normalizer = _indic_normalizer(_INDIC_BLOCKS[block])
        lines[in_script] = normalizer.normalize("\n".join(lines[in_script])).split("\n")
    return pc.replace_with_mask(words, non_ascii, pa.array(lines, pa.string()))


@cache
def _indic_normalizer(language: str) -> Any:
    from indicnlp.normalize.indic_normalize import IndicNormalizerFactory

    # Writers use the nukta, the chandrabindu and half nasals as they please; fold all three.
    return IndicNormalizerFactory().get_normalizer(
        language, remove_nuktas=True, nasals_mode="to_anusvaara_strict", do_normalize_chandras=True
    )
