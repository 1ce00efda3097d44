"""audit: the promoted version against the labels of audit sheets, month by month."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.engine.needs import facts_of, output_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.models.model import Model
from snasa_core.project.config import Config
from snasa_core.project.registry import Registry
from snasa_core.readers.labels import ordered
from snasa_core.stages.corpus.answered import audited
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.dataset.rows import targets_of
from snasa_core.stages.model.promoted import PROMOTED
from snasa_core.stages.prepare import model_libraries
from snasa_core.stats import metrics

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
    registry = Registry(work.project, work.name)
    facts = AuditFacts(model=work.name, version=PROMOTED.facts_in(work.facts).version)
    months = []
    for corpus, clean in work.inputs_from(CLEAN.name).items():
        all_audited = audited(work.lake, clean)
        if not len(all_audited):
            continue
        # A post that also came with a label, or was reviewed, may have trained this version.
        rows = all_audited.filter(~registry.seen(facts.version).includes_labels_of(all_audited))
        facts.left_out += len(all_audited) - len(rows)
        if not len(rows):
            continue
        model = registry.load(facts.version, scoring=True)
        held_out = np.array(model.about.held_out.confusion)
        expected = metrics.share_with_interval("accuracy", np.trace(held_out), held_out.sum())
        facts.held_out_accuracy = expected["accuracy"]
        for scores in _by_month(model, rows):
            worse = scores["accuracy_high"] < expected["accuracy_low"]
            verdict = "worse" if worse else "not measurably worse"
            months.append(scores | {"corpus": corpus, "verdict": verdict})
    work.write("months", months)
    return facts


def _by_month(model: Model, rows: pa.Table) -> Iterator[dict[str, Any]]:
    classes = ordered([*model.classes_, *rows["label"].to_pylist()])
    truth = metrics.positions(rows["label"], classes)
    guesses = metrics.positions(pa.array(model.predict(rows["text"])), classes)
    months = pc.strftime(rows["time"].cast(pa.timestamp("us")), "%Y-%m").to_numpy()
    for month in np.unique(months):
        matrix = metrics.confusion(truth[months == month], guesses[months == month], len(classes))
        yield {"month": month, "n": matrix.sum(), **metrics.scores_with_intervals(matrix)}


AUDIT = Stage(
    name="audit",
    area="models",
    version=2,
    description=(
        "One row per month with audited posts: how often the promoted version is right on them."
    ),
    build=build,
    needs=[facts_of(PROMOTED), output_of(CLEAN, targets_of)],
    libraries=model_libraries,
    tables={"months": MONTHS},
    facts=AuditFacts,
    applies=Config.is_in_use,
    on_arrival=True,
)
