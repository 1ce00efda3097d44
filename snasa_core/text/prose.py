"""Texts for a pretrained transformer: as their authors wrote them, less what is not language.

Its tokenizer knows capitals and each script's usual spelling, which the cleaner would fold away.
Stored models depend on what this gives, as they do on the cleaner.
"""

import unicodedata
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.marks import with_sorted_marks
from snasa_core.text.markup import ESCAPES, TAGS
from snasa_core.text.repair import each, repair
from snasa_core.text.rewriting import Rewriter
from snasa_core.text.spans import SPANS, with_markers
from snasa_core.text.tokens import RETWEET, URL, USER

_without_markup = Rewriter([ESCAPES, TAGS])
_with_plain_letters = each(partial(unicodedata.normalize, "NFKC"))
_REPLACEMENTS = {
    f"{URL}|{USER}|{RETWEET}": " ",
    r"[\x{fe0e}\x{fe0f}\x{1f3fb}-\x{1f3ff}]": "",  # These only give an emoji its style and skin.
    # WordPiece gives up on a whole word if an emoji that it does not know is attached to it.
    r"(\p{So})": r" \1 ",
    # A long row of one sign says no more than a short one, and each would cost a token.
    r"\.(?: ?\.){2,}": "…",
    r"([!?*_-])(?: ?[!?*_-]){3,}": r"\1\1\1",
    r"[\s\p{Z}]+": " ",
}


def as_prose(texts: pa.Array) -> pa.Array:
    texts = _with_plain_letters(with_sorted_marks(_without_markup(repair(texts))))
    texts = with_markers(texts, SPANS)
    for pattern, replacement in _REPLACEMENTS.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return pc.utf8_trim_whitespace(texts)
