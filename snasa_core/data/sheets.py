"""Sheets: written for a person to fill in, and read when they come back.

A sample has random posts, whose answers are like the labels of any file. A review has picked ones,
whose answers only teach. An audit has random ones, whose answers only judge.

A row is known by its ticket, not by its text, which a spreadsheet may cut, re-encode or quote.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.keys import text_keys
from snasa_core.data.posts import extra_column, majority
from snasa_core.readers.labels import (
    DROP,
    SENTIMENTS,
    THREE_CLASSES,
    fold,
    is_missing,
    is_sentiment,
    ordered,
)
from snasa_core.readers.meanings import meanings
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import Reading, read

Purpose = Literal["sample", "review", "audit"]
# These two columns make a file a sheet.
ANSWER = "your_label"
TICKET = "snasa_ticket"
SUFFIXES = (".xlsx", ".csv", ".tsv")
ANSWERS = pa.schema(
    {
        "purpose": pa.string(),
        "key": pa.int64(),  # a review's text key; otherwise a row key
        "label": pa.string(),  # or "drop"
        "drawn": pa.timestamp("ms", "UTC"),
        "file": pa.string(),
        "line": pa.int64(),
        "text_key": pa.int64(),  # finds an audited post whose row key has changed
    }
)
_SHOWN = 10_000  # characters of a cell; a workbook holds about three times that
# A user's column never takes one of these names, even on a sheet that lacks the column.
_OWN_COLUMNS = {"text", ANSWER, "why", "current", "suggested", "confidence", "id", "date", TICKET}
_TICKET = re.compile(
    r"(?P<purpose>sample|review|audit) (?P<corpus>\S+) (?P<drawn>\d{13}) k(?P<key>[0-9a-f]{16})"
    r"(?: t(?P<text_key>[0-9a-f]{16}))?"
)


def laid_out(
    purpose: Purpose, corpus: str, posts: pa.Table, hints: dict[str, pa.ChunkedArray]
) -> pa.Table:
    """A sheet's columns: the text, the answer, the `hints`, what else is known, and the ticket."""
    texts = posts["text_key"].to_pylist()
    if purpose == "review":
        made = tickets(purpose, corpus, texts)
    else:
        made = tickets(purpose, corpus, posts["row_key"].to_pylist(), texts)
    columns = {"text": _cut(posts["text"]), ANSWER: pa.nulls(len(posts), "string"), **hints}
    columns["id"] = _cut(posts["id"])
    if posts["time"].null_count < len(posts):
        columns["date"] = pc.floor_temporal(posts["time"], unit="second")
    return pa.table(columns | _users_columns(posts) | {TICKET: made})


def _users_columns(posts: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Each one once, whatever its case. One whose name is taken gets `input_` in front."""
    names = {name.casefold(): name for cells in posts["extra"].to_pylist() for name, _ in cells}
    taken = set(_OWN_COLUMNS)
    columns = {}
    for name in names.values():
        free = name
        while free.strip().casefold() in taken:
            free = f"input_{free}"
        taken.add(free.strip().casefold())
        columns[free] = _cut(extra_column(posts, name))
    return columns


def _cut(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_slice_codeunits(cells, 0, _SHOWN)


def tickets(
    purpose: Purpose, corpus: str, keys: list[int], texts: list[int] | None = None
) -> list[str]:
    """A ticket for each key, which names the sheet's purpose, its corpus and the time.

    Where the keys are those of posts, the tickets also carry the keys of their `texts`.
    """
    now = round(datetime.now(UTC).timestamp() * 1000)
    made = [f"{purpose} {corpus} {now} k{key % 2**64:016x}" for key in keys]
    if texts is None:
        return made
    return [f"{ticket} t{key % 2**64:016x}" for ticket, key in zip(made, texts, strict=True)]


def read_sheet(
    path: Path, corpus: str, options: ReadOptions, file: str, formerly: Collection[str] = ()
) -> pa.Table | None:
    """The rows that were filled in, or None if the file is no sheet. `options` are the corpus's."""
    reading = _open_sheet(path)
    if reading is None:
        return None
    column = next((one for one in reading.extra_columns if one.casefold() == ANSWER), None)
    if column is None:
        raise SnasaError(f"it is a review sheet, but its column {ANSWER} is gone. Put it back")
    answers: list[dict[str, Any]] = []
    for row in reading.rows():
        cells = dict(row["extra"])
        label = cells.get(column, "")
        if is_missing(label):
            continue
        ticket = _TICKET.fullmatch(row["text"].strip())
        if not ticket:
            raise SnasaError(f"line {row['line']} has a label, but its {TICKET} is changed or gone")
        if ticket["corpus"] not in (corpus, *formerly):
            raise SnasaError(
                f"it is a sheet of the corpus {ticket['corpus']}. Move it to that inbox; or if "
                f"that was renamed, list its old name as `formerly` under [corpora.{corpus}]"
            )
        answers.append(
            {
                "purpose": ticket["purpose"],
                "key": _key(ticket["key"]),
                "label": label,
                "drawn": int(ticket["drawn"]),
                "file": file,
                "line": row["line"],
                "text_key": _text_key(ticket, cells),
            }
        )
    if not answers:
        raise SnasaError(f"it is a review sheet, and nothing is filled in under {ANSWER} yet")
    if all(answer["purpose"] == "sample" for answer in answers):
        classes = _classes_of_sample([answer["label"] for answer in answers], options)
        options = options.model_copy(update={"classes": classes})
    for answer in answers:
        answer["label"] = _class_of(answer["label"], options, answer["line"])
    return pa.Table.from_pylist(answers, ANSWERS)


def _open_sheet(path: Path) -> Reading | None:
    """The file with its tickets as the texts, or None if it has no column of tickets."""
    if path.suffix.lower() not in (*SUFFIXES, ".txt"):
        return None
    options = ReadOptions(text_column=TICKET, id_column="none", time_column="none")
    try:
        reading = read(Source(path, options), labels=False)
    except SnasaError:
        return None
    # A format without columns, such as plain lines, ignores the column that was asked for.
    return reading if reading.columns["text"].casefold() == TICKET else None


def keys_in_ticket(ticket: str) -> list[int]:
    """The keys of the post or text that a row stands for. A damaged ticket has none."""
    found = _TICKET.fullmatch(ticket.strip())
    return [_key(key) for key in found.group("key", "text_key") if key] if found else []


def _key(digits: str) -> int:
    return int.from_bytes(bytes.fromhex(digits), signed=True)


def _text_key(ticket: re.Match[str], cells: dict[str, str]) -> int | None:
    if ticket["purpose"] == "review":
        return _key(ticket["key"])
    if ticket["text_key"]:
        return _key(ticket["text_key"])
    # Audit tickets of release 0.1.0 do not name the text, so the sheet's own copy stands in.
    if "text" not in cells:
        return None
    unescaped = re.sub(r"^'(?=[-=+@\t])", "", cells["text"])
    text_key, _ = text_keys(pa.array([unescaped]))
    return int(text_key[0])


def _classes_of_sample(labels: list[str], options: ReadOptions) -> list[str]:
    """The first labels of a corpus may bring classes of the user's own.

    Where most of the answers are sentiments, any other is a slip.
    """
    if options.classes:
        is_sentiment_corpus = set(options.classes).issubset(THREE_CLASSES)
        return THREE_CLASSES if is_sentiment_corpus else options.classes
    labels = [label for label in labels if fold(label) != DROP]
    others = [label for label in labels if not is_sentiment(label)]
    if len(others) <= len(labels) / 2:
        return []
    with suppress(SnasaError):
        own = meanings(dict.fromkeys(others, ""), options).values()
        return ordered([*SENTIMENTS, *(name for name in own if name and name != DROP)])
    return []


def _class_of(label: str, options: ReadOptions, line: int) -> str:
    """A sheet asks for the classes' own names. Failing that, a label reads as in the corpus."""
    known = {fold(name): name for name in [*(options.classes or SENTIMENTS), DROP]}
    usual = ReadOptions(classes=options.classes or list(SENTIMENTS), label_map=options.label_map)
    with suppress(SnasaError):
        found = known.get(fold(label)) or meanings({label: ""}, usual)[label]
        if found:
            return found
    raise SnasaError(f"line {line} has {label!r}. Write one of: {', '.join(known.values())}")


def refuse_damaged_sheet(reading: Reading) -> None:
    """Refuse to read as posts what is left of a sheet, whose answers would be lost unnoticed."""
    names = {name.casefold() for name in [*reading.extra_columns, *reading.columns.values()]}
    if ANSWER in names or TICKET in names:
        raise SnasaError(
            f"it looks like a review sheet. Keep its columns {ANSWER} and {TICKET}, and save it as "
            "xlsx or CSV UTF-8"
        )


def settled(answers: pa.Table, purpose: Purpose) -> pa.Table:
    """An answer for each key, from its newest sheet. Copies of one sheet decide by majority."""
    rows = answers.to_pandas()
    rows = rows[rows.purpose == purpose]
    newest = rows[rows.drawn == rows.groupby("key").drawn.transform("max")]
    return answers.take(majority(newest, "key").index.to_numpy())
