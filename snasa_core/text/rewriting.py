"""Apply many rules to texts, of which few need any, at about the cost of one rule."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.repair import each, where

# From a pattern to its replacement, in the order in which they apply. A pattern must mean the same
# to Python and to Arrow's RE2, so it has no lookaround and no class but those that it spells out.
type Rules = dict[str, str | Callable[[re.Match[str]], str]]

# Arrow compiles a pattern anew at every call, so Python is quicker for fewer bytes than this.
FEW_BYTES = 4000


@dataclass(frozen=True)
class Rewriter:
    groups: list[Rules]  # A text that needs one rule of a group is likely to need others.

    def __call__(self, texts: pa.Array) -> pa.Array:
        if texts.nbytes < FEW_BYTES:
            return each(self._one_text)(texts)
        return where(texts, "|".join(map("|".join, self.groups)), self._by_groups)

    def _one_text(self, text: str) -> str:
        for replace in self._compiled:
            text = replace(text)
        return text

    @cached_property
    def _compiled(self) -> list[Callable[[str], str]]:
        return [_in_python(*rule) for rules in self.groups for rule in rules.items()]

    def _by_groups(self, texts: pa.Array) -> pa.Array:
        if texts.nbytes < FEW_BYTES:
            return each(self._one_text)(texts)
        for rules in self.groups:
            texts = where(texts, "|".join(rules), partial(_in_arrow, rules))
        return texts


def _in_python(
    pattern: str, replacement: str | Callable[[re.Match[str]], str]
) -> Callable[[str], str]:
    return partial(re.compile(pattern, re.ASCII).sub, replacement)


def _in_arrow(rules: Rules, texts: pa.Array) -> pa.Array:
    for pattern, replacement in rules.items():
        if isinstance(replacement, str):
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        else:
            texts = where(texts, pattern, each(_in_python(pattern, replacement)))
    return texts
