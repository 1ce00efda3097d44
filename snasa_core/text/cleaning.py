"""The cleaner turns raw texts into lower-case tokens. It learns nothing from data.

It repairs damaged text, replaces links and mentions by markers, tokenizes, and gives each word its
standard letters and spelling.
"""

import unicodedata
from dataclasses import asdict, dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.repair import each, may_hold, repair, where
from snasa_core.text.spelling import Spelling
from snasa_core.text.strict import stripped
from snasa_core.text.tokens import RETWEET, URL, USER, tokenize
from snasa_core.text.words import Words

# Raise this with any change to what the cleaner gives. Models record the version they were
# trained with, and must go on getting the same tokens.
VERSION = 2

# Shared-task files arrive split at punctuation: `@ some _ name`, `https // t . co / x`, `# tag`.
_SPLIT_NAME = r"@ (?:_+ )?[A-Za-z0-9]+(?: _+(?: [A-Za-z0-9]+)?)*"
# Past the opening mentions, `@ home` may be prose: there the name has to look like a handle.
_SPLIT_HANDLE = (
    r"@ (?:[A-Za-z0-9]+(?: _+(?: [A-Za-z0-9]+)?)+|[A-Za-z]+\d[A-Za-z0-9]*"
    r"|[A-Za-z]*[a-z][A-Z][A-Za-z0-9]*|[A-Za-z]{11,})"
)
_HANDLE = rf"(?:\B{_SPLIT_HANDLE}|\B(?:@\w+)+(?::\s)?|{USER})"
# Each entry has a hint for `may_hold`, a pattern, and the pattern's replacement.
_SPANS = [
    (
        rb"/|[wW]\.",
        r"(?i)\b(?:(?:https?://|www\.|pic\.twitter\.com/)[!-~]*"
        r"|https?(?: ?:)? //(?: t co\b| ?[\w-]+)?(?: \. [a-z]{2,}\b)*(?: / ?\w+)*)",
        f" {URL} ",
    ),
    (rb"RT", r"^\s*RT\s+@", f"{RETWEET} @"),
    (rb"@ ", rf"^({RETWEET} )?(?:{_SPLIT_NAME}(?: :\B)?(?: |$))+", rf"\1 {USER} "),
    (rb"[@<]", rf"{_HANDLE}(?:\s*{_HANDLE})*", f" {USER} "),
    (rb"# ", r"(^|\s)# ([^\s\d[:punct:]])", r"\1#\2"),
]
_LOOSE_ACCENT = r"[\x{300}-\x{36f}]"
_compose = partial(unicodedata.normalize, "NFC")
# indic-nlp-library has one normalizer per script, named by a language, in Unicode block order.
_INDIC_BLOCKS = ("hi", "bn", "pa", "gu", "or", "ta", "te", "kn", "ml")


@dataclass(frozen=True)
class Cleaner:
    spelling: Spelling
    stop_words: list[str] | None = None  # only for the strict cleaning of the SS-LSTM paper

    def __call__(self, texts: pa.Array) -> Words:
        texts = repair(texts)
        if may_hold(texts, rb"[\xcc\xcd]"):
            texts = where(texts, _LOOSE_ACCENT, each(_compose))
        for hint, pattern, replacement in _SPANS:
            if may_hold(texts, hint):
                texts = pc.replace_substring_regex(texts, pattern, replacement)
        words = tokenize(texts)
        standard = self.spelling.standard(_normalize(words.table))
        if standard is not words.table:
            words = words.replace(standard)
        return stripped(words, self.stop_words) if self.stop_words else words

    def settings(self) -> dict[str, object]:
        """All that decides the output."""
        return {"version": VERSION, **asdict(self)}


def _normalize(words: pa.Array) -> pa.Array:
    """Give each letter one form. The libraries are called once, on all the words of a script."""
    non_ascii = pc.invert(pc.string_is_ascii(words))
    if not non_ascii.true_count:
        return words
    text = _compose("\n".join(words.filter(non_ascii).to_pylist()))
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    lines = np.array(text.split("\n"), object)
    # The Indic scripts have 128 code points each, from U+0900. Lower ones wrap around to be huge.
    blocks = (codes - 0x900) >> 7
    line_of_code = np.cumsum(codes == ord("\n"))
    for block in np.unique(blocks[blocks < len(_INDIC_BLOCKS)]):
        in_script = np.unique(line_of_code[blocks == block])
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
