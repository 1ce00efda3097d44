"""Rows' ids: tidying those of a file, noticing rounded ones, and making up missing ones.

Ids stay strings. One that a spreadsheet has rounded no longer tells rows apart, and counts as
missing.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SCIENTIFIC = r"^\d([.,]\d+[eE]\+?|[eE]\+)\d+$"
_LONG = r"^\d{17,}$"
# A spreadsheet keeps 15 digits and fills up with zeros.
_ZERO_FILLED = r"^\d{15}00+$"


def tidy_ids(cells: pa.Array) -> pa.Array:
    """The ids without outer spaces or the `.0` of a column of floats; null where there is none."""
    ids = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.ends_with(ids, ".0")).as_py():
        ids = pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1")
    missing = pa.array(["", "nan", "NaN", "NA", "N/A", "null", "NULL", "None"])
    return pc.if_else(pc.is_in(ids, missing), None, ids)


def rounded_pattern(sample: pa.Array) -> str:
    """What a rounded id looks like in a column that starts with these.

    Some real ids end in zeros, so that counts only where all the long ones do.
    """
    long = sample.filter(pc.match_substring_regex(sample, _LONG))
    if pc.all(pc.match_substring_regex(long, _ZERO_FILLED)).as_py():
        return f"{_SCIENTIFIC}|{_ZERO_FILLED}"
    return _SCIENTIFIC


def made_up_ids(rows_before: int, count: int, prefix: str = "") -> pa.Array:
    """An id for each row of a batch: the prefix, and the row's position counted from 1.

    Line numbers would not do, because a JSON file may hold all its records on one line.
    """
    positions = pa.array(np.arange(count) + rows_before + 1).cast(pa.string())
    return pc.binary_join_element_wise(prefix, positions, "")
