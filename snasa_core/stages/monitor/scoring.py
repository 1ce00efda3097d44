"""Each post once, with the columns and labels of all its copies, and a model's scores for it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snasa_core.data.copies import agreed_labels, look_up, merge_copies
from snasa_core.data.corrections import is_among
from snasa_core.data.sheets import settled
from snasa_core.models.model import Model
from snasa_core.models.routing import Router
from snasa_core.project.lake import Lake, Manifest, Part
from snasa_core.readers.labels import DROP
from snasa_core.stages.corpus.answered import audited
from snasa_core.stages.corpus.clean import overruled_labels
from snasa_core.stages.corpus.picked import is_picked
from snasa_core.stages.corpus.raw import quarantined_files, stored_answers


@dataclass(frozen=True)
class Batch:
    """The posts that one part of a corpus stands for."""

    corpus: str
    part: Part
    labels: pa.Table  # a row per post: its `row` in the part, and the labels that people gave it
    merged: pa.Table  # the row_key, time and extra of those that have several copies

    def digest(self) -> str:
        """A hash that changes whenever the posts or anything known about them does."""
        stored = BytesIO()
        for table in (self.labels, self.merged):
            pq.write_table(table.combine_chunks(), stored, store_schema=False)
        return hashlib.sha256(stored.getvalue()).hexdigest()


def batches(lake: Lake, corpora: dict[str, Manifest]) -> Iterator[Batch]:
    """The posts of these corpora, given by the manifests of their `clean` steps."""
    for corpus, clean in corpora.items():
        parts = clean.tables["posts"]
        rows = lake.read(clean, "posts", ["row_key", "text_key", "label", "file"])
        starts = np.cumsum([0, *(part.rows for part in parts)])
        _, post_of_row, copies = np.unique(rows["row_key"], return_inverse=True, return_counts=True)
        repeated = copies[post_of_row] > 1
        merged = _merged(lake, parts, starts, repeated)
        keep = ~repeated
        merged_rows = merged["row"].to_numpy()
        keep[merged_rows] = True
        labels = _labels(lake, clean, rows)
        for part, start, end in zip(parts, starts, starts[1:], strict=False):
            kept = np.flatnonzero(keep[start:end])
            # An Arrow expression would be planned anew for each of thousands of parts.
            own = merged.filter((start <= merged_rows) & (merged_rows < end))
            known = labels.take(start + kept).append_column("row", pa.array(kept))
            yield Batch(corpus, part, known, own.drop_columns("row"))


def score(lake: Lake, model: Model | Router, batch: Batch) -> pa.Table:
    """The batch's rows of the `posts` table of predictions."""
    columns = ["id", "text", "time", "extra", "file", "row_key", "text_key", "near_key"]
    posts = lake.read_part(batch.part, columns).take(batch.labels["row"])
    # A merged post takes its row from the end of this table, and any other keeps its own.
    both = pa.concat_tables([posts.select(batch.merged.column_names), batch.merged])
    at = pc.index_in(posts["row_key"], batch.merged["row_key"].combine_chunks())
    whole = both.take(pc.coalesce(pc.add(at, len(posts)), pa.array(np.arange(len(posts)))))
    scores = model.predict_table(posts["text"])
    return pa.table(
        {
            "id": posts["id"],
            "text": posts["text"],
            **{name: scores[name] for name in scores.column_names},
            "version": _versions(model, scores),
            "time": whole["time"],
            "given_label": batch.labels["given_label"],
            "label_source": batch.labels["label_source"],
            "file_label": batch.labels["file_label"],
            "corpus": pa.repeat(batch.corpus, len(posts)),
            "file": posts["file"],
            "extra": whole["extra"],
            "text_key": posts["text_key"],
            "near_key": posts["near_key"],
        }
    )


def _versions(model: Model | Router, scores: pa.Table) -> pa.Array | pa.ChunkedArray:
    """The version that scored each row. The ready model has only its name."""
    if not isinstance(model, Router):
        return pa.repeat(model.about.version, len(scores))
    versions = [one.about.version or one.about.name for one in model.models.values()]
    return pa.array(versions).take(pc.index_in(scores["model"], pa.array(list(model.models))))


def _merged(lake: Lake, parts: list[Part], starts: np.ndarray, repeated: np.ndarray) -> pa.Table:
    """The posts that have several copies, each with the `row` of the copy that stands for it."""
    copies: list[pa.Table] = []
    for part, start in zip(parts, starts, strict=False):
        wanted = np.flatnonzero(repeated[start : start + part.rows])
        # The first part is read in any case, to give the result its columns.
        if len(wanted) or not copies:
            rows = lake.read_part(part, ["row_key", "time", "extra"]).take(wanted)
            copies.append(rows.append_column("row", pa.array(start + wanted)))
    return merge_copies(pa.concat_tables(copies))


def _labels(lake: Lake, clean: Manifest, rows: pa.Table) -> pa.Table:
    """An audit's label wins over a review's, and that over a file's. A picked one is a review's."""
    standing = rows.filter(~is_among(rows, overruled_labels(lake, clean)))
    trusted = standing.filter(~pc.field("file").isin(quarantined_files(clean)))
    picked = is_picked(lake, clean, trusted)

    def of_files(copies: np.ndarray) -> pa.ChunkedArray:
        return look_up(agreed_labels(trusted.filter(copies)), "row_key", "label", rows["row_key"])

    reviews = settled(stored_answers(lake, clean), "review")
    found = {
        "given": of_files(~picked),
        "review": pc.coalesce(look_up(reviews, "key", "label", rows["text_key"]), of_files(picked)),
        "audit": look_up(audited(lake, clean), "row_key", "label", rows["row_key"]),
    }
    label = pa.nulls(len(rows), pa.string())
    source = pa.nulls(len(rows), pa.string())
    for name, labels in found.items():
        label = pc.coalesce(labels, label)
        source = pc.if_else(labels.is_valid(), name, source)
    dropped = pc.equal(label, DROP)
    return pa.table(
        {
            "given_label": pc.if_else(dropped, None, label),
            "label_source": pc.if_else(dropped, None, source),
            "file_label": found["given"],
        }
    )
