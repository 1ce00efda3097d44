"""Questions about a whole file, such as what its labels mean, answered while it streams by."""

from collections.abc import Callable, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError

# A draft is a batch of rows, by column, with `label` and `time` still as the file has them.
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
        self._whole_file = whole_file
        self._find = find
        self._decide = decide
        self._examples: dict[str, str] = {}

    def given(self, draft: Draft) -> Verdict:
        """The answer, now that this batch has been seen too."""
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
        lines = draft["line"].take(firsts).to_pylist()
        examples = shown.take(firsts).to_pylist()
        for finding, line, example in zip(distinct.to_pylist(), lines, examples, strict=True):
            self._examples.setdefault(finding, f"line {line}: {example[:70]!r}")
