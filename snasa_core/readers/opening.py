"""Open a file as bytes, as text or as lines. Gzip is unpacked, and the encoding is detected."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TextIO, cast

import chardet

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.limits import MAX_RECORD_CHARS
from snasa_core.readers.options import Source

# These are hardly in use, and a short Western text often looks a little more like one of them.
_RARE_ENCODINGS = [f"iso8859-{number}" for number in (3, 4, 10, 14, 15, 16)]
_LEAST_CONFIDENCE = 0.03
_HEAD_BYTES = 1 << 20


def check_unpacked_size(path: Path) -> None:
    """Refuse gzip that holds far more than real texts could, before any time is spent on them."""
    with open_bytes(path) as file:
        if isinstance(file, gzip.GzipFile):
            while file.read(_HEAD_BYTES):
                _check_expansion(file.tell(), path.stat().st_size)


def _check_expansion(unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > max(limits.ALWAYS_UNPACKED_BYTES, limits.MAX_EXPANSION * packed_bytes):
        raise SnasaError(
            f"unpacks to over {limits.MAX_EXPANSION} times its size, which real texts do not. "
            "If you trust it, unpack it yourself."
        )


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked if it is gzip."""
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(b"\x1f\x8b")
            yield cast(IO[bytes], gzip.open(file) if packed else file)  # noqa: SIM115
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SnasaError(f"the gzip data is damaged ({error}). Copy the file again.") from error
    except OSError as error:
        raise SnasaError(f"cannot be read: {error.strerror}. Check the path.") from error


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """A zip archive, which may be a workbook."""
    with open_bytes(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                unpacked_bytes = sum(member.file_size for member in archive.infolist())
                _check_expansion(unpacked_bytes, path.stat().st_size)
                yield archive
        # A password or an unknown method of packing gives a RuntimeError.
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise SnasaError(
                f"is not a readable xlsx workbook or zip archive ({error}). Copy it again, or "
                "unpack it."
            ) from error


@contextmanager
def open_text(source: Source) -> Iterator[TextIO]:
    """The file as text, with every kind of line end turned into a line feed."""
    with open_bytes(source.path) as file:
        encoding = source.options.encoding or encoding_of(file.read(_HEAD_BYTES))
        file.seek(0)
        try:
            text = io.TextIOWrapper(file, encoding)
        except LookupError as error:
            raise SnasaError(f"--encoding {encoding} is unknown. Try utf-8 or cp1252.") from error
        try:
            has_byte_order_mark = text.read(1) == "\ufeff"
            if not has_byte_order_mark:
                text.seek(0)
            yield text
        except UnicodeError as error:
            raise SnasaError(
                f"is not {encoding} text throughout ({error}). "
                "Save it as UTF-8, or name its encoding with --encoding."
            ) from error


def encoding_of(head: bytes) -> str:
    found = chardet.detect(
        head,
        max_bytes=_HEAD_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=_RARE_ENCODINGS,
        compat_names=False,
    )
    if found["encoding"] in (None, "ascii"):
        return "utf-8"
    # Where no language fits, as for UTF-8 with a bad byte, chardet's best guess is arbitrary.
    return str(found["encoding"]) if found["confidence"] > _LEAST_CONFIDENCE else "cp1252"


def lines_of(source: Source) -> Iterator[str]:
    """Each line with its line feed. Nothing else ends a line: U+0085 and U+2028 are text."""
    with open_text(source) as file:
        lines = iter(partial(file.readline, MAX_RECORD_CHARS), "")
        for number, line in enumerate(lines, 1):
            if len(line) == MAX_RECORD_CHARS:
                raise SnasaError(
                    f"line {number} is over the limit of {MAX_RECORD_CHARS:,} characters. "
                    "Save the file with one record on each line."
                )
            yield line
