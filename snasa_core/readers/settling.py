"""Questions about a whole file, such as what its labels mean, answered while it streams by."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError

# A draft is a batch of rows, by column, with `label` and `time` still as the file has them.
Draft = dict[str, pa.Array]

_MOST_EXAMPLES = 10_000


class Settled[Verdict]:
    """Answers from the batches so far if they suffice, and from the whole file if not.

    `find` gives each row's finding and something to show for it. `decide` gets the distinct
    findings with an example each, and their counts once the whole file is counted. More findings
    may make it refuse, but must never make it answer otherwise: that is why the result does not
    depend on where batches end.
    """

    def __init__(
        self,
        whole_file: Callable[[], Iterable[Draft]],
        find: Callable[[Draft], tuple[pa.Array, pa.Array]],
        decide: Callable[[Mapping[str, str], Mapping[str, int] | None], Verdict],
    ) -> None:
        self._whole_file = whole_file
        self._find = find
        self._decide = decide
        #: An example of each finding so far.
        self.examples: dict[str, str] = {}
        self._counts: Counter[str] | None = None

    def given(self, draft: Draft) -> Verdict:
        """The answer, now that this batch has been seen too."""
        if self._counts is None:
            self._note(draft)
            try:
                return self._decide(self.examples, None)
            except SnasaError:
                self._counts = self._count()
        return self._decide(self.examples, self._counts)

    def _count(self) -> Counter[str] | None:
        """How often each finding occurs in the file. None if there are too many to count."""
        counts = Counter[str]()
        for draft in self._whole_file():
            if len(self.examples) > _MOST_EXAMPLES:
                return None
            counts.update(self._note(draft))
        return counts

    def _note(self, draft: Draft) -> dict[str, int]:
        findings, shown = self._find(draft)
        distinct, counts = findings.drop_null().value_counts().flatten()
        firsts = pc.index_in(distinct, findings)
        lines = draft["line"].take(firsts).to_pylist()
        examples = shown.take(firsts).to_pylist()
        for finding, line, example in zip(distinct.to_pylist(), lines, examples, strict=True):
            self.examples.setdefault(finding, f"line {line}: {example[:70]!r}")
        return dict(zip(distinct.to_pylist(), counts.to_pylist(), strict=True))
