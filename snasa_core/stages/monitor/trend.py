"""The trend of a model's posts, calibrated on the labels that its version has not learned."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.posts import first_of_each
from snasa_core.evaluation.history import History
from snasa_core.evaluation.periods import UTC
from snasa_core.evaluation.trends import pooled, trend
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Part
from snasa_core.stages.monitor.lineup import Lineup, Served
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.spelling import Spelling

# This holds for held-out rows and for new labels, each. More would not narrow an interval.
MOST_CALIBRATION_ROWS = 5000
# A version without held-out rows is measured once so many random posts have labels.
FEWEST_CALIBRATION_ROWS = 30
_LABELS = ["label", "given_label", "label_source", "file_label"]


def columns_needed(lineup: Lineup) -> list[str]:
    """The columns of the predictions that `history_of` reads."""
    columns = ["time", "file", "in_scope", "confidence", "text_key", "near_key", *_LABELS]
    columns += _p_columns(lineup.classes)
    return [*columns, "model"] if lineup.is_stream else columns


def history_of(
    lineup: Lineup,
    posts: pa.Table,
    by: dict[str, pa.ChunkedArray] | None = None,
    zone: str = UTC,
    is_local: np.ndarray | bool = False,
) -> History:
    return History(posts, _Estimator(lineup, posts).trend, by, zone, is_local)


def texts_at(lake: Lake, parts: list[Part], rows: np.ndarray) -> pa.Array:
    """The texts of some rows of a stored table. All of a corpus's might not fit in memory."""
    wanted = np.unique(rows)
    found = []
    start = 0
    for part in parts:
        own = wanted[(start <= wanted) & (wanted < start + part.rows)]
        if len(own):
            found += lake.read_part(part, ["text"])["text"].take(own - start).chunks
        start += part.rows
    return pa.chunked_array(found, pa.string()).take(np.searchsorted(wanted, rows)).combine_chunks()


def word_reader(project: Project, name: str) -> Cleaner:
    """A cleaner for the words behind a change. It leaves them spelled as they were written."""
    languages = [project.corpus(corpus).language for corpus in project.model(name).corpora]
    return Cleaner(Spelling.of(languages, variants=False))


class _Estimator:
    """The shares among some posts, however they are divided. It is calibrated only once.

    In a stream, the posts of each model are corrected by that model's errors.
    """

    def __init__(self, lineup: Lineup, posts: pa.Table) -> None:
        self._is_stream = lineup.is_stream
        self._members = []
        numbered = posts.select(columns_needed(lineup))
        numbered = numbered.append_column("row", pa.array(np.arange(len(posts))))
        for member, own in lineup.divided(numbered):
            if len(own) or member is lineup.rest:
                of_others = set(_p_columns(lineup.classes)) - set(_p_columns(member.classes))
                own = own.drop_columns(list(of_others))
                self._members.append((own, member.classes, *_calibration(member, own)))

    def trend(self, periods: pa.Array, groups: np.ndarray) -> pa.Table:
        """The trend table, given the period of each post and the number of its group."""
        parts = []
        for posts, classes, held_out, audit in self._members:
            rows = posts["row"].to_numpy()
            posts = posts.append_column("period", periods.take(rows))
            posts = posts.append_column("group", pa.array(groups[rows]))
            parts.append(trend(posts, classes, held_out, audit))
        return pooled(parts) if self._is_stream else parts[0]


def _calibration(served: Served, posts: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The version's held-out rows with labelled posts that are new to it, and the audited posts."""
    unseen = served.unlearned(
        posts.filter(pc.field("given_label").is_valid() & pc.field("in_scope"))
    )
    audit = unseen.filter(pc.field("label_source") == "audit")
    from_files = unseen.filter(pc.field("label_source") == "given").sort_by("text_key")
    columns = ["text_key", "given_label", *_p_columns(served.classes)]
    labelled = from_files.select(columns)[:MOST_CALIBRATION_ROWS]
    if served.is_measured:
        labelled = pa.concat_tables([_held_out(served), labelled])
    labelled = labelled.filter(first_of_each(labelled["text_key"].to_numpy()))
    if not served.is_measured:
        # With no held-out rows for an audit to outweigh, all the labels are one sample.
        labelled = pa.concat_tables([labelled, audit.select(columns)])
        audit = audit[:0]
        lacks_a_class = set(served.classes) - set(labelled["given_label"].to_pylist())
        if len(labelled) < FEWEST_CALIBRATION_ROWS or lacks_a_class:
            labelled = labelled[:0]
    return labelled, audit


def _held_out(served: Served) -> pa.Table:
    """The version's dev and out-of-fold rows. The order of their keys is a random one."""
    assert served.registry is not None
    rows = served.registry.held_out(served.version).sort_by("text_key")[:MOST_CALIBRATION_ROWS]
    if "probabilities" in rows.column_names:
        honest = np.ones(len(rows), bool)
        probabilities = pc.list_flatten(rows["probabilities"]).to_numpy()
        probabilities = probabilities.reshape(len(rows), len(served.classes))
    else:
        # Release 0.1.0 stored none, so only its versions have to be loaded, which may be slow.
        honest, probabilities = served.registry.judge(served.version).probabilities(rows)
    return pa.table(
        {"text_key": rows["text_key"], "given_label": rows["label"]}
        | dict(zip(_p_columns(served.classes), probabilities.T, strict=True))
    ).filter(honest)


def _p_columns(classes: list[str]) -> list[str]:
    return [f"p_{name}" for name in classes]
