"""A zip archive of data files, read as the folder that it unpacks to."""

import shlex
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from snasa_core.base.errors import SnasaError
from snasa_core.readers.columns import Request
from snasa_core.readers.folders import data_files
from snasa_core.readers.formats.parts import joined
from snasa_core.readers.names import SPLIT_FOLDERS
from snasa_core.readers.opening import open_zip
from snasa_core.readers.records import NoPosts, Records


def is_workbook(path: Path) -> bool:
    """Whether a zip archive is an xlsx file. Another kind of Office file is refused."""
    with open_zip(path) as archive:
        names = set(archive.namelist())
    if any(name.startswith("xl/") for name in names):
        return True
    if not names.isdisjoint({"[Content_Types].xml", "mimetype"}):
        raise NoPosts("is an Office document, but no xlsx workbook. Save it as .xlsx or CSV.")
    return False


def read_archive(request: Request, open_file: Callable[[Request], Records]) -> Records:
    """`open_file` reads each file. One without posts, such as a picture, is left out."""
    folder = Path(tempfile.mkdtemp())
    try:
        records = _read_unpacked(request, folder, open_file)
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(records.chunks, shutil.rmtree, folder, ignore_errors=True)
    return records


def _read_unpacked(
    request: Request, folder: Path, open_file: Callable[[Request], Records]
) -> Records:
    with open_zip(request.source.path) as archive:
        archive.extractall(folder)
    files = {path.relative_to(folder).as_posix(): path for path in data_files(folder)}
    options = request.options
    if options.sheet in files:
        files = {options.sheet: files[options.sheet]}
        options = options.model_copy(update={"sheet": None})
    elif (
        options.sheet
        and request.strict_columns
        and not any(map(zipfile.is_zipfile, files.values()))
    ):
        raise SnasaError(
            f"has no file {options.sheet!r} for --sheet. It has {', '.join(list(files)[:30])}."
        )

    parts: dict[str, Records] = {}
    left_out = {}
    faults = []
    for name, path in files.items():
        source = replace(request.source, path=path, options=options, surroundings=None)
        try:
            parts[name] = open_file(replace(request, source=source))
        except NoPosts as error:
            left_out[name] = f"file {name!r} {error}"
        except SnasaError as error:
            faults.append(f"file {name!r} {error}")
    if faults and parts:
        largest = max(parts, key=lambda name: files[name].stat().st_size)
        raise SnasaError(
            f"{faults[0]}\nOr read one file alone, as with --sheet {shlex.quote(largest)}"
        )
    if not parts:
        raise SnasaError([*faults, *left_out.values(), "has no files of data in it."][0])

    notes = []
    if left_out:
        notes.append(f"left out, for holding no posts: {', '.join(list(left_out)[:10])}")
    places = {part.partition(".")[0] for name in parts for part in name.split("/")}
    if (
        request.labels
        and len(parts) > 1
        and any(SPLIT_FOLDERS.get(one, "train") != "train" for one in places)
    ):
        notes.append("its files are read as one; to keep their official splits, unpack it")
    return joined("zip", "file", parts, notes)
