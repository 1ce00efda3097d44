"""The libraries whose versions decide what a stage gives, so that an upgrade rebuilds it."""

import unicodedata
from contextlib import suppress
from functools import cache
from importlib import metadata

from snasa_core.settings.model import GENSIM_METHODS, ModelSettings

_READING = ("chardet", "ftfy", "lxml", "openpyxl", "pandas", "pyarrow")
_TEXT = ("emoji", "ftfy", "indic-nlp-library", "pyarrow", "regex")
_FITTING = ("morfessor", "numpy", "onnxruntime", "scikit-learn", "scipy", "torch")


@cache
def installed(name: str) -> str | None:
    """A library's version, or None if it is not installed.

    A suffix like +cpu is left off, because the machines of one cluster may differ in it.
    """
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(name).partition("+")[0]
    return None


def for_reading() -> dict[str, str | None]:
    """The versions of the libraries that turn a file into rows."""
    return _versions(*_READING)


def for_text() -> dict[str, str | None]:
    """The versions of the libraries that clean texts, and of Python's own Unicode tables."""
    return _versions(*_TEXT) | {"unicode": unicodedata.unidata_version}


def for_model(model: ModelSettings | None = None) -> dict[str, str | None]:
    """The versions of the libraries that every model needs, and of this one's extras."""
    found = for_text() | _versions(*_FITTING)
    if model is None:
        return found
    if model.encoder_name:
        found |= _versions("sentencepiece", "tokenizers", "transformers")
    if model.vector_method in GENSIM_METHODS:
        found |= _versions("gensim")
    if model.kind == "mv-rnn":
        found |= _versions("spacy")
    return found


def _versions(*names: str) -> dict[str, str | None]:
    return {name: installed(name) for name in names}
