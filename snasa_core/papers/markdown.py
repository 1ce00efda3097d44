"""The papers' tables as Markdown, with our figure beside the published one in each cell."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from snasa_core.papers.experiments import Table

INTRODUCTION = """\
# The papers, reproduced

Written by `snasa reproduce`. Each cell has our figure, with its 95% interval on test
rows, and then *the paper's* in italics. Scores and shares are in percent; precision and recall are
means over the classes. Time is the processor time from the dataset to the trained model, with its
grid. Every system trains with its classes weighed equally, and every choice was made on dev rows.
Corpora without an official split are split by hash.
"""
_HEADINGS = {
    "macro_f1": "Macro-F1",
    "weighted_f1": "Weighted F1",
    "length": "Words per text",
    "trigrams": "Distinct trigrams",
}


def section(table: Table, cells: list[dict[str, Any]]) -> str:
    """One table with its heading and numbered notes. `cells` come row by row."""
    shows_time = bool(table.experiments)
    notes = list(dict.fromkeys(note for cell in cells for note in cell["notes"]))
    headings = ["", *map(_heading, table.measures)]
    if shows_time:
        headings.append("Time")
    if notes:
        headings.append("Notes")

    lines = [headings, ["---"] * len(headings)]
    for title, group in groupby(cells, itemgetter("row")):
        row = list(group)
        line = [title, *map(_cell, row)]
        # Every cell of a row carries the row's time and notes.
        if shows_time:
            seconds = row[0]["seconds"]
            line.append(f"{seconds:,.0f} s" if seconds else "not run")
        if notes:
            numbers = sorted(notes.index(note) + 1 for note in row[0]["notes"])
            line.append(", ".join(map(str, numbers)))
        lines.append(line)

    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    footnotes = "\n".join(f"{number}. {note}" for number, note in enumerate(notes, 1))
    paragraphs = [f"## {table.title}", table.note, grid, footnotes]
    return "\n\n".join(text for text in paragraphs if text) + "\n"


def _heading(measure: str) -> str:
    plain = measure.removeprefix("emoji_").replace("_", " ").capitalize()
    return _HEADINGS.get(measure, plain)


def _cell(cell: dict[str, Any]) -> str:
    is_count = cell["measure"].endswith(("rows", "words", "texts", "trigrams"))
    if cell["ours"] is None:
        text = "–"
    elif is_count:
        text = f"{cell['ours']:,.0f}"
    else:
        text = f"{cell['ours']:.1f}"
    if cell["low"] is not None:
        text += f" ({cell['low']:.1f}–{cell['high']:.1f})"
    if cell["paper"] is not None:
        text += f" *{cell['paper']:,.7g}*"
    return text
