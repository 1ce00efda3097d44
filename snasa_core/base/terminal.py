"""Keeping users' texts, labels and file names from acting on a terminal."""

import io
import sys
from typing import TextIO

_CONTROLS = {*range(0x20), *range(0x7F, 0xA0)} - {ord("\t"), ord("\n")}
# This is also how JSON writes them, so a line of JSON still has the same value.
_ESCAPED = {code: f"\\u{code:04x}" for code in _CONTROLS}


class _Escaping(io.TextIOWrapper):
    """A standard stream that spells out control characters, instead of passing them on."""

    def __init__(self, original: TextIO) -> None:
        super().__init__(
            original.buffer,
            encoding=original.encoding,
            errors="backslashreplace",
            line_buffering=bool(original.line_buffering),
            write_through=True,
        )
        self.original = original

    def write(self, text: str) -> int:
        # Click writes bytes to find out whether a stream is binary, and expects this error.
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        super().write(text.translate(_ESCAPED))
        return len(text)


def escape_standard_streams() -> None:
    """From now on, nothing that is printed or logged can move the cursor or give a command."""
    # Celery, for one, logs to the streams that the process began with.
    sys.stdout = sys.__stdout__ = _Escaping(sys.stdout)  # type: ignore[misc]
    if sys.stderr:  # It is None in a process that was started with it closed.
        sys.stderr = sys.__stderr__ = _Escaping(sys.stderr)  # type: ignore[misc]


def unescaped_stderr() -> TextIO:
    """For progress bars, which do move the cursor."""
    return sys.stderr.original if isinstance(sys.stderr, _Escaping) else sys.stderr
