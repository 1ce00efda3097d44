"""Times as people write them. One without a zone is taken as UTC."""

import warnings
from collections.abc import Mapping
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError

TIME = pa.timestamp("us", "UTC")
ORDERS = {"day-first": r"\3-\2-\1", "month-first": r"\3-\1-\2"}

_TWITTER = "%a %b %d %H:%M:%S %z %Y"
_YEAR_LAST = r"^(?P<first>\d\d?)[/.-](?P<second>\d\d?)[/.-](?P<year>\d{4}|\d\d)\b"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_WHOLE_DATE = rf"(?i)^\d{{4}}[/.-]\d\d?[/.-]\d|(\d\W*{_MONTH}|{_MONTH}\w*\W+\d\d?\w*\W).*\d\d"
# The parser reads GMT+5 the POSIX way, as five hours behind. JavaScript adds the zone's name.
_NAMED_OFFSET = r"(?i)\s*(?:GMT|UTC)\s*([+-]\d[\d:]*)(?:\s*\(.*\))?"
# Pattern, unit and origin of times that are counted: Unix time, and a spreadsheet's day number.
_COUNTS = [
    (r"\d{9,10}(?:\.\d+)?", "s", "unix"),
    (r"\d{12,13}(?:\.0)?", "ms", "unix"),
    (r"[3-6]\d{4}(?:\.\d+)?", "D", "1899-12-30"),
]


def readings_of(values: pa.Array) -> pa.Array:
    """For each date like 01/02/2024, the orders it allows: day-first, month-first or either."""
    parts = pc.extract_regex(pc.utf8_trim_whitespace(values), _YEAR_LAST)
    first, second = (pc.struct_field(parts, name).cast(pa.int8()) for name in ("first", "second"))
    cases = pc.make_struct(
        pc.or_(pc.equal(first, second), pc.greater(pc.min_element_wise(first, second), 12)),
        pc.greater(first, 12),
        pc.greater(second, 12),
        parts.is_valid(),
    )
    return pc.case_when(cases, pa.scalar(None, pa.string()), *ORDERS, "either")


def date_format(examples: Mapping[str, str], given: str | None) -> str:
    """The one format that fits a file's dates, given an example for each of `readings_of`."""
    orders = [order for order in ORDERS if order in examples]
    if given in ORDERS and (others := set(orders) - {given}):
        raise SnasaError(
            f"has a date that cannot be {given}, on {examples[others.pop()]}. "
            "Correct it, or change --date-format."
        )
    if given:
        return given
    if len(orders) == 2:
        raise SnasaError(
            f"has dates both day-first ({examples['day-first']}) and month-first "
            f"({examples['month-first']}). Write them one way, or pass --time-column none."
        )
    if not orders and "either" in examples:
        raise SnasaError(
            f"has dates that could be day-first or month-first, as on {examples['either']}. "
            "Say which with --date-format day-first or --date-format month-first."
        )
    return orders[0] if orders else "day-first"


def parse_times(values: pa.Array, form: str) -> pa.Array:
    """Null where a value is no time. `form` is one of ORDERS, or a strptime pattern."""
    times = _parse(values, form)
    # Year 1 or 9999 is a placeholder, or a date that was written without its year.
    first, last = (pa.scalar(datetime(year, 1, 1, tzinfo=UTC), TIME) for year in (1900, 2200))
    return pc.if_else(pc.and_(pc.greater(times, first), pc.less(times, last)), times, None)


def _parse(values: pa.Array, form: str) -> pa.Array:
    values = pc.utf8_trim_whitespace(values)
    values = pc.if_else(pc.equal(values, ""), None, values)
    if form in ORDERS:
        # Most files have one standard form throughout, which Arrow reads at full speed.
        for standard in (
            lambda some: some.cast(TIME),
            lambda some: some.cast(pa.timestamp("us")).cast(TIME),
            lambda some: pc.strptime(some, _TWITTER, "us").cast(TIME),
        ):
            try:
                standard(values[:100])  # Failing on a whole batch is slow.
                return standard(values)
            except pa.ArrowInvalid:
                continue
        values = pc.replace_substring_regex(values, r"^(\d\d?[/.-]\d\d?[/.-])(\d\d)\b", r"\120\2")
        values = pc.replace_substring_regex(values, _YEAR_LAST, ORDERS[form])
        values = pc.replace_substring_regex(values, _NAMED_OFFSET, r" \1")
        return _parse_each(values, ["ISO8601", _TWITTER, "mixed"])
    if "%" not in form:
        raise SnasaError(
            f"--date-format {form} is not day-first, month-first or a pattern like %d/%m/%Y."
        )
    return _parse_each(values, [form, "ISO8601"])


def _parse_each(values: pa.Array, formats: list[str]) -> pa.Array:
    import pandas as pd

    distinct = values.dictionary_encode()
    texts = distinct.dictionary.to_pandas()
    times = pd.Series(pd.NaT, texts.index, "datetime64[us, UTC]")
    for form in formats:
        # pandas would make a whole date of "2024", "10:30" or "March".
        fit = times.isna()
        if "%" not in form:
            whole = pc.match_substring_regex(distinct.dictionary, rf"{_WHOLE_DATE}|^20\d{{6}}$")
            fit &= whole.to_pandas()
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = pd.to_datetime(texts[fit], format=form, utc=True, errors="coerce")
        except ValueError as error:
            raise SnasaError(f"--date-format {form} is no valid pattern: {error}.") from error
        times = times.fillna(parsed.dt.as_unit("us"))
    for pattern, unit, origin in _COUNTS:
        counts = texts[times.isna() & texts.str.fullmatch(pattern)].astype(float)
        parsed = pd.to_datetime(counts, unit=unit, origin=origin, utc=True)
        times = times.fillna(parsed.dt.round("ms").dt.as_unit("us"))
    return pa.array(times, TIME).take(distinct.indices)
