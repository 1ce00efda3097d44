"""The libraries whose versions decide what a stage gives, so that an upgrade rebuilds it."""

import unicodedata
from contextlib import suppress
from functools import cache
from importlib import metadata

from snasa_core.settings.model import ModelSettings

_READING = ("chardet", "ftfy", "lxml", "openpyxl", "pandas", "pyarrow")
_TEXT = ("emoji", "ftfy", "indic-nlp-library", "pyarrow", "regex")
_FITTING = ("morfessor", "numpy", "scikit-learn", "scipy", "torch")


@cache
def installed(name: str) -> str | None:
    """Without a suffix like +cpu, in which the machines of one cluster may differ."""
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(name).partition("+")[0]
    return None


def for_reading() -> dict[str, str | None]:
    return _versions(*_READING)


def for_text() -> dict[str, str | None]:
    """With Python's own Unicode tables, by which words are normalized."""
    return _versions(*_TEXT) | {"unicode": unicodedata.unidata_version}


def for_model(model: ModelSettings | None = None) -> dict[str, str | None]:
    """Those that every model needs, and the extras of this one."""
    found = for_text() | _versions(*_FITTING)
    if model and model.encoder_name:
        found |= _versions("sentencepiece", "tokenizers", "transformers")
    if model and model.vector_method in ("word2vec", "fasttext"):
        found |= _versions("gensim")
    if model and model.kind == "mv-rnn":
        found |= _versions("spacy")
    return found


def _versions(*names: str) -> dict[str, str | None]:
    return {name: installed(name) for name in names}
