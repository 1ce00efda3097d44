"""Telling a damaged file from a sound one by its content."""

import hashlib
import json
import re
import zlib
from io import BytesIO
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.parquet as pq

_PART_NAME = re.compile(r".*-([0-9a-f]{16})\.parquet")


def part_hash(content: bytes) -> str:
    """The hash that ends the name of a table's part."""
    return hashlib.sha256(content).hexdigest()[:16]


def contradicts_name(path: str, content: bytes) -> bool:
    """Whether this is a part, and no longer has the content that it was named after."""
    named = _PART_NAME.fullmatch(path)
    return named is not None and named[1] != part_hash(content)


def is_damaged(path: str, content: bytes) -> bool:
    """A part is checked against its name, and any other file by reading all of it."""
    if _PART_NAME.fullmatch(path):
        return contradicts_name(path, content)
    try:
        match path.rpartition(".")[2]:
            case "json":
                json.loads(content)
            case "parquet":
                pq.ParquetFile(pa.py_buffer(content)).read()
            case "npz":
                return ZipFile(BytesIO(content)).testzip() is not None
            case "html":
                return not content.rstrip().endswith(b"</html>")
    except (ValueError, OSError, EOFError, RuntimeError, BadZipFile, zlib.error):
        return True
    return False
