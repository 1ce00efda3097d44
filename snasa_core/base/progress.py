"""Progress bars: on stderr, on a terminal only, and only once work has lasted a moment."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from snasa_core.base.terminal import unescaped_stderr


def progress[T](items: Iterable[T], doing: str) -> Iterable[T]:
    return progress_bar(doing, iterable=items, delay=1)


def progress_bar(doing: str, **options: Any) -> tqdm:
    """It takes tqdm's options. `doing` is not escaped, so it must not be a user's text."""
    return tqdm(desc=doing, file=unescaped_stderr(), leave=False, disable=None, **options)
