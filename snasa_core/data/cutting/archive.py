"""Zip archives: each file in one is cut as it would be on its own."""

import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from snasa_core.data.cutting.rows import CannotCut, Cut, FileRows, Target
from snasa_core.readers.opening import open_zip
from snasa_core.readers.options import Source


def cut_archive(
    rows: FileRows,
    doomed: np.ndarray,
    target: Target,
    path: Path,
    cut_file: Callable[[Source, Target, Path], Cut | None],
) -> np.ndarray | None:
    """Also cuts from the files that the pipeline leaves out."""
    with tempfile.TemporaryDirectory() as scratch:
        with open_zip(rows.source.path) as archive:
            entries = archive.infolist()
            files = [Path(archive.extract(entry, Path(scratch, "old"))) for entry in entries]
        cuts = {}
        for entry, file in zip(entries, files, strict=True):
            source = replace(rows.source, path=file, surroundings=None)
            folder = Path(tempfile.mkdtemp(dir=scratch))
            try:
                cuts[file] = None if entry.is_dir() else cut_file(source, target, folder)
            except CannotCut as error:
                raise CannotCut(f"{entry.filename} is in it, and {error}") from None
        if not any(cuts.values()):
            return None
        with zipfile.ZipFile(path, "w") as new:
            for entry, file in zip(entries, files, strict=True):
                found = cuts[file]
                if found is None:
                    new.writestr(entry, b"" if entry.is_dir() else file.read_bytes())
                elif not found.is_spent:
                    new.writestr(entry, found.path.read_bytes())
    return doomed


def has_files(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return not all(entry.is_dir() for entry in archive.infolist())
