"""Each row's label as the file words it, where that takes more than one cell.

A number gives way to the name beside it, a label that was rejected is none, and annotators vote.
"""

from collections import defaultdict
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.readers.annotations import majority, without_withdrawn
from snasa_core.readers.columns import Request, parts_of
from snasa_core.readers.label_choice import annotator_column, names_beside
from snasa_core.readers.label_errors import map_option
from snasa_core.readers.labels import fold, mentioned_labels, sentiment_of
from snasa_core.readers.records import Chunk, Records


class Labelling:
    def __init__(self, records: Records, request: Request) -> None:
        self._records = records
        self._request = request
        column = records.roles["label"]
        #: The columns of labels. There are several if each annotator has one.
        self.columns = parts_of(column, records.names)
        #: The column that names the numbers in the column of labels, if there is one.
        self.names = records.class_names.get(column)
        if not self.names and len(self.columns) == 1 and not request.options.stars:
            others = {
                name: cells
                for name, cells in records.sample.items()
                if name not in records.roles.values()
            }
            self.names = names_beside(column, records.sample[column], others)
        if self.names:
            self._refuse_contradiction(self.names)
        # Some tools write a row for each annotation, under the id of the post.
        self._rows_vote = "id" in records.roles and annotator_column(records.names) is not None

    def labels(self, chunk: Chunk) -> pa.Array:
        if not self._rows_vote:
            return self._own_labels(chunk)
        pairs = zip(self._posts(chunk), self._own_labels(chunk).to_pylist(), strict=True)
        return pa.array([self._verdicts.get(post, own) for post, own in pairs], pa.string())

    def _own_labels(self, chunk: Chunk) -> pa.Array:
        labels = chunk.cells[self.columns[0]]
        if len(self.columns) > 1:
            rows = zip(*(chunk.cells[name].to_pylist() for name in self.columns), strict=True)
            labels = pa.array(map(majority, rows), pa.string())
        if self.names:
            labels = self._named(labels, chunk.cells[self.names])
        return without_withdrawn(labels, chunk.cells)

    def _named(self, numbers: pa.Array, names: pa.Array) -> pa.Array:
        """The names in place of the numbers, except of those that the user's options mention."""
        mentioned = mentioned_labels(self._request.options)
        distinct = numbers.unique().drop_null().to_pylist()

        def among(keys: set[str]) -> pa.Array:
            found = [number for number in distinct if fold(number) in keys]
            return pc.is_in(numbers, pa.array(found, pa.string()))

        is_named = pc.not_equal(names, "").fill_null(False)
        # Among numbers that have names, a -1 without one marks a row that has no label.
        unnamed = pc.if_else(among({"-1"}), None, numbers)
        return pc.if_else(among(mentioned), numbers, pc.if_else(is_named, names, unnamed))

    def _refuse_contradiction(self, names: str) -> None:
        """A corpus's label map must not silently turn a file's own `positive` into negative."""
        options = self._request.options
        mapped = {fold(label): sentiment_of(name) for label, name in options.label_map.items()}
        sample = self._records.sample
        contradicted = {}
        for number, name in dict(zip(sample[self.columns[0]], sample[names], strict=True)).items():
            own = sentiment_of(name or "")
            given = mapped.get(fold(number or ""))
            if (
                number
                and own
                and given
                and own.removeprefix("very_") != given.removeprefix("very_")
            ):
                contradicted[fold(number)] = own
        if contradicted:
            said = ", ".join(f"{number} is {name}" for number, name in contradicted.items())
            raise SnasaError(
                f"says that {said}, and the label map says otherwise. "
                f"To follow the file, pass {map_option(contradicted, options)}"
            )

    @cached_property
    def _verdicts(self) -> dict[tuple[str, int], str | None]:
        votes = defaultdict(list)
        for chunk in self._records.chunks():
            labels = self._own_labels(chunk).to_pylist()
            for post, label in zip(self._posts(chunk), labels, strict=True):
                votes[post].append(label)
        return {post: majority(labels) for post, labels in votes.items() if post[0]}

    def _posts(self, chunk: Chunk) -> list[tuple[str, int]]:
        """Each row's id, and a hash of its text."""
        roles = self._records.roles
        texts = chunk.cells[parts_of(roles["text"], chunk.cells)[0]].to_pylist()
        return list(zip(chunk.cells[roles["id"]].to_pylist(), map(hash, texts), strict=True))
