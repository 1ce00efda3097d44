"""Which files hold data, in a folder that a user names and in a corpus's inbox.

Hidden and temporary files never do. Documentation is skipped only in a named folder, because a file
in an inbox was put there to be read.
"""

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


def _is_data(file: Path, folder: Path) -> bool:
    if is_litter(file.relative_to(folder).parts):
        return False
    return file.is_file() and not _DOCUMENTATION.fullmatch(file.name)


def files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's files at any depth, without litter and documentation."""
    if not path.exists():
        raise SnasaError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]

    files = sorted(file for file in path.rglob("*") if _is_data(file, path))
    if files:
        return files
    raise SnasaError(
        f"{path} has no files of data in it. Pass a file, or a folder that holds some."
    )
