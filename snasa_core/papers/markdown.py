"""The rebuilt tables as a Markdown page."""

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
    timed, notes = bool(table.experiments), list[str]()
    headings = [
        _HEADINGS.get(name) or name.removeprefix("emoji_").replace("_", " ").capitalize()
        for name in table.measures
    ]
    lines = [["", *headings, *["Time"] * timed, "Notes"]]
    lines.append(["---"] * len(lines[0]))
    for title, group in groupby(cells, itemgetter("row")):
        row = list(group)
        notes += [note for note in row[0]["notes"] if note not in notes]
        marks = ", ".join(map(str, sorted(notes.index(note) + 1 for note in row[0]["notes"])))
        seconds = [f"{row[0]['seconds']:,.0f} s" if row[0]["seconds"] else "not run"] * timed
        lines.append([title, *map(_cell, row), *seconds, marks])
    grid = "\n".join(f"| {' | '.join(line[: None if notes else -1])} |" for line in lines)
    listed = "\n".join(f"{number}. {note}" for number, note in enumerate(notes, 1))
    return "\n\n".join(filter(None, [f"## {table.title}", table.note, grid, listed])) + "\n"


def _cell(cell: dict[str, Any]) -> str:
    ours, paper = cell["ours"], cell["paper"]
    counted = cell["measure"].endswith(("rows", "words", "texts", "trigrams"))
    text = "–" if ours is None else f"{ours:,.0f}" if counted else f"{ours:.1f}"
    if cell["low"] is not None:
        text += f" ({cell['low']:.1f}–{cell['high']:.1f})"
    return text if paper is None else f"{text} *{paper:,.7g}*"
