"""Every language's word lists, cleaned as texts are."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.cleaning import Cleaner
from snasa_core.text.lexicon import BUNDLED
from snasa_core.text.spelling import Spelling, bundled_dictionary

ENGLISH, SIGNS = "en", "signs"
AFFIXES = ("prefixes", "negating_prefixes", "negating_suffixes")
# A text's language is found only after cleaning, so all of the Arabic script is spelt as Arabic.
LETTERS = Spelling.of(["ar"]).letters
# Of a trained model, only its prior reads these files.
_ADDITIONS = files("snasa_core.models.ready") / "words"
_UNREAD = files("snasa_core.models.ready") / "unread.toml"


@dataclass(frozen=True)
class WordLists:
    """`entries` has a row for each word, stem or phrase.

    Its columns are `language`, `list`, `text` (tokens with spaces between them) and `stem`. Where
    two rows of a language have the same text, the later one counts.
    """

    names: dict[str, str]  # of the languages, by code
    unread: list[str]  # the codes of languages that have only a list of common words
    entries: pa.Table
    affixes: dict[str, dict[str, list[str]]]  # by language, then by one of AFFIXES
    cleaner: Cleaner

    @classmethod
    def of(cls, codes: Iterable[str], *, additions: bool = True) -> Self:
        names, tables = {}, []
        affixes: dict[str, dict[str, list[str]]] = {}
        for code in [*codes, SIGNS]:
            contents = [(BUNDLED / f"{code}.toml").read_text("utf-8")]
            if additions and (added := _ADDITIONS / f"{code}.toml").is_file():
                contents.append(added.read_text("utf-8"))
            names[code] = contents[0].removeprefix("# ").partition(".")[0]
            affixes[code] = {}
            for content in contents:
                for name, listed in tomllib.loads(content).items():
                    if name in AFFIXES:
                        affixes[code][name] = listed.split()
                    else:
                        tables.append(_rows(code, name, listed.split()))
        del names[SIGNS]
        unread = tomllib.loads(_UNREAD.read_text("utf-8"))
        tables += [_rows(code, "common", listed.split()) for code, listed in unread.items()]
        entries = pa.concat_tables(tables).combine_chunks()
        written = entries["text"].chunk(0)
        spaced = pc.replace_substring_regex(written, r"(\pL|\pM|\pN)(_|\*$)", r"\1 ")
        cleaner = Cleaner(Spelling(letters=LETTERS, dictionary=bundled_dictionary()))
        texts = cleaner(spaced).join()
        entries = entries.drop_columns("text").append_column("text", texts)
        entries = entries.append_column("stem", pc.match_substring_regex(written, r"[\pL\pM]\*$"))
        entries = entries.filter(pc.not_equal(texts, ""))
        return cls(names, list(unread), entries, affixes, cleaner)

    def entries_of(self, code: str) -> pa.Table:
        return self.entries.filter(pc.equal(self.entries["language"], code))


@cache
def bundled_languages() -> list[str]:
    codes = (file.name.removesuffix(".toml") for file in BUNDLED.iterdir())
    return sorted(code for code in codes if code != SIGNS)


def _rows(code: str, name: str, written: list[str]) -> pa.Table:
    return pa.table(
        {
            "language": pa.repeat(code, len(written)),
            "list": pa.repeat(name, len(written)),
            "text": pa.array(written, pa.string()),
        }
    )
