"""Progress bars: on stderr, on a terminal only, and only once work has lasted a moment."""

from collections.abc import Iterable

from tqdm import tqdm


def progress[T](items: Iterable[T], doing: str) -> Iterable[T]:
    return tqdm(items, desc=doing, leave=False, disable=None, delay=1)
