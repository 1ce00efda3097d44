"""Parse times as people and programs write them. One without a zone is stored as if in UTC.

Whether 01/02/2024 is day-first or month-first is decided once for a whole file, and never guessed.
"""

import warnings
from collections.abc import Mapping
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError

TIME = pa.timestamp("us", "UTC")
# For each order, this rewrites a match of _YEAR_LAST as year-month-day.
ORDERS = {"day-first": r"\3-\2-\1", "month-first": r"\3-\1-\2"}

TWITTER = "%a %b %d %H:%M:%S %z %Y"
_YEAR_LAST = r"^(?P<first>\d\d?)[/.-](?P<second>\d\d?)[/.-](?P<year>\d{4}|\d\d)\b"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_WHOLE_DATE = rf"(?i)^\d{{4}}[/.-]\d\d?[/.-]\d|(\d\W*{_MONTH}|{_MONTH}\w*\W+\d\d?\w*\W).*\d\d"
# The parser reads GMT+5 the POSIX way, as five hours behind. JavaScript adds the zone's name.
_NAMED_OFFSET = r"(?i)\s*(?:GMT|UTC)\s*([+-]\d[\d:]*)(?:\s*\(.*\))?"
# Unix time and a spreadsheet's day number are counts. Each has a pattern, a unit and an origin.
_COUNTS = [
    (r"\d{9,10}(?:\.\d+)?", "s", "unix"),
    (r"\d{12,13}(?:\.0)?", "ms", "unix"),
    (r"[3-6]\d{4}(?:\.\d+)?", "D", "1899-12-30"),
]
_ZONE = r"(?i)UTC|GMT|\d\s*Z\b|[:T]\d+([.,]\d+)?\s*([ap]m)?\s*[+-]\d"
_UNIX_TIME = r"^\s*\d{9,13}(\.\d+)?\s*$"


class UnknownOrder(SnasaError):
    """A file's dates could all be day-first or month-first."""


def possible_orders(values: pa.Array) -> pa.Array:
    """For each date like 01/02/2024, the order it allows: day-first, month-first or either.

    It is null where the order makes no difference, or the value is no such date.
    """
    parts = pc.extract_regex(pc.utf8_trim_whitespace(values), _YEAR_LAST)
    first = pc.struct_field(parts, "first").cast(pa.int8())
    second = pc.struct_field(parts, "second").cast(pa.int8())
    first_is_day = pc.greater(first, 12)
    second_is_day = pc.greater(second, 12)
    says_nothing = pc.or_(pc.equal(first, second), pc.and_(first_is_day, second_is_day))
    cases = pc.make_struct(says_nothing, first_is_day, second_is_day, parts.is_valid())
    return pc.case_when(cases, pa.scalar(None, pa.string()), "day-first", "month-first", "either")


def date_format(examples: Mapping[str, str], given: str | None, usual: str | None) -> str:
    """The one format that fits a file's dates, given an example for each of `possible_orders`.

    The `usual` order holds if the dates allow both.
    """
    orders = [order for order in ORDERS if order in examples]
    others = [order for order in orders if order != given]
    if given in ORDERS and others:
        raise SnasaError(
            f"has a date that cannot be {given}, on {examples[others[0]]}. "
            f"Correct it, or pass --date-format {others[0]}."
        )
    if given:
        return given
    if len(orders) == 2:
        raise SnasaError(
            f"has dates both day-first ({examples['day-first']}) and month-first "
            f"({examples['month-first']}). Write them one way, or pass --time-column none."
        )
    if not orders and "either" in examples:
        if usual:
            return usual
        raise UnknownOrder(
            f"has dates that could be day-first or month-first, as on {examples['either']}. "
            "Say which with --date-format day-first or --date-format month-first."
        )
    return orders[0] if orders else "day-first"


def parse_times(values: pa.Array, form: str) -> pa.Array:
    """Null where a value is no time. `form` is one of ORDERS, or a strptime pattern."""
    times = _parse(values, form)
    # Year 1 or 9999 is a placeholder, or a date that was written without its year.
    earliest = pa.scalar(datetime(1900, 1, 1, tzinfo=UTC), TIME)
    latest = pa.scalar(datetime(2200, 1, 1, tzinfo=UTC), TIME)
    return pc.if_else(pc.and_(pc.greater(times, earliest), pc.less(times, latest)), times, None)


def unreadable_times(values: pa.Array, given: str | None) -> pa.Array:
    """The values that are no times in the `given` format, or else in the order that fits best."""
    forms = [given] if given else list(ORDERS)
    return min((values.filter(parse_times(values, form).is_null()) for form in forms), key=len)


def count_zoned(values: pa.Array, form: str) -> int:
    """How many of the times say which zone they are in. Unix time is in UTC by definition."""
    # With a pattern such as %Y%m%d%H%M, a long number is no Unix time.
    zoned = f"{_ZONE}|{_UNIX_TIME}" if form in ORDERS else _ZONE
    return pc.match_substring_regex(values, zoned).true_count


def _parse(values: pa.Array, form: str) -> pa.Array:
    values = pc.utf8_trim_whitespace(values)
    values = pc.if_else(pc.equal(values, ""), None, values)
    if form in ORDERS:
        # Most files have one standard form throughout, which Arrow reads at full speed.
        for standard in (
            lambda some: some.cast(TIME),
            lambda some: some.cast(pa.timestamp("us")).cast(TIME),
            lambda some: pc.strptime(some, TWITTER, "us").cast(TIME),
        ):
            try:
                standard(values[:100])  # Failing on a whole batch is slow.
                return standard(values)
            except pa.ArrowInvalid:
                continue
        # A year of two digits is in this century.
        values = pc.replace_substring_regex(values, r"^(\d\d?[/.-]\d\d?[/.-])(\d\d)\b", r"\120\2")
        values = pc.replace_substring_regex(values, _YEAR_LAST, ORDERS[form])
        values = pc.replace_substring_regex(values, _NAMED_OFFSET, r" \1")
        return _parse_each(values, ["ISO8601", TWITTER, "mixed"])
    if "%" not in form:
        raise SnasaError(
            f"--date-format {form} is not day-first, month-first or a pattern like %d/%m/%Y."
        )
    return _parse_each(values, [form, "ISO8601"])


def _parse_each(values: pa.Array, formats: list[str]) -> pa.Array:
    """Parse each distinct value by the first of the formats that fits it, or else as a count."""
    import pandas as pd

    distinct = values.dictionary_encode()
    texts = distinct.dictionary.to_pandas()
    times = pd.Series(pd.NaT, texts.index, "datetime64[us, UTC]")
    for form in formats:
        candidates = times.isna()
        if "%" not in form:
            # pandas would make a whole date of "2024", "10:30" or "March".
            whole = pc.match_substring_regex(distinct.dictionary, rf"{_WHOLE_DATE}|^20\d{{6}}$")
            candidates &= whole.to_pandas()
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = pd.to_datetime(texts[candidates], format=form, utc=True, errors="coerce")
        except ValueError as error:
            raise SnasaError(f"--date-format {form} is no valid pattern: {error}.") from error
        times = times.fillna(parsed.dt.as_unit("us"))
    for pattern, unit, origin in _COUNTS:
        counts = texts[times.isna() & texts.str.fullmatch(pattern)].astype(float)
        parsed = pd.to_datetime(counts, unit=unit, origin=origin, utc=True)
        times = times.fillna(parsed.dt.round("ms").dt.as_unit("us"))
    return pa.array(times, TIME).take(distinct.indices)
