"""Showing progress: bars on a terminal's stderr, and elsewhere a line in the log now and then."""

import logging
import time
from collections.abc import Iterable
from typing import Any, Self

from tqdm import tqdm

from snasa_core.base.terminal import unescaped_stderr

_SECONDS_BETWEEN_LOGS = 30
log = logging.getLogger(__name__)


def progress[T](items: Iterable[T], doing: str) -> Iterable[T]:
    return progress_bar(doing, iterable=items, delay=1)


def progress_bar(doing: str, **options: Any) -> tqdm:
    """It takes tqdm's options. `doing` is not escaped, so it must not be a user's text."""
    return tqdm(desc=doing, file=unescaped_stderr(), leave=False, disable=None, **options)


class Countdown:
    """Shows how much of some long work is done, and estimates the time that is left."""

    def __init__(self, doing: str, total: float) -> None:
        self.doing = doing
        self.total = total
        self._done = 0.0
        self._started = self._last_logged = time.monotonic()
        layout = "{desc}: {percentage:.0f}%|{bar}| {remaining} left"
        self._bar = progress_bar(doing, total=100, delay=1, bar_format=layout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.close()

    def advance(self, amount: float) -> None:
        self._done += amount
        share = min(self._done / self.total, 1)
        self._bar.update(int(100 * share) - self._bar.n)
        now = time.monotonic()
        if self._bar.disable and share and now - self._last_logged >= _SECONDS_BETWEEN_LOGS:
            self._last_logged = now
            left = tqdm.format_interval((now - self._started) * (1 - share) / share)
            log.info("%s: %d%%, about %s left", self.doing, 100 * share, left)
