"""JSON and JSON Lines: values are cut out of the text, so all the others stay as they are written.

Records may lie at any depth, and only the reader knows where. So it is given a copy in which the
objects are numbered, and each row then shows the number of the object that it came from.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.data.cutting.plain import Span, TextFile, without
from snasa_core.data.cutting.rows import CannotCut, FileRows, Target
from snasa_core.data.marks import COPIED_FROM, Marks, cells_of

_NUMBER = "snasa_index"
_STRING = re.compile(r'"(?:[^"\\\r\n]|\\.)*+"?')
_TOKEN = re.compile(rf'{_STRING.pattern}|[\[\]{{}}]|[^\s,:;\[\]{{}}"]+')
_SEPARATOR = re.compile(r"\s*,?\s*")


@dataclass(eq=False)
class _Value:
    """Where a value is in the text. A member of an object starts at its key."""

    parent: "_Value | None"
    key: str | None
    start: int
    end: int
    token: str  # a scalar as it is written, or the opening bracket
    opening: int  # where that token is
    members: list["_Value"] = field(default_factory=list)

    @property
    def is_scalar(self) -> bool:
        return self.token not in ("[", "{")

    @property
    def is_element(self) -> bool:
        """Whether it stands by itself or in a list, so that no key goes with it."""
        return self.key is None

    def walk(self) -> Iterator["_Value"]:
        yield self
        for member in self.members:
            yield from member.walk()

    def outwards(self) -> Iterator["_Value"]:
        """Itself, and then each value that it is in."""
        value: _Value | None = self
        while value:
            yield value
            value = value.parent


def cut_json(rows: FileRows, doomed: np.ndarray, target: Target, path: Path) -> np.ndarray | None:
    """Also cuts a record with a forgotten text in a field that is not read, as a quote has."""
    file = TextFile.read(rows.source)
    text = file.text
    repeats = _repeating_strings(text, target.marks)
    cutter = _Cutter(rows, file, doomed.copy(), target.marks, repeats, path)
    if rows.reading.format == "jsonl":
        spans = cutter.in_lines()
    elif doomed.any() or repeats:
        spans = cutter.in_values([((0, len(text)), np.arange(len(doomed)))])
    else:
        spans = []
    if not spans:
        return None
    file.save(without(text, spans), path)
    return cutter.doomed


@dataclass(frozen=True)
class _Cutter:
    rows: FileRows
    file: TextFile
    doomed: np.ndarray  # It grows as quotes are found.
    marks: Marks
    repeats: set[str]  # the strings that repeat a forgotten text, as they are written
    scratch: Path

    def in_lines(self) -> list[Span]:
        """A line with one record goes whole. One with several is cut as a document is."""
        numbers = self.rows.table["line"].to_numpy()
        is_invalid = self.rows.table["problem"].is_valid().to_numpy()
        spans = []
        pages = []
        for number, line in enumerate(self.file.lines(), 1):
            own = np.arange(*np.searchsorted(numbers, [number, number + 1]))
            strings = _STRING.findall(self.file.text, *line)
            is_theirs = self.doomed[own].any() or not self.repeats.isdisjoint(strings)
            if not is_theirs and is_invalid[own].any() and strings:
                is_theirs = self._has_trace(strings)
            if is_theirs and len(own) > 1:
                pages.append((line, own))
            elif is_theirs:
                self.doomed[own] = True
                spans.append(line)
        return spans + self.in_values(pages) if pages else spans

    def in_values(self, regions: list[tuple[Span, np.ndarray]]) -> list[Span]:
        """What to cut from these regions of the text, each given with the positions of its rows."""
        trees = [_parse(self.file.text, *region) for region, _ in regions]
        objects = self._objects_of_rows([value for roots in trees for value in roots])
        spans = []
        for roots, (_, positions) in zip(trees, regions, strict=True):
            records = {row: [objects[row]] for row in positions if row in objects}
            if len(records) < len(positions):
                records = dict(zip(positions, _by_position(roots, len(positions)), strict=True))
            spans += _spans(self.file.text, self._values_to_cut(roots, records))
        return spans

    def _has_trace(self, strings: list[str]) -> bool:
        decoded = pa.array(map(_decoded, strings), pa.string())
        return bool((self.marks.is_value(decoded) | self.marks.traced_in(decoded)).any())

    def _objects_of_rows(self, roots: list[_Value]) -> dict[int, _Value]:
        """The object behind each row that has one."""
        # An object of nothing but lists and objects is a wrapper, which a new key would disguise.
        objects = [
            value
            for root in roots
            for value in root.walk()
            if value.token == "{" and any(member.is_scalar for member in value.members)
        ]
        pieces = []
        position = 0
        for number, value in enumerate(objects):
            pieces += [self.file.text[position : value.opening + 1], f'"{_NUMBER}":{number},']
            position = value.opening + 1
        self.file.save("".join([*pieces, self.file.text[position:]]), self.scratch)
        try:
            numbered = FileRows.open(replace(self.rows.source, path=self.scratch)).table
        except SnasaError:
            return {}
        if len(numbered) != len(self.doomed):
            return {}
        row_of_cell, names, cells = cells_of(numbered)
        found: dict[int, _Value] = {}
        for row, name, cell in zip(row_of_cell, names.to_pylist(), cells.to_pylist(), strict=True):
            # A row may have fields of several objects. Its own is the one with the plain name.
            if name == _NUMBER or (name.endswith(f".{_NUMBER}") and row not in found):
                found[row] = objects[int(cell)]
        return found

    def _values_to_cut(self, roots: list[_Value], records: dict[int, list[_Value]]) -> set[_Value]:
        row_of = {value: row for row, values in records.items() for value in values}
        scalars = [value for root in roots for value in root.walk() if value.is_scalar]
        strays = []
        for scalar in scalars:
            if scalar.token in self.repeats:
                row = next((row_of[one] for one in scalar.outwards() if one in row_of), None)
                if row is None:
                    strays.append(scalar)
                else:
                    self.doomed[row] = True
        # Twitter's pages list the authors apart from their posts.
        listed = [one for one in scalars if any(up.key == "includes" for up in one.outwards())]
        named = self.marks.is_value(pa.array([_decoded(one.token) for one in listed], "string"))
        strays += [one for one, is_named in zip(listed, named, strict=True) if is_named]

        kept = [value for value, row in row_of.items() if not self.doomed[row]]
        needed = {outer for value in kept for outer in value.outwards()}
        theirs = [value for value, row in row_of.items() if self.doomed[row]]
        return {_removable(value, needed) for value in theirs + strays}


def _removable(value: _Value, needed: set[_Value]) -> _Value:
    """The value, or what wraps it, such as {"tweet": ...}: as much as no other record needs."""
    if value in needed:
        raise CannotCut("another post is stored inside one that is to be forgotten")
    free = [one for one in value.outwards() if one not in needed and one.is_element]
    return free[-1] if free else value


def _by_position(roots: list[_Value], count: int) -> list[list[_Value]]:
    """The values of each row, where rows are no objects: lists of texts, of rows or of columns."""
    if len(roots) == count:
        return [[root] for root in roots]
    root = roots[-1]
    lists = [root]
    if root.token == "{":
        # pandas lists the names of the columns beside the rows, and there may be as many of them.
        lists = [member for member in root.members if member.key != "columns"]
    lists = [one for one in lists if len(one.members) == count]
    if not lists:
        raise CannotCut("its records cannot be found in its JSON")
    return [list(values) for values in zip(*(one.members for one in lists), strict=True)]


def _spans(text: str, values: set[_Value]) -> list[Span]:
    """Each value with the comma after it. The last one that stays in a list loses its own."""
    spans = []
    for value in values:
        separator = _SEPARATOR.match(text, value.end)
        is_last = value.parent and value is value.parent.members[-1]
        spans.append((value.start, separator.end() if separator and not is_last else value.end))
    for parent in {value.parent for value in values if value.parent}:
        staying = [member for member in parent.members if member not in values]
        if staying and parent.members[-1] in values:
            spans.append((staying[-1].end, parent.members[-1].end))
    return spans


def _parse(text: str, start: int, end: int) -> list[_Value]:
    """The outermost values of JSON that the reader has accepted, without what precedes them."""
    roots: list[_Value] = []
    inside: _Value | None = None
    key: re.Match[str] | None = None
    for token in _TOKEN.finditer(text, start, end):
        if inside and token[0] in ("]", "}"):
            inside.end = token.end()
            inside = inside.parent
        elif inside and inside.token == "{" and key is None:
            key = token
        elif inside or token[0][0] in '[{"':
            name = _decoded(key[0]) if key else None
            first = key or token
            value = _Value(inside, name, first.start(), token.end(), token[0], token.start())
            (inside.members if inside else roots).append(value)
            key = None
            if not value.is_scalar:
                inside = value
    return roots


def _repeating_strings(text: str, marks: Marks) -> set[str]:
    strings = list({string for string in _STRING.findall(text) if len(string) > COPIED_FROM})
    repeats = marks.repeated_in(pa.array(map(_decoded, strings), pa.string()))
    return {strings[position] for position in np.flatnonzero(repeats)}


def _decoded(token: str) -> str:
    if "\\" in token:
        with suppress(ValueError):
            return json.loads(token).encode(errors="ignore").decode()
    return token.strip('"')
