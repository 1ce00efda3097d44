"""Questions about a whole file, such as what its labels mean, answered while it streams by."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError

Verdict = TypeVar("Verdict")
# A batch of rows, by column, with `label` and `time` still as the file has them.
Draft = dict[str, pa.Array]

_MOST_EXAMPLES = 1_000


class Settled[Verdict]:
    """Answers from the batches so far if they suffice, and from the whole file if not.

    `find` gives each row's finding and something to show for it. `decide` gets the distinct
    findings with an example each. More findings may make it refuse, but must never make it
    answer otherwise: that is why the result does not depend on where batches end.
    """

    def __init__(
        self,
        whole_file: Callable[[], Iterable[Draft]],
        find: Callable[[Draft], tuple[pa.Array, pa.Array]],
        decide: Callable[[Mapping[str, str]], Verdict],
    ) -> None:
        self._whole_file, self._find, self._decide = whole_file, find, decide
        self._examples: dict[str, str] = {}

    def given(self, draft: Draft) -> Verdict:
        self._note(draft)
        try:
            return self._decide(self._examples)
        except SnasaError:
            for other in self._whole_file():
                if len(self._examples) > _MOST_EXAMPLES:
                    break
                self._note(other)
        return self._decide(self._examples)

    def _note(self, draft: Draft) -> None:
        findings, shown = self._find(draft)
        distinct = findings.unique().drop_null()
        firsts = pc.index_in(distinct, findings)
        columns = distinct, draft["line"].take(firsts), shown.take(firsts)
        for finding, line, example in zip(*(c.to_pylist() for c in columns), strict=True):
            self._examples.setdefault(finding, f"line {line}: {example[:70]!r}")
