"""Workbooks: the rows' cells are emptied in the XML, and every other part is copied as it is.

A library that loads and saves a workbook would drop its charts and the results of its formulas.
The emptied rows stay, so that formulas and merged cells still point at the right ones.
"""

import posixpath
import re
import zipfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from lxml import etree

from snasa_core.base.errors import SnasaError
from snasa_core.data.cutting.rows import CannotCut, FileRows, Target
from snasa_core.data.marks import Marks
from snasa_core.readers.opening import open_bytes

_PARSER = etree.XMLParser(resolve_entities=False)
_BOOK = "xl/workbook.xml"


class _Package:
    """The parts of a workbook. Only those that are passed to `change` are written anew."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.entries = archive.infolist()
        self.contents = {entry.filename: archive.read(entry) for entry in self.entries}
        self.is_changed = False

    def xml(self, name: str) -> Any:
        try:
            return etree.fromstring(self.contents[name], _PARSER)
        except (KeyError, etree.XMLSyntaxError):
            raise CannotCut(f"its part {name} is missing or damaged") from None

    def change(self, name: str, root: Any) -> None:
        self.contents[name] = etree.tostring(root, encoding="UTF-8", standalone=True)
        self.is_changed = True

    def save(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            for entry in self.entries:
                archive.writestr(entry, self.contents[entry.filename])


def cut_workbook(
    rows: FileRows, doomed: np.ndarray, target: Target, path: Path
) -> np.ndarray | None:
    """Also cuts from the worksheets that the pipeline leaves out."""
    with open_bytes(rows.source.path) as file, zipfile.ZipFile(BytesIO(file.read())) as archive:
        package = _Package(archive)
    parts = {link.get("Id"): link for link in package.xml(_links_of(_BOOK))}
    strings_part = next(
        (_part(link) for link in parts.values() if link.get("Type").endswith("/sharedStrings")), ""
    )
    shared = package.xml(strings_part) if strings_part else []
    strings = [_text(string) for string in shared]

    in_use = set()
    for sheet in package.xml(_BOOK).iterfind("{*}sheets/{*}sheet"):
        name = _part(parts[_link_id(sheet)])
        root = package.xml(name)
        lines = _doomed_lines(rows, sheet.get("name"), target)
        _empty_rows(package, name, root, lines, strings, target.marks)
        in_use |= {int(value.text) for value in root.iterfind(".//{*}c[@t='s']/{*}v")}
    # Cells refer to a string by its position, so one that is no longer used is only emptied.
    unused = [position for position in range(len(strings)) if position not in in_use]
    left_over = pa.array([strings[position] for position in unused], pa.string())
    if unused and (package.is_changed or target.marks.traced_in(left_over).any()):
        for position in unused:
            shared[position].clear()
            etree.SubElement(shared[position], shared[position].tag.removesuffix("si") + "t")
        package.change(strings_part, shared)

    _require_no_trace(package, target.marks)
    if not package.is_changed:
        return None
    package.save(path)
    return doomed


def has_several_worksheets(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return len(_Package(archive).xml(_BOOK).findall("{*}sheets/{*}sheet")) > 1


def _doomed_lines(rows: FileRows, title: str, target: Target) -> set[int] | None:
    """None for a worksheet that is no table of posts."""
    options = rows.source.options.model_copy(update={"sheet": title})
    try:
        own = FileRows.open(replace(rows.source, options=options))
        return set(own.table["line"].to_numpy()[own.doomed(target)].tolist())
    except SnasaError:
        return None


def _empty_rows(
    package: _Package,
    name: str,
    root: Any,
    lines: set[int] | None,
    strings: list[str],
    marks: Marks,
) -> None:
    """Empty the rows at these lines, or without `lines` those that have the value or a text."""
    by_line = {}
    line = 0
    for row in root.iterfind("{*}sheetData/{*}row"):
        line = int(row.get("r", line + 1))
        by_line[line] = row
    if lines is None:
        cells = [(line, _value(cell, strings)) for line, row in by_line.items() for cell in row]
        values = pa.array([value for _, value in cells], pa.string())
        found = marks.is_value(values) | marks.repeated_in(values)
        lines = {cells[position][0] for position in np.flatnonzero(found)}
    if not lines:
        return
    for line in lines:
        for cell in by_line[line].iterfind("{*}c"):
            cell.attrib.pop("t", None)
            for content in list(cell):
                if not _is_plain_formula(content):
                    cell.remove(content)
    _remove_hyperlinks(package, name, root, lines)
    package.change(name, root)


def _is_plain_formula(content: Any) -> bool:
    """Other rows may share a formula, so it stays unless it has words of its own."""
    is_formula = etree.QName(content).localname == "f"
    return is_formula and (content.get("ref") is not None or '"' not in (content.text or ""))


def _remove_hyperlinks(package: _Package, name: str, root: Any, lines: set[int]) -> None:
    for holder in root.findall("{*}hyperlinks"):
        gone = set()
        for link in list(holder):
            if {int(line) for line in re.findall(r"\d+", link.get("ref"))} <= lines:
                gone.add(_link_id(link))
                holder.remove(link)
        gone -= {None, *map(_link_id, holder)}
        if not len(holder):
            root.remove(holder)
        if gone:
            links = package.xml(_links_of(name))
            links[:] = [link for link in links if link.get("Id") not in gone]
            package.change(_links_of(name), links)


def _require_no_trace(package: _Package, marks: Marks) -> None:
    """A text may also be in a comment, a chart or a pivot table."""
    for name in package.contents:
        if name.endswith(".xml"):
            root = package.xml(name)
            strings = [*root.itertext(), *root.xpath("//@v"), *map(_text, root.iter("{*}si"))]
            if marks.traced_in(pa.array(list(map(str, strings)), pa.string())).any():
                raise CannotCut(f"one of the texts is outside its rows, in {name}")


def _value(cell: Any, strings: list[str]) -> str:
    written = cell.findtext("{*}v")
    if cell.get("t") == "s" and written:
        return strings[int(written)]
    return written or _text(cell)


def _text(element: Any) -> str:
    return "".join(run.text or "" for run in element.iter("{*}t"))


def _link_id(element: Any) -> str | None:
    return next((value for name, value in element.items() if name.endswith("}id")), None)


def _links_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return f"{folder}/_rels/{name}.rels"


def _part(link: Any) -> str:
    """The name of the part that a link of the workbook leads to."""
    return posixpath.normpath(posixpath.join("/xl", link.get("Target"))).lstrip("/")
