"""Read a user's file, in any format, as rows of id, text, label, time and extra columns.

`read` works out the layout from a sample, and `Reading.batches` then streams the rows. A row that
cannot be used is kept, with its `problem`. It is `dropped` if it is left out on purpose, such as
one in another language, and otherwise counts as a fault of the file.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.readers.cells import is_nested, mostly
from snasa_core.readers.columns import Request, parts_of, time_columns
from snasa_core.readers.formats import open_records
from snasa_core.readers.ids import rounded_pattern, tidy_ids
from snasa_core.readers.label_checks import check_texts, mapped_notes, unlabelled_notes
from snasa_core.readers.label_file import read_label_file
from snasa_core.readers.labelling import Labelling
from snasa_core.readers.labels import DROP
from snasa_core.readers.meanings import STRAY, meanings
from snasa_core.readers.options import Source
from snasa_core.readers.records import NOT_A_POST, Chunk, Sample
from snasa_core.readers.roles import GIVEN_LABEL, with_given_label
from snasa_core.readers.settling import Draft, Settled
from snasa_core.readers.texts import faults_of, joined_texts
from snasa_core.readers.times import (
    ORDERS,
    TIME,
    count_zoned,
    date_format,
    parse_times,
    possible_orders,
    unreadable_times,
)

ROWS = pa.schema(
    [
        ("line", pa.int64()),
        ("id", pa.string()),
        ("text", pa.string()),
        ("label", pa.string()),
        ("time", TIME),
        ("tags", pa.list_(pa.string())),
        ("extra", pa.map_(pa.string(), pa.string())),
        ("problem", pa.string()),
        ("dropped", pa.bool_()),
    ]
)


def read(
    source: Source, *, labels: bool = True, strict_columns: bool = True, decodes_bytes: bool = True
) -> "Reading":
    """Work out how a file is laid out; `batches()` then reads it. Either can raise SnasaError.

    Without `labels`, neither labels nor times are interpreted: every column but the id and a single
    text column is an extra one. Without `strict_columns`, a column that the options name and the
    file lacks is looked for under its usual names, and an option that fits nothing is no fault.
    Without `decodes_bytes`, a text that is written like b'...' stays so.
    """
    with about(source.path):
        return Reading(Request(source, labels, strict_columns, decodes_bytes=decodes_bytes))


class Reading:
    """A file as it was understood: its format, the role of each column, and then its rows."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._records = with_given_label(open_records(request), request)
        self.format: str = self._records.format
        #: What else the user should hear, such as sheets that were left out.
        self.notes = list(self._records.notes)

        sample = self._records.sample
        found = self._records.roles
        self._roles = {
            role: column
            for role, column in found.items()
            if role == "text" or column == GIVEN_LABEL or request.named(role) != "none"
        }
        self._text_parts = parts_of(found["text"], self._records.names)
        self._check(sample)

        self._label_file = None
        if request.labels and request.source.labels:
            self._label_file = read_label_file(request.source)
        if self._label_file or not request.labels:
            self._roles.pop("label", None)
        if not request.labels:
            self._roles.pop("time", None)
        self._labelling = None
        if "label" in self._roles:
            self._labelling = Labelling(self._records, request)
        #: The order of day and month that the dates have shown, once the rows are read.
        self.date_order: str | None = None
        #: Whether most times have no zone, and so are the writer's own, once the rows are read.
        self.has_local_times = False

        id_cells = sample[self._roles["id"]] if "id" in self._roles else []
        ids = tidy_ids(pa.array(id_cells, pa.string()))
        self._rounded_ids = rounded_pattern(ids)
        all_times_are_readable = self._choose_time_column(sample)

        # The columns of these roles are not read in full, so they are extra columns as well.
        partly_read = {"lang"}
        if pc.match_substring_regex(ids, self._rounded_ids).true_count:
            partly_read.add("id")
        if not all_times_are_readable:
            partly_read.add("time")
        if not request.labels:
            partly_read.add("tags")
        used = {column for role, column in self._roles.items() if role not in partly_read}
        if request.labels:
            used.update(self._text_parts)
        used.update(self._records.class_names.values())
        if self._labelling:
            used.update(self._labelling.columns)
        if "tags" in found and not any(sample["label"]):
            used.add("label")  # The format has a place for labels, but this file has none.

        #: The column of each role that the file has: text, label, id, time, lang and tags.
        self.columns = dict(self._roles)
        if self._label_file:
            self.columns["label"] = self._label_file.name
        #: The keys of `extra`, in the file's order.
        self.extra_columns = [name for name in self._records.names if name not in used]
        if request.labels and "label" not in self.columns:
            unused = {name: sample[name] for name in self.extra_columns}
            unused.pop(self._records.part_column or "", None)
            self.notes += unlabelled_notes(unused, request)
        elif self._labelling and not self._labelling.names:
            self.notes += mapped_notes(self._roles["label"], sample, request)
        may_lack_labels = "label" not in self.columns or self._records.part_column
        if request.labels and may_lack_labels and not request.named("label"):
            self.notes += self._records.unlabelled_notes
        #: The type in which each extra column is stored, where the format has types.
        self.extra_types = {
            name: kind for name, kind in self._records.types.items() if name in self.extra_columns
        }

    @property
    def value_types(self) -> dict[str, pa.DataType]:
        """The type behind the texts of each extra column, where the file shows it."""
        types = self._records.value_types
        return {
            name: types[name]
            for name in self.extra_columns
            if types.get(name, pa.null()) != pa.null()
        }

    def batches(self, typed: Collection[str] = ()) -> Iterator[pa.Table]:
        """Every record of the file, usable or not, in order, with the schema ROWS.

        The `typed` columns, from `extra_types`, follow as they are stored, named `extra.NAME`.
        """
        options = self._request.options
        label_map = self._records.label_map | options.label_map
        options = options.model_copy(update={"label_map": label_map})

        def whole_file() -> Iterator[Draft]:
            return (draft for _, draft in self._drafts())

        def label_meanings(
            examples: Mapping[str, str], counts: Mapping[str, int] | None
        ) -> dict[str, str | None]:
            return meanings(examples, options, counts)

        def order_of_dates(examples: Mapping[str, str], counts: Mapping[str, int] | None) -> str:
            # The usual order must wait until no later date can show another.
            usual = None if counts is None else options.date_order
            return date_format(examples, options.date_format, usual)

        classes = Settled(whole_file, _labels_in, label_meanings)
        dates = Settled(whole_file, _dates_in, order_of_dates)
        dated = 0
        zoned = 0
        with about(self._request.source.path):
            for chunk, draft in self._drafts():
                rows = dict(draft)
                rows["label"] = _classes(draft["label"], classes.given(draft))
                unwanted = pc.equal(rows["label"], DROP).fill_null(False)
                stray = pc.equal(rows["label"], STRAY).fill_null(False)
                rows["label"] = pc.if_else(pc.or_(unwanted, stray), None, rows["label"])
                _flag(rows, stray, _join("a rare label that is not recognized: ", draft["label"]))
                _flag(rows, unwanted, _join("label is dropped: ", draft["label"]), dropped=True)

                rows["time"] = pa.nulls(len(chunk.lines), TIME)
                if "time" in self._roles:
                    form = dates.given(draft)
                    rows["time"] = parse_times(draft["time"], form)
                    readable = draft["time"].filter(rows["time"].is_valid())
                    dated += len(readable)
                    zoned += count_zoned(readable, form)
                    self.has_local_times = 2 * zoned < dated
                    self.date_order = next((one for one in ORDERS if one in dates.examples), None)
                rows["extra"] = self._extra(chunk, rows)
                table = pa.table([rows[name] for name in ROWS.names], schema=ROWS)
                for name in typed:
                    table = table.append_column(f"extra.{name}", chunk.typed[name])
                yield table

    def rows(self) -> Iterator[dict[str, Any]]:
        """The same records one at a time, which is fast enough only for small files."""
        for batch in self.batches():
            yield from batch.to_pylist()

    def _check(self, sample: Sample) -> None:
        request = self._request
        if request.options.lang and "lang" not in self._roles and request.strict_columns:
            raise SnasaError("has no lang or language column, so leave out --lang.")
        if request.labels and not request.source.labels:
            check_texts(self._records.format, sample, self._roles, request)
        structured = self._records.format in ("json", "jsonl", "parquet")
        if structured and mostly(is_nested, sample[self._text_parts[0]]):
            raise SnasaError(
                f"has lists or objects in {self._text_parts[0]!r}, where texts are expected. "
                "Make each one string, or name another column with --text-column."
            )

    def _choose_time_column(self, sample: Sample) -> bool:
        """Give the time role to the first column with readable times. False if some are not."""
        first = self._roles.pop("time", None)
        if first is None:
            return True
        given_format = self._request.options.date_format
        user_named_it = self._request.named("time")
        taken = {first, *self._roles.values(), *self._text_parts}
        alternatives = time_columns([name for name in sample if name not in taken])
        for column in [first, *alternatives]:
            written = pa.array([cell for cell in sample[column] if cell], pa.string())
            unreadable = unreadable_times(written, given_format)
            none_is_readable = len(unreadable) == len(written)
            if len(unreadable):
                complaint = (
                    f"has times like {unreadable[0].as_py()[:40]!r} in {column!r}, which cannot be "
                    "read. Give their pattern with --date-format, or pass --time-column none."
                )
                if none_is_readable and (given_format or user_named_it):
                    raise SnasaError(complaint)
                self.notes.append(complaint)
            if not none_is_readable:
                self._roles["time"] = column
                if column != first:
                    self.notes.append(f"times are taken from {column!r} instead of {first!r}")
                return len(unreadable) == 0
            if not len(written):  # Its times may start after the sample.
                self._roles.setdefault("time", column)
                if user_named_it:
                    break
        return True

    def _drafts(self) -> Iterator[tuple[Chunk, Draft]]:
        """Each chunk with its draft. What only the whole file can show is checked at the end."""
        count = 0
        matched = 0
        languages: set[str] = set()
        for chunk in self._records.chunks():
            draft = self._draft(chunk)
            if self._label_file:
                draft["label"] = self._label_file.labels_for(draft["id"], count)
                matched += len(chunk.lines) - draft["label"].null_count
                _flag(draft, draft["label"].is_null(), f"not in {self._label_file.name}")
            # The label or time of a row that is not used must not get the file refused.
            for role in ("label", "time"):
                draft[role] = pc.if_else(draft["problem"].is_null(), draft[role], None)
            if "lang" in draft:
                languages.update(draft["lang"].unique().to_pylist())
            count += len(chunk.lines)
            yield chunk, draft
        if self._label_file:
            self._label_file.check(count, matched)
        wanted = self._request.options.lang
        no_row_is_wanted = languages and languages.isdisjoint(map(str.lower, wanted))
        if self._request.strict_columns and no_row_is_wanted:
            raise SnasaError(
                f"has no row for --lang {','.join(wanted)}. Its language codes: "
                f"{', '.join(sorted(languages - {''})[:60]) or 'none'}."
            )

    def _draft(self, chunk: Chunk) -> Draft:
        """The chunk's cells by role, with each row's problem. Labels and times stay as written."""
        nothing = pa.nulls(len(chunk.lines), pa.string())
        draft = dict.fromkeys(("id", "label", "time", "tags"), nothing)
        for role in self._roles.keys() - {"text", "label"}:
            draft[role] = chunk.cells[self._roles[role]]
        if self._labelling:
            draft["label"] = self._labelling.labels(chunk)
        parts = [chunk.cells[name] for name in self._text_parts]
        draft |= {
            "line": chunk.lines,
            "text": joined_texts(parts, self._request.decodes_bytes),
            "tags": pc.split_pattern(draft["tags"], "\t"),
            "problem": chunk.problems,
            "dropped": pc.starts_with(chunk.problems, NOT_A_POST).fill_null(False),
        }
        if "id" in self._roles:
            ids = tidy_ids(draft["id"])
            draft["id"] = pc.if_else(pc.match_substring_regex(ids, self._rounded_ids), None, ids)
        if "lang" in draft:
            codes = pc.utf8_lower(pc.utf8_trim_whitespace(draft["lang"].fill_null("")))
            draft["lang"] = codes
            wanted = pa.array([code.lower() for code in self._request.options.lang])
            other = pc.invert(pc.is_in(codes, wanted))
            _flag(draft, other, _join("other language: ", codes), dropped=True)
        for faulty, problem in faults_of(draft["text"]):
            _flag(draft, faulty, problem)
        return draft

    def _extra(self, chunk: Chunk, rows: Draft) -> pa.Array:
        """The extra columns, and the cell behind any id or time that could not be read."""
        parsed = {self._roles[role]: rows[role] for role in ("id", "time") if role in self._roles}
        columns = {}
        for name, cells in chunk.cells.items():
            if name in self.extra_columns:
                columns[name] = cells
            elif name in parsed and parsed[name].null_count:
                unread = pc.and_(parsed[name].is_null(), pc.not_equal(cells, ""))
                columns[name] = pc.if_else(unread, cells, None)
        return _as_maps(columns, len(chunk.lines))


def _as_maps(columns: dict[str, pa.Array], count: int) -> pa.Array:
    """For each of `count` rows, a map from the columns' names to its cells that are not null."""
    if not columns:
        return pa.repeat(pa.scalar([], ROWS.field("extra").type), count)
    values = pa.concat_arrays(list(columns.values()))
    present = values.is_valid().to_numpy(zero_copy_only=False)
    present = present.reshape(len(columns), count).T  # (row, column)
    row, column = np.nonzero(present)
    offsets = np.concatenate([[0], present.sum(axis=1).cumsum()]).astype(np.int32)
    keys = pa.array(list(columns)).take(column)
    return pa.MapArray.from_arrays(offsets, keys, values.take(column * count + row))


def _labels_in(draft: Draft) -> tuple[pa.Array, pa.Array]:
    return draft["label"], draft["text"]


def _dates_in(draft: Draft) -> tuple[pa.Array, pa.Array]:
    return possible_orders(draft["time"]), draft["time"]


def _classes(labels: pa.Array, meaning: dict[str, str | None]) -> pa.Array:
    positions = pc.index_in(labels, pa.array(list(meaning), pa.string()))
    return pa.array(list(meaning.values()), pa.string()).take(positions)


def _flag(rows: Draft, where: pa.Array, problem: str | pa.Array, dropped: bool = False) -> None:
    """Give a problem to those of the rows that have none yet."""
    new = pc.and_(where, rows["problem"].is_null())
    if new.true_count:
        rows["problem"] = pc.if_else(new, problem, rows["problem"])
        rows["dropped"] = pc.if_else(new, dropped, rows["dropped"])


def _join(prefix: str, values: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(prefix, values, "")


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Name the file in any error."""
    try:
        yield
    except SnasaError as error:
        raise type(error)(f"{path}: {error}") from error
