"""Review and audit sheets: written for a person to fill in, and read when they come back.

A row is known by its ticket, not by its text, which a spreadsheet may cut, re-encode or quote.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.data.keys import text_keys
from snasa_core.readers.labels import DROP, SENTIMENTS, fold, is_missing, meanings
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import Reading, read

Purpose = Literal["review", "audit"]
ANSWER, TICKET = "your_label", "snasa_ticket"
SUFFIXES = (".xlsx", ".csv", ".tsv")
ANSWERS = pa.schema(
    {
        "purpose": pa.string(),
        "key": pa.int64(),  # a review's text key; an audit's row key
        "label": pa.string(),  # or "drop"
        "drawn": pa.timestamp("ms", "UTC"),
        "file": pa.string(),
        "line": pa.int64(),
        "text_key": pa.int64(),  # finds an audited post whose row key has changed
    }
)
_TICKET = re.compile(r"(review|audit) (\S+) (\d{13}) k([0-9a-f]{16})(?: t([0-9a-f]{16}))?")


def tickets(
    purpose: Purpose, corpus: str, keys: list[int], texts: list[int] | None = None
) -> list[str]:
    """An audit's keys are those of posts, so its tickets also carry the keys of their `texts`."""
    now = round(datetime.now(UTC).timestamp() * 1000)
    made = [f"{purpose} {corpus} {now} k{key % 2**64:016x}" for key in keys]
    if texts is None:
        return made
    return [f"{ticket} t{key % 2**64:016x}" for ticket, key in zip(made, texts, strict=True)]


def read_sheet(path: Path, corpus: str, options: ReadOptions, file: str) -> pa.Table | None:
    """The rows that were filled in, or None if the file is no sheet. `options` are the corpus's."""
    if path.suffix.lower() not in (*SUFFIXES, ".txt"):
        return None
    try:
        plain = ReadOptions(text_column=TICKET, id_column="none", time_column="none")
        reading = read(Source(path, plain), labels=False)
    except SnasaError:
        return None
    if reading.columns["text"].casefold() != TICKET:  # a format that has no columns
        return None
    column = next((one for one in reading.extra_columns if one.casefold() == ANSWER), None)
    if column is None:
        raise SnasaError(f"it is a review sheet, but its column {ANSWER} is gone. Put it back")
    rows: list[list[Any]] = []
    for row in (row for batch in reading.batches() for row in batch.to_pylist()):
        if is_missing(label := dict(row["extra"]).get(column, "")):
            continue
        if not (ticket := _TICKET.fullmatch(row["text"].strip())):
            raise SnasaError(f"line {row['line']} has a label, but its {TICKET} is changed or gone")
        if ticket[2] != corpus:
            raise SnasaError(f"it is a sheet of the corpus {ticket[2]}. Move it to that inbox")
        key = _key(ticket[4])
        text_key = key if ticket[1] == "review" else _audited_text(ticket[5], dict(row["extra"]))
        label = _class_of(label, options, row["line"])
        rows.append([ticket[1], key, label, int(ticket[3]), file, row["line"], text_key])
    if not rows:
        raise SnasaError(f"it is a review sheet, and nothing is filled in under {ANSWER} yet")
    return pa.table(list(zip(*rows, strict=True)), schema=ANSWERS)


def _key(digits: str) -> int:
    return int.from_bytes(bytes.fromhex(digits), signed=True)


def _audited_text(digits: str | None, cells: dict[str, str]) -> int | None:
    """Tickets of release 0.1.0 do not name the text, so there the sheet's own copy stands in."""
    if digits:
        return _key(digits)
    if "text" not in cells:
        return None
    unescaped = re.sub(r"^'(?=[-=+@\t])", "", cells["text"])
    return int(text_keys(pa.array([unescaped]))[0][0])


def _class_of(label: str, options: ReadOptions, line: int) -> str:
    """A sheet asks for the classes' own names. Failing that, a label reads as in the corpus."""
    known = {fold(name): name for name in [*(options.classes or SENTIMENTS), DROP]}
    usual = ReadOptions(classes=options.classes or list(SENTIMENTS), label_map=options.label_map)
    with suppress(SnasaError):
        if found := known.get(fold(label)) or meanings({label: ""}, usual)[label]:
            return found
    raise SnasaError(f"line {line} has {label!r}. Write one of: {', '.join(known.values())}")


def refuse_damaged_sheet(reading: Reading) -> None:
    """Read as posts, a sheet would lose its answers without a word."""
    if {ANSWER, TICKET} & {
        name.casefold() for name in [*reading.extra_columns, *reading.columns.values()]
    }:
        raise SnasaError(
            f"it looks like a review sheet. Keep its columns {ANSWER} and {TICKET}, and save it as "
            "xlsx or CSV UTF-8"
        )


def settled(answers: pa.Table, purpose: Purpose) -> pa.Table:
    """An answer for each key, from its newest sheet. Copies of one sheet decide by majority."""
    rows = answers.to_pandas()
    rows = rows[rows.purpose == purpose]
    rows = rows[rows.drawn == rows.groupby("key").drawn.transform("max")]
    votes = rows.groupby(["key", "label"]).line.transform("size")
    rows = rows[votes == votes.groupby(rows.key).transform("max")].drop_duplicates(["key", "label"])
    return answers.take(rows.drop_duplicates("key", keep=False).index.to_numpy())
