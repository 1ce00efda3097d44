"""The formats that can be read, and how a file's format is recognized."""

import re
from collections.abc import Callable
from functools import partial

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.columns import Request
from snasa_core.readers.formats import (
    conll,
    delimited,
    json_records,
    lines,
    parquet,
    tass,
    workbook,
)
from snasa_core.readers.formats.json_values import PREAMBLE
from snasa_core.readers.opening import open_bytes, open_text
from snasa_core.readers.options import Format
from snasa_core.readers.records import Records

# Each reader is given the file's first lines, which are none for a binary format.
READERS: dict[Format, Callable[[Request, list[str]], Records]] = {
    "csv": delimited.read_delimited,
    "tsv": delimited.read_delimited,
    "xlsx": workbook.read_workbook,
    "parquet": parquet.read_parquet,
    "json": json_records.read_json,
    "jsonl": partial(json_records.read_json, per_line=True),
    "conll": conll.read_conll,
    "fasttext": lines.read_fasttext,
    "label-first": lines.read_label_first,
    "lines": lines.read_lines,
    "tass": tass.read_tass,
}
_BINARY: dict[bytes, Format] = {b"PK\x03\x04": "xlsx", b"PAR1": "parquet"}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .xlsx or CSV",
    b"%PDF-": "a PDF. Export the texts as CSV",
    b"{\\rtf": "rich text. Save it as plain text",
    b"BZh9": "bzip2. Unpack it first",
    b"\xfd7zXZ": "xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "Zstandard. Unpack it first",
}
_HEAD_CHARS = 2_000_000
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_JSON_OBJECT = re.compile(r"""\s*\{\s*["'].*""", re.S)
_JSON_GOES_ON = re.compile(r'\s*\{(\s*".*[\[{])?\s*')
_JSON_ARRAY = re.compile(r'\[\s*(\{|\[|\]\s*$|"(?:[^"\\]|\\.)*+"\s*[,\]])')


def open_records(request: Request) -> Records:
    with open_bytes(request.source.path) as file:
        start = file.read(8)
    for magic, name in _BINARY.items():
        if start.startswith(magic):
            return READERS[name](request, [])
    for magic, advice in _UNREADABLE.items():
        if start.startswith(magic):
            raise SnasaError(f"is {advice}.")

    with open_text(request.source) as text_file:
        text = text_file.read(_HEAD_CHARS)
    if not text.strip():
        raise SnasaError("is empty. Pass a file with texts in it.")
    if len(_CONTROL.findall(text, 0, 10_000)) > 2 + len(text[:10_000]) // 50:
        raise SnasaError("is not text. Save it as UTF-8 CSV, or name its encoding with --encoding.")
    head = re.findall(r".*\n|.+", text)[: limits.SAMPLE_ROWS]
    return READERS[request.options.format or _recognize(request, head)](request, head)


def _recognize(request: Request, head: list[str]) -> Format:
    """By content where that is plain, and by the file's ending only where it is not."""
    options = request.options
    ending = request.source.path.name.lower().removesuffix(".gz").rpartition(".")[2]
    filled = [line.removesuffix("\n") for line in head if line.strip()] or [""]
    text = PREAMBLE.sub("", "\n".join(filled), count=1)

    if options.separator:
        return "csv"
    if ending in ("xlsx", "parquet"):
        return "xlsx" if ending == "xlsx" else "parquet"
    if _JSON_ARRAY.match(text) or _JSON_GOES_ON.fullmatch(filled[0]):
        return "json"
    objects = [line.rstrip(" \t,").endswith("}") for line in filled if line.startswith("{")]
    if 2 * sum(objects) > len(filled) or (ending in ("jsonl", "ndjson") and any(objects)):
        return "jsonl"
    if _JSON_OBJECT.match(text) or ending in ("json", "js"):
        return "json"
    if ending in ("jsonl", "ndjson"):
        return "jsonl"
    if ending == "xml" or re.match(r"<(\?xml|tweets|html|!doctype)", text, re.I):
        return "tass"
    if ending == "conll" or conll.first_line(filled[0]):
        return "conll"
    if 2 * sum(bool(lines.FASTTEXT.search(line)) for line in filled) > len(filled) and not (
        ending in ("csv", "tsv") and delimited.find_separator(request, head)
    ):
        return "fasttext"
    if ending in ("csv", "tsv") or options.header is not None:
        return "csv"
    if (options.text_column and request.strict_columns) or delimited.find_separator(request, head):
        return "csv"
    if request.source.labels is None and request.texts and lines.start_with_labels(head):
        return "label-first"
    return "lines"
