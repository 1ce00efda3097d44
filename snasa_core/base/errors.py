"""The exceptions that users are meant to see, and the common parts of their messages."""

import difflib
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path


class SnasaError(Exception):
    """Something the user can put right. The message names the cause and the fix."""


class WriteError(SnasaError):
    """The disk is full or may not be written to. No input is at fault."""


class DamagedError(SnasaError):
    """A file that snasa stored no longer holds what was written. No input is at fault."""


class NotBuiltError(SnasaError):
    """What is asked for needs a run first. The command line checks that one could succeed."""

    def __init__(self, fact: str, command: str = "snasa run") -> None:
        super().__init__(f"{fact} Use `{command}` first.")
        self.fact = fact


class UnreachableError(Exception):
    """A server could not be used. This is no SnasaError, so it never passes for a bad file."""


def closest(found: str, valid: Collection[str]) -> str | None:
    """The name that a mistyped one may stand for."""
    return next(iter(difflib.get_close_matches(found, valid, n=1)), None)


def choices(found: str, valid: Collection[str]) -> str:
    """A sentence, without its full stop, that helps with a mistyped name."""
    close = closest(found, valid)
    listed = f"The choices are: {', '.join(valid)}" if valid else "There are none yet"
    return f"Did you mean {close!r}? {listed}" if close else listed


def check_format(what: object, found: int, known: int) -> None:
    """Refuse what a later release has stored in a newer format than the `known` one."""
    if found > known:
        raise SnasaError(
            f"{what} has format {found}, and this release of snasa reads up to {known}. "
            "Upgrade snasa to open it."
        )


def require_extra(module: str, extra: str) -> None:
    """Fail with the command that installs the extra, unless its module is there."""
    if find_spec(module) is None:
        raise SnasaError(
            f"This needs the `{extra}` extra, and {module} is not installed. In a copy of "
            f"snasa's source, run: pip install '.[{extra}]'"
        )


def require_full_install(module: str, purpose: str) -> None:
    """Fail if the module is missing, as it is where only `snasa-scoring` was installed."""
    if find_spec(module) is None:
        raise SnasaError(
            f"{purpose} needs the full install of snasa, and {module} is not installed. In a copy "
            "of snasa's source, run: pip uninstall snasa-scoring && pip install ."
        )


def require_gensim() -> None:
    if find_spec("gensim") is None:
        raise SnasaError(
            "This needs the `vectors` extra and gensim, which PyPI does not have for this Python. "
            "In a copy of snasa's source, run `make gensim`; or in a conda environment, run: "
            "conda install -c conda-forge gensim"
        )


def require_parser(name: str) -> None:
    """Fail unless the spaCy pipeline is an installed package or a folder."""
    require_extra("spacy", "parser")
    is_package = name.isidentifier() and find_spec(name) is not None
    if not is_package and not Path(name).expanduser().is_dir():
        raise SnasaError(
            f"The spaCy pipeline {name} is not installed. Get it with `python -m spacy download "
            f"{name}`, or set the model's `parser` to another's name or folder."
        )
