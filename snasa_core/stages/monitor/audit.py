"""audit: the promoted version against the labels of audit sheets, month by month."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.engine.needs import output_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.project.config import Config
from snasa_core.readers.labels import ordered
from snasa_core.stages.corpus.answered import audited
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.dataset.rows import targets_of
from snasa_core.stages.monitor.lineup import Lineup, scoring_libraries, served_versions
from snasa_core.stats import metrics

FIRST_MEASURE = "no held-out rows to compare with"
MONTHS = pa.schema(
    {"corpus": pa.string(), "month": pa.string(), "n": pa.int64()}
    | {
        name + end: pa.float64()
        for name in ("accuracy", "macro_f1")
        for end in ("", "_low", "_high")
    }
    | {"verdict": pa.string()}
)


class AuditFacts(BaseModel):
    model: str
    version: str
    left_out: int = 0  # audited posts that the version has learned
    held_out_accuracy: float | None = None


def build(work: Work) -> AuditFacts:
    lineup = Lineup.given_to(work)
    facts = AuditFacts(model=work.name, version=lineup.rest.version)
    months = []
    for corpus, clean in work.inputs_from(CLEAN.name).items():
        all_audited = audited(work.lake, clean)
        if not len(all_audited):
            continue
        rows = _judged(lineup, all_audited)
        facts.left_out += len(all_audited) - len(rows)
        if not len(rows):
            continue
        facts.held_out_accuracy = pc.mean(rows["expected"]).as_py()
        classes = ordered([*lineup.classes, *rows["label"].to_pylist()])
        months += [scores | {"corpus": corpus} for scores in _by_month(rows, classes)]
    work.write("months", months)
    return facts


def _judged(lineup: Lineup, rows: pa.Table) -> pa.Table:
    """The rows with a `guess`, and the accuracy that their model's held-out rows lead to expect."""
    scores = lineup.load().predict_table(rows["text"])
    rows = rows.append_column("guess", scores["label"])
    if lineup.is_stream:
        rows = rows.append_column("model", scores["model"])
    parts = []
    for member, scored in lineup.divided(rows):
        # A post that also came with a label, or was reviewed, may have trained this version.
        own = member.unlearned(scored)
        expected = {}
        if member.is_measured:
            held_out = np.array(member.about.held_out.confusion)
            expected = metrics.share_with_interval("expected", np.trace(held_out), held_out.sum())
        for name in ("expected", "expected_low"):
            value = pa.scalar(expected.get(name), pa.float64())
            own = own.append_column(name, pa.repeat(value, len(own)))
        parts.append(own)
    return pa.concat_tables(parts)


def _by_month(rows: pa.Table, classes: list[str]) -> Iterator[dict[str, Any]]:
    months = pc.strftime(rows["time"].cast(pa.timestamp("us")), "%Y-%m").to_numpy()
    for month in np.unique(months):
        own = rows.filter(months == month)
        truth, guesses = (metrics.positions(own[name], classes) for name in ("label", "guess"))
        matrix = metrics.confusion(truth, guesses, len(classes))
        scores = metrics.scores_with_intervals(matrix)
        yield {"month": month, "n": len(own), **scores, "verdict": _verdict(own)}


def _verdict(rows: pa.Table) -> str:
    """Only the posts of models that have held-out rows can be compared with those."""
    rows = rows.filter(pc.field("expected").is_valid())
    if not len(rows):
        return FIRST_MEASURE
    right = pc.sum(pc.equal(rows["label"], rows["guess"])).as_py()
    found = metrics.share_with_interval("accuracy", right, len(rows))
    is_worse = found["accuracy_high"] < pc.mean(rows["expected_low"]).as_py()
    return "worse" if is_worse else "not measurably worse"


AUDIT = Stage(
    name="audit",
    area="models",
    version=2,
    description=(
        "One row per month with audited posts: how often the promoted version is right on them."
    ),
    build=build,
    needs=[served_versions, output_of(CLEAN, targets_of)],
    libraries=scoring_libraries,
    tables={"months": MONTHS},
    facts=AuditFacts,
    applies=Config.is_in_use,
    on_arrival=True,
)
