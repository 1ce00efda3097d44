"""A row's text: put together from its cells, and checked for what makes it unusable."""

import ast
import warnings
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.readers.limits import MAX_TEXT_CHARS
from snasa_core.readers.records import UNCALCULATED
from snasa_core.text.repair import each, where

_SPREADSHEET_ERRORS = [
    "#NAME?",
    "#VALUE!",
    "#REF!",
    "#ERROR!",
    "#DIV/0!",
    "#NUM!",
    "#NULL!",
    UNCALCULATED,
]
# This is what is left of Hindi or Telugu words after Excel saves them as plain CSV.
_QUESTION_MARKS = r"^[?\s.,!]*\?\? \?\?[?\s.,!]*$"
BYTES_LITERAL = r"""^b('([^'\\]|\\.)*'|"([^"\\]|\\.)*")$"""


def joined_texts(columns: list[pa.Array], decodes_bytes: bool) -> pa.Array:
    """The cells of one column, or those of several with a space between them."""
    parts = [column.fill_null("") for column in columns]
    if decodes_bytes:
        parts = [where(part, BYTES_LITERAL, each(_decoded)) for part in parts]
    if len(parts) == 1:
        return parts[0]
    return pc.utf8_trim(pc.binary_join_element_wise(*parts, " "), " ")


def faults_of(texts: pa.Array) -> Iterator[tuple[pa.Array, str]]:
    """For each fault that a text can have, a mask of those that have it, and its description."""
    too_long = pc.greater(pc.utf8_length(texts), MAX_TEXT_CHARS)
    yield too_long, f"text is over {MAX_TEXT_CHARS:,} characters long"
    yield pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts)), "empty text"
    error_value = pc.is_in(texts, pa.array(_SPREADSHEET_ERRORS))
    yield error_value, "a spreadsheet's error value in place of the text"
    wiped_out = pc.match_substring_regex(texts, _QUESTION_MARKS)
    yield wiped_out, "only question marks: save the original again as CSV UTF-8 or xlsx"


def _decoded(literal: str) -> str:
    """The text in a bytes literal, which is what Python 3 writes for `text.encode()`."""
    try:
        # Python warns of a backslash that starts no escape.
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(literal).decode()
    except (ValueError, SyntaxError):
        return literal
