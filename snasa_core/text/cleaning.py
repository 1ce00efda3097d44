"""The cleaner: raw texts in, lower-case tokens out. It fits nothing."""

from dataclasses import asdict
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.repair import repair
from snasa_core.text.spelling import Spelling
from snasa_core.text.tokens import RETWEET, URL, USER, tokenize
from snasa_core.text.words import Words

# Raise this with any change to what the cleaner gives. Models record the version they were
# trained with, and must go on getting the same tokens.
VERSION = 1
CACHED_WORDS = 2**17

# Shared-task files arrive split at punctuation: `@ some _ name`, `https // t . co / x`, `# tag`.
_SPLIT_NAME = r"@ (?:_+ )?[A-Za-z0-9]+(?: _+(?: [A-Za-z0-9]+)?)*"
# Past the opening mentions, `@ home` may be prose: there the name has to look like a handle.
_SPLIT_HANDLE = (
    r"@ (?:[A-Za-z0-9]+(?: _+(?: [A-Za-z0-9]+)?)+|[A-Za-z]+\d[A-Za-z0-9]*"
    r"|[A-Za-z]*[a-z][A-Z][A-Za-z0-9]*|[A-Za-z]{11,})"
)
_SPANS = [
    (r"(?i)\b(?:https?://|www\.|pic\.twitter\.com/)[!-~]*", f" {URL} "),
    (r"(?i)\bhttps?(?: ?:)? //(?: t co\b| ?[\w-]+)?(?: \. [a-z]{2,}\b)*(?: / ?\w+)*", f" {URL} "),
    (r"^\s*RT\s+@", f"{RETWEET} @"),
    (rf"^({RETWEET} )?(?:{_SPLIT_NAME}(?: :\B)?(?: |$))+", rf"\1 {USER} "),
    (rf"\B{_SPLIT_HANDLE}|\B(?:@\w+)+(?::\s)?", f" {USER} "),
    (rf"{USER}(?:\s+{USER})+", USER),
    (r"(^|\s)# (\pL)", r"\1#\2"),
]


class Cleaner:
    def __init__(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self._chunk = lru_cache(CACHED_WORDS)(self._clean_chunk)

    def __call__(self, texts: pa.Array) -> Words:
        texts = repair(texts)
        for pattern, replacement in _SPANS:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        return Words.split(texts).map(self._chunk)

    def settings(self) -> dict[str, object]:
        """All that decides the output."""
        return {"version": VERSION, "spelling": asdict(self.spelling)}

    def _clean_chunk(self, chunk: str) -> str:
        return " ".join(map(self.spelling.standard, tokenize(chunk)))
