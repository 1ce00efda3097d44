"""Which of a folder's files hold data."""

import re
from collections.abc import Iterable
from pathlib import Path

from snasa_core.base.errors import SnasaError

_TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".swp", "~")
_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "_success")
_DOCUMENTATION = re.compile(
    r"(readme|licen[cs]e)(?!.*\.(csv|tsv|xlsx|jsonl|parquet)).*"
    r"|(copying|notice|changelog|citation|authors|contributing)(\.(md|rst|txt|cff|bib))?",
    re.I,
)


def is_litter(parts: Iterable[str]) -> bool:
    """Whether any part of a relative path is a hidden or temporary name."""
    return any(
        name.startswith((".", "~")) or name.endswith(_TEMPORARY) or name in _LITTER
        for name in map(str.lower, parts)
    )


def files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's files at any depth, without litter and documentation."""
    if not path.exists():
        raise SnasaError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]

    found = (file for file in path.rglob("*") if not is_litter(file.relative_to(path).parts))
    if files := sorted(f for f in found if f.is_file() and not _DOCUMENTATION.fullmatch(f.name)):
        return files
    raise SnasaError(
        f"{path} has no files of data in it. Pass a file, or a folder that holds some."
    )
