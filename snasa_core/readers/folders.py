"""Which files hold data, in a folder that a user names and in a corpus's inbox.

Hidden and temporary files never do, and nor does documentation.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from snasa_core.base.errors import SnasaError
from snasa_core.readers.names import Neighbours

_TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".swp", "~")
_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "_success")
# Posts may well be in a notice.txt or a license_reviews.txt, so those need their capitals.
_DOCUMENTATION = re.compile(
    r"(?!.*\.(csv|tsv|xlsx|jsonl?|parquet|zip))"
    r"((.*\.)?readme.*|(?-i:LICEN[CS]E).*|licen[cs]e(\.(md|rst|txt))?"
    r"|(?-i:COPYING|NOTICE|CHANGELOG|CITATION|AUTHORS|CONTRIBUTING)\.txt"
    r"|(copying|notice|changelog|citation|authors|contributing)(\.(md|rst|cff|bib))?)",
    re.I,
)


def is_litter(parts: Iterable[str]) -> bool:
    """Whether any part of a relative path is a hidden or temporary name."""
    return any(
        name.startswith((".", "~")) or name.endswith(_TEMPORARY) or name in _LITTER
        for name in map(str.lower, parts)
    )


def is_data(parts: Sequence[str]) -> bool:
    """Whether a relative path is neither litter nor documentation."""
    return not is_litter(parts) and not _DOCUMENTATION.fullmatch(parts[-1])


def data_files(folder: Path) -> list[Path]:
    """A folder's files at any depth, without those that only complete another."""
    files = {file.relative_to(folder): file for file in sorted(folder.rglob("*")) if file.is_file()}
    companions = Neighbours(name.as_posix() for name in files).companions
    return [
        file
        for name, file in files.items()
        if is_data(name.parts) and name.as_posix() not in companions
    ]


def files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's files at any depth, without litter and documentation."""
    if not path.exists():
        raise SnasaError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]

    files = data_files(path)
    if files:
        return files
    raise SnasaError(
        f"{path} has no files of data in it. Pass a file, or a folder that holds some."
    )
