"""The formats that can be read, and how a file's format is recognized."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.columns import Request
from snasa_core.readers.formats import (
    archive,
    conll,
    delimited,
    json_records,
    lines,
    parquet,
    tass,
    workbook,
)
from snasa_core.readers.formats.json_values import PREAMBLE
from snasa_core.readers.names import surroundings_on_disk
from snasa_core.readers.opening import check_unpacked_size, open_bytes, open_text
from snasa_core.readers.options import Format
from snasa_core.readers.records import NoPosts, Records
from snasa_core.readers.roles import with_roles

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
    "label-last": lines.read_label_last,
    "lines": lines.read_lines,
    "document": lines.read_document,
    "tass": tass.read_tass,
}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .xlsx or CSV",
    b"{\\rtf": "rich text. Save it as plain text",
    b"BZh9": "bzip2. Unpack it first",
    b"\xfd7zXZ": "xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "Zstandard. Unpack it first",
}
_MEDIA = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")
_HEAD_CHARS = 2_000_000
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_JSON_OBJECT = re.compile(r"""\s*+\{\s*+["'].*""", re.S)
_JSON_GOES_ON = re.compile(r'\s*\{(\s*".*[\[{])?\s*')
_JSON_ARRAY = re.compile(r'\[\s*(\{|\[|\]\s*$|"(?:[^"\\]|\\.)*+"\s*[,\]])')


def open_records(request: Request, in_archive: bool = False) -> Records:
    """Open a file with the reader of its format, and find the role of each column."""
    source = request.source
    check_unpacked_size(source.path)
    surroundings = source.surroundings or surroundings_on_disk(source.path, source.options)
    request = replace(request, source=replace(source, surroundings=surroundings))
    return with_roles(_read(request, in_archive), request, surroundings.label)


def _read(request: Request, in_archive: bool) -> Records:
    with open_bytes(request.source.path) as file:
        start = file.read(8)
    if start.startswith(b"PAR1"):
        return READERS["parquet"](request, [])
    if start.startswith(b"PK\x03\x04"):
        if archive.is_workbook(request.source.path):
            return READERS["xlsx"](request, [])
        if in_archive:
            raise SnasaError("is another zip archive. Unpack it first.")
        return archive.read_archive(request, partial(open_records, in_archive=True))
    for magic, advice in _UNREADABLE.items():
        if start.startswith(magic):
            raise SnasaError(f"is {advice}.")
    if start.startswith(_MEDIA):
        raise NoPosts("is a picture or a PDF. Export the texts as CSV.")

    with open_text(request.source) as text_file:
        text = text_file.read(_HEAD_CHARS)
    if not text.strip():
        raise NoPosts("is empty. Pass a file with texts in it.")
    if _looks_binary(text[:10_000]):
        raise NoPosts("is not text. Save it as UTF-8 CSV, or name its encoding with --encoding.")
    head = re.findall(r".*\n|.+", text)[: limits.SAMPLE_ROWS]
    file_format = request.options.format or _recognize(request, head)
    return READERS[file_format](request, head)


def _looks_binary(text: str) -> bool:
    """Real posts have a stray control character now and then, so up to 2% are allowed."""
    return len(_CONTROL.findall(text)) > 2 + len(text) // 50


def _recognize(request: Request, head: list[str]) -> Format:
    """The format, by the content where that is plain, and by the file's ending where it is not."""
    options = request.options
    ending = request.source.path.name.lower().removesuffix(".gz").rpartition(".")[2]
    filled = [line.removesuffix("\n") for line in head if line.strip()] or [""]
    text = PREAMBLE.sub("", "\n".join(filled), count=1)

    if options.separator:
        return "csv"
    if ending == "xlsx":
        return "xlsx"
    if ending == "parquet":
        return "parquet"

    if _JSON_ARRAY.match(text) or _JSON_GOES_ON.fullmatch(filled[0]):
        return "json"
    named_jsonl = ending in ("jsonl", "ndjson")
    objects = [
        line for line in filled if line.startswith("{") and line.rstrip(" \t,").endswith("}")
    ]
    if len(objects) > len(filled) / 2 or (named_jsonl and objects):
        return "jsonl"
    if _JSON_OBJECT.match(text) or ending in ("json", "js"):
        return "json"
    if named_jsonl:
        return "jsonl"

    if ending == "xml" or re.match(r"<(\?xml|tweets|html|!doctype)", text, re.I):
        return "tass"
    if ending == "conll" or conll.first_line(filled[0]):
        return "conll"

    named_csv = ending in ("csv", "tsv")
    fasttext_lines = [line for line in filled if lines.FASTTEXT.search(line)]
    if len(fasttext_lines) > len(filled) / 2:
        is_table = named_csv and delimited.find_separator(request, head)
        return "csv" if is_table else "fasttext"
    options_imply_table = options.header is not None or (
        options.text_column and request.strict_columns
    )
    if named_csv or options_imply_table or delimited.find_separator(request, head):
        return "csv"
    may_hold_labels = request.source.labels is None and request.texts
    if may_hold_labels and lines.start_with_labels(head, options):
        return "label-first"
    if may_hold_labels and lines.end_with_labels(head, options):
        return "label-last"
    return "lines"
