"""Cut JSON text into its top-level values, without having the whole file in memory."""

import json
import re
from collections.abc import Iterator

from snasa_core.base.errors import SnasaError
from snasa_core.readers import limits
from snasa_core.readers.opening import lines_of, open_text
from snasa_core.readers.options import Source

# The account archive's tweets.js assigns its array to a variable.
PREAMBLE = re.compile(r"\s*(window\.YTD\.[\w.]+\s*=\s*)?")
TOO_DEEP = "JSON nested more than 200 levels deep"

_BETWEEN = re.compile(r"[\s,;]*")
# Only the end of each value is needed here, so numbers stay as they are written.
_DECODER = json.JSONDecoder(parse_int=str)
# An escaped backslash and a whole surrogate pair are kept; half a pair is not.
_ESCAPES = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f][\da-f]{2}", re.I)


def without_half_pairs(text: str) -> str:
    """JSON without what is left of an emoji when a text was cut in the middle of it."""
    return _ESCAPES.sub(r"\1", text)


def line_values(source: Source) -> Iterator[tuple[int, str]]:
    """Each line of JSON Lines, with its number."""
    for line, text in enumerate(lines_of(source), 1):
        if len(text) > limits.MAX_JSON_PARTS:
            _check_size(text, line)
        yield line, text


def document_values(source: Source) -> Iterator[tuple[int, str]]:
    """Each element of an array, or each of several values in a row, with its first line."""
    with open_text(source) as file:
        text = file.read(limits.BATCH_CHARS + 100)
        at = _skip(PREAMBLE, text, 0)
        line = 1
        counted = 0  # how far into `text` the lines have been counted
        in_array = False
        ended = False  # whether `text` reaches the end of the file
        while True:
            at = _skip(_BETWEEN, text, at)
            line += text.count("\n", counted, at)
            counted = at
            if text.startswith("]" if in_array else "[", at):
                in_array = not in_array
                at += 1
                continue
            if ended and at == len(text) and not in_array:
                return
            try:
                _, end = _DECODER.raw_decode(text, at)
                # A number at the very end of `text` may go on in the part that is still unread.
                if ended or end < len(text):
                    yield line, text[at:end]
                    at = end
                    continue
            except RecursionError as error:
                raise SnasaError(f"line {line} has {TOO_DEEP}. Flatten it.") from error
            except json.JSONDecodeError as error:
                # An error before the last line that was read is not due to the rest being unread.
                if ended or text.find("\n", error.pos) >= 0:
                    line += text.count("\n", at, error.pos)
                    raise SnasaError(
                        f"line {line} is not valid JSON ({error.msg}). Correct it, or export the "
                        "file again if it was cut short."
                    ) from error
            _check_size(text[at:], line)
            more = file.read(max(limits.BATCH_CHARS, len(text) - at))
            ended = not more
            text = text[at:] + more
            at = 0
            counted = 0


def _check_size(value: str, line: int) -> None:
    parts = sum(map(value.count, ",[{"))
    if len(value) > limits.MAX_RECORD_CHARS or parts > limits.MAX_JSON_PARTS:
        raise SnasaError(
            f"line {line} starts a JSON value over the limit of {limits.MAX_RECORD_CHARS:,} "
            f"characters or {limits.MAX_JSON_PARTS:,} parts. Save the records as JSON Lines."
        )


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
