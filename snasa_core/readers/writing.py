"""Write tables as JSON Lines, CSV, TSV, Parquet or xlsx. A file is written whole or not at all.

Users' texts stay text: nothing is written that a spreadsheet would run as a formula.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pydantic_core import from_json, to_json

from snasa_core.base.errors import SnasaError
from snasa_core.base.files import replacing
from snasa_core.readers.column_types import is_nested

XLSX_ROWS = 1_048_576
XLSX_COLUMNS = 16_384
XLSX_CELL_CHARS = 32_767

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"
# JSON allows these as they are, but terminals obey some, and programs start a new line at others.
_ALSO_ESCAPED = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def write_rows(
    batches: Iterable[pa.Table], path: Path | None, choices: list[str] | None = None
) -> None:
    """Write tables of one schema in the format that `path` ends with.

    Without a path, they go to standard output as JSON Lines. `choices` lays a workbook out to be
    filled in, with a menu in each cell of its second column.
    """
    if path is None:
        sys.stdout.flush()
        _write_jsonl(iter(batches), sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    require_format(path)
    write = _WRITERS[path.suffix.lower()]
    if write is _write_xlsx:
        write = partial(_write_xlsx, choices=choices)
    write_file(path, partial(write, iter(batches)))


def require_format(path: Path, also: Iterable[str] = ()) -> None:
    """A command calls this before its work, so that a mistyped name costs no waiting."""
    endings = [*also, *_WRITERS]
    if path.suffix.lower() not in endings:
        raise SnasaError(f"{path}: the name must end with one of {', '.join(endings)}.")


def write_file(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    if path.is_dir():
        raise SnasaError(f"{path} is a folder. Name a file to write.")
    try:
        with replacing(path) as file:
            write(file)
    except OSError as error:
        raise SnasaError(
            f"{path} cannot be written: {error.strerror or error}. Check that its folder exists "
            "and has room, and that the file is not open elsewhere."
        ) from error


def _write_jsonl(tables: Iterator[pa.Table], file: IO[bytes]) -> None:
    for table in tables:
        for batch in table.to_batches(10_000):
            pieces: list[str | pa.Array] = []
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                before = ", " if pieces else "{"
                pieces += [f"{before}{to_json(name).decode()}: ", _json(column)]
            lines = pc.binary_join_element_wise(*pieces, "}\n", "")
            whole = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")
            file.write(whole[0].as_buffer())


def _json(column: pa.Array) -> pa.Array:
    """Each value as JSON."""
    if pa.types.is_floating(column.type):
        text = pc.if_else(pc.is_finite(column), column, None).cast(pa.string())
    elif _is_number(column.type) or pa.types.is_boolean(column.type):
        text = column.cast(pa.string())
    elif is_nested(column.type):
        values = _text(column).to_pylist()
        text = pa.array([value and value.translate(_ALSO_ESCAPED) for value in values], pa.string())
    else:
        text = _text(column)
        special = pc.match_substring_regex(text, r'["\\\x00-\x1f\x{7f}-\x{9f}\x{2028}\x{2029}]')
        special = special.fill_null(False)
        escaped = [_escaped(value) for value in text.filter(special).to_pylist()]
        text = pc.binary_join_element_wise('"', text, '"', "")
        text = pc.replace_with_mask(text, special, pa.array(escaped, pa.string()))
    return text.fill_null("null")


def _escaped(value: str) -> str:
    return to_json(value).decode().translate(_ALSO_ESCAPED)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _text(column: pa.Array) -> pa.Array:
    if is_nested(column.type):
        # Parsing JSON and writing it again keeps it to one line.
        parse = from_json if column.type == pa.json_() else lambda value: value
        values = column.to_pylist()
        return pa.array(
            [None if one is None else to_json(parse(one), inf_nan_mode="null") for one in values],
            pa.string(),
        )
    text = column.cast(pa.string())
    if pa.types.is_timestamp(column.type):
        # This gives ISO 8601, without a fraction of a second that is zero.
        text = pc.replace_substring_regex(text, r" (.{8})(\.0+\b|\.0+(Z))?", r"T\1\3")
    return text


def _write_delimited(tables: Iterator[pa.Table], file: IO[bytes], separator: str) -> None:
    file.write("\ufeff".encode())  # Without this mark, Excel does not take the file as UTF-8.
    for index, table in enumerate(tables):
        names = _without_formulas(pa.array(table.column_names)).to_pylist()
        safe = pa.table([_without_formulas(column) for column in table.columns], names=names)
        options = pyarrow.csv.WriteOptions(include_header=index == 0, delimiter=separator)
        pyarrow.csv.write_csv(safe, file, options)


def _without_formulas(column: pa.Array) -> pa.Array:
    """The column with an apostrophe before any text that a spreadsheet would run as a formula."""
    if _is_number(column.type):
        return column
    text = _text(column)
    risky = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER)
    )
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def _write_parquet(tables: Iterator[pa.Table], file: IO[bytes]) -> None:
    first = next(tables, pa.table({}))
    with pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _xlsx_cells(column: pa.ChunkedArray) -> list[object]:
    """A cell keeps 15 digits, so a column with longer numbers is written as text."""
    kind = column.type
    is_exact = pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    is_long = is_exact and pc.any(pc.match_substring_regex(_text(column), r"(\d\.?){16}")).as_py()
    return (_text(column) if is_long or is_nested(kind) else column).to_pylist()


def _write_xlsx(
    tables: Iterator[pa.Table], file: IO[bytes], choices: list[str] | None = None
) -> None:
    import xlsxwriter

    def rows() -> Iterator[Iterable[object]]:
        for index, table in enumerate(tables):
            if index == 0:
                yield table.column_names
            yield from zip(*map(_xlsx_cells, table.columns), strict=True)

    def refuse(what: str) -> SnasaError:
        return SnasaError(f"An xlsx file holds at most {what}. Write .csv or .parquet instead.")

    settings = {
        "constant_memory": True,
        "tmpdir": str(Path(file.name).parent),
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with xlsxwriter.Workbook(file, settings) as book:
        sheet = book.add_worksheet()
        if choices:
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, 0, 80, book.add_format({"text_wrap": True}))
            sheet.set_column(1, 6, 16)
            # Excel stores a menu as one short string, with commas between its entries.
            fits_a_menu = len(",".join(choices)) < 255 and not any("," in one for one in choices)
            if fits_a_menu:
                menu = {"validate": "list", "source": choices, "show_error": False}
                sheet.data_validation(1, 1, XLSX_ROWS - 1, 1, menu)
        for row, values in enumerate(rows()):
            if row >= XLSX_ROWS:
                raise refuse(f"{XLSX_ROWS - 1:,} rows")
            for column, value in enumerate(values):
                if column >= XLSX_COLUMNS:
                    raise refuse(f"{XLSX_COLUMNS:,} columns")
                if not isinstance(value, str):
                    sheet.write(row, column, value)
                elif len(value.encode("utf-16-le")) > 2 * XLSX_CELL_CHARS:
                    raise refuse(f"{XLSX_CELL_CHARS:,} characters in a cell; row {row} has more")
                elif value.startswith("<r>") and value.endswith("</r>"):
                    # write_string would pass this on as markup, unescaped.
                    sheet.write_rich_string(row, column, value[0], value[1], value[2:])
                else:
                    sheet.write_string(row, column, value)


_WRITERS: dict[str, Callable[[Iterator[pa.Table], IO[bytes]], None]] = {
    ".jsonl": _write_jsonl,
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_xlsx,
}
