"""Pretrained weights that many versions need. The lake keeps each array once, under its hash."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from snasa_core.base.errors import DamagedError, SnasaError
from snasa_core.models.storage import SHARED_FOLDER, SUMMARY, archive_of, shared_files_in
from snasa_core.project import Project
from snasa_core.project.lake import DAMAGE_MARK, Lake


@contextmanager
def storing(project: Project, arrays: Mapping[str, np.ndarray]) -> Iterator[None]:
    """Store those that the lake lacks, by path. Write the version that needs them within this."""
    if not arrays:
        yield
        return
    with project.lock(SHARED_FOLDER):
        for path in arrays.keys() - project.lake.sizes(arrays).keys():
            project.lake.write(path, archive_of({"array": arrays[path]}))
        yield


def needed_by(lake: Lake, folder: str) -> list[str]:
    """The paths of the shared files of the version in this folder."""
    path = f"{folder}/{SUMMARY}"
    try:
        return shared_files_in(lake.content(path))
    except ValueError:
        raise DamagedError(f"{lake.locate(path)} is damaged.") from None


def remove_unneeded(project: Project) -> None:
    """The versions of a model that is no longer declared count too, since it may come back."""
    lake = project.lake
    if not lake.files(SHARED_FOLDER):
        return
    with project.lock_if_free(SHARED_FOLDER) as locked:
        if not locked:
            return
        needed: set[str] = set()
        for file in lake.files("models"):
            folder, _, name = file.rpartition("/")
            if name == SUMMARY:
                try:
                    needed.update(needed_by(lake, f"models/{folder}"))
                except DamagedError:
                    return  # Nothing says which files it needs, and a backup may yet restore it.
                except SnasaError:
                    # A run may have pruned the version since the files were listed.
                    if lake.exists(f"models/{file}"):
                        raise
        for name in lake.files(SHARED_FOLDER):
            path = f"{SHARED_FOLDER}/{name}"
            # A damaged file's mark stays with it, or no run would know to write it again.
            if path.removesuffix(DAMAGE_MARK) not in needed:
                lake.remove(path)
