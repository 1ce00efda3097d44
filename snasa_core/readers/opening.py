"""Open a file as bytes, as text or as lines. Gzip is unpacked, and the encoding is detected."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TextIO, cast

import chardet

from snasa_core.base.errors import SnasaError
from snasa_core.readers.limits import MAX_RECORD_CHARS
from snasa_core.readers.options import Source

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_HEAD_BYTES = 1 << 20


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
def open_text(source: Source) -> Iterator[TextIO]:
    """The file as text, with every kind of line end turned into a line feed."""
    with open_bytes(source.path) as file:
        encoding = source.options.encoding or _encoding(file.read(_HEAD_BYTES))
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


def _encoding(head: bytes) -> str:
    found = chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)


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
