"""The rule of `max_rejected`: how many unusable rows a file or a corpus may have."""

from dataclasses import dataclass

# On its own, a file is set aside only if most of it is unusable. A small file would otherwise be
# lost for one bad row.
_LIMIT_FOR_ONE_FILE = 0.5


@dataclass(frozen=True)
class RowCounts:
    """How many of a file's or a corpus's `rows` are `unusable`."""

    unusable: int
    rows: int

    def exceeds(self, max_rejected: float) -> bool:
        return self.unusable > max_rejected * self.rows


def must_set_aside(file: RowCounts, corpus: RowCounts | None, max_rejected: float) -> bool:
    """Whether a file is mostly unusable, or would push a working corpus over the limit.

    `corpus` counts the rows from before the file came. It is None if no run has accepted any.
    """
    if file.exceeds(max(max_rejected, _LIMIT_FOR_ONE_FILE)):
        return True
    if corpus is None or corpus.rows == 0:
        return False
    together = RowCounts(corpus.unusable + file.unusable, corpus.rows + file.rows)
    return file.exceeds(max_rejected) and together.exceeds(max_rejected)
