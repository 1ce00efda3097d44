"""Unicode normalization sorts combining marks in quadratic time, so long runs are sorted first."""

import unicodedata
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc
import regex

from snasa_core.text.repair import each

_LONG = 1000  # bytes; a shorter string is quick to normalize, whatever it holds
# The last two are the half-width voicing signs of Japanese, which decompose into marks.
_RUN = regex.compile(r"[\p{M}\uff9e\uff9f]{32,}")


def with_sorted_marks(strings: pa.Array) -> pa.Array:
    """Strings that normalize to what these do, and in linear time."""
    if strings.nbytes <= _LONG:
        return strings
    is_long = pc.greater(pc.binary_length(strings), _LONG)
    if not pc.any(is_long).as_py():
        return strings
    sort_runs = each(lambda text: _RUN.sub(_sorted, text))
    return pc.replace_with_mask(strings, is_long, sort_runs(strings.filter(is_long)))


def _sorted(run: regex.Match[str]) -> str:
    marks = "".join(unicodedata.normalize("NFKD", mark) for mark in run[0])
    # A mark of class 0 stays where it is, and no other moves past it.
    stretches = groupby(marks, lambda mark: unicodedata.combining(mark) > 0)
    return "".join("".join(sorted(some, key=unicodedata.combining)) for _, some in stretches)
