"""Catalogue files whose layout no reader can work out, each rewritten as ordinary records."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from snasa_core.catalogue.emoji_corpora import Record, lines_of

_LOST = ("", "#NAME?", "#ERROR!")  # what a spreadsheet left of some texts


def wisesight(path: Path) -> Iterator[Record]:
    """A file holds the texts of one class, and is named after it."""
    label = {"neg": "negative", "neu": "neutral", "pos": "positive"}[path.stem]
    for text in lines_of(path):
        yield {"text": text, "label": label}


def roman_urdu(path: Path) -> Iterator[Record]:
    """Some rows have a stray third cell, and some have lost their text."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        for text, label, *_ in csv.reader(file):
            if text.strip() not in _LOST:
                yield {"text": text, "label": label}


def dravidian(path: Path) -> Iterator[Record]:
    """The label follows the last tab or semicolon. Texts hold both, and are not quoted."""
    for line in lines_of(path):
        text, label = re.split(r"[;\t](?=[^;\t]*$)", line.rstrip("; \t"))
        if text not in _LOST:
            yield {"text": text, "label": label}
