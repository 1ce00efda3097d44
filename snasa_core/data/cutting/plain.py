"""Text files: what is not cut keeps its bytes, so its encoding, quoting and line ends too."""

import codecs
import gzip
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from snasa_core.data.cutting.rows import CannotCut, FileRows, Target
from snasa_core.readers.opening import open_bytes, open_text
from snasa_core.readers.options import Source

type Span = tuple[int, int]

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_TWEET = re.compile(r"[ \t]*<tweet[\s>].*?</tweet\s*>[ \t]*(?:\r\n|\r|\n)?", re.S)


@dataclass(frozen=True)
class TextFile:
    """A file's text, with all that is needed to write it back as it was."""

    text: str
    encoding: str
    byte_order_mark: bytes
    packed: bool

    @classmethod
    def read(cls, source: Source) -> Self:
        with open_text(source) as text_file:
            encoding = text_file.encoding
        with open_bytes(source.path) as file:
            content = file.read()
        with source.path.open("rb") as file:
            packed = file.read(2) == b"\x1f\x8b"
        mark = next(filter(content.startswith, _BYTE_ORDER_MARKS), b"")
        encoding = _BYTE_ORDER_MARKS.get(mark, encoding)
        content = content.removeprefix(mark)
        try:
            text = content.decode(encoding)
        except UnicodeError:
            raise CannotCut(f"it is not {encoding} text throughout") from None
        if text.encode(encoding) != content:
            raise CannotCut(f"its encoding, {encoding}, does not give the same bytes again")
        return cls(text, encoding, mark, packed)

    def lines(self) -> list[Span]:
        """Where each line is, with its end. The lines are those that the reader counts."""
        return [match.span() for match in _LINE.finditer(self.text)]

    def save(self, text: str, path: Path) -> None:
        content = self.byte_order_mark + text.encode(self.encoding)
        # Without a time in it, the same text packs to the same bytes.
        path.write_bytes(gzip.compress(content, mtime=0) if self.packed else content)


def without(text: str, spans: list[Span]) -> str:
    """The text less these spans, which may overlap."""
    pieces = []
    position = 0
    for start, end in sorted(spans):
        pieces.append(text[position:start])
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def cut_lines(rows: FileRows, doomed: np.ndarray, target: Target, path: Path) -> np.ndarray | None:
    """For formats in which a record lasts from its first line to that of the next record."""
    file = TextFile.read(rows.source)
    lines = file.lines()
    first_lines = rows.table["line"].to_numpy() - 1
    top = lines[: first_lines[0]] if len(first_lines) else lines
    if target.marks.traced_in(pa.array([file.text[slice(*line)] for line in top], "string")).any():
        raise CannotCut("one of the texts is above its first row")
    if not doomed.any():
        return None
    starts = [*(lines[line][0] for line in first_lines), len(file.text)]
    spans = [(starts[row], starts[row + 1]) for row in np.flatnonzero(doomed)]
    file.save(without(file.text, spans), path)
    return doomed


def cut_tass(rows: FileRows, doomed: np.ndarray, target: Target, path: Path) -> np.ndarray | None:
    if not doomed.any():
        return None
    file = TextFile.read(rows.source)
    tweets = [match.span() for match in _TWEET.finditer(file.text)]
    if len(tweets) != len(doomed):
        raise CannotCut("its <tweet> elements cannot be told apart")
    file.save(without(file.text, [tweets[row] for row in np.flatnonzero(doomed)]), path)
    return doomed
