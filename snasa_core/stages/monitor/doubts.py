"""doubts: the training labels that are probably wrong, the likeliest first."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.engine.needs import tables_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.fitting.doubts import doubtful, second_opinion
from snasa_core.models.inputs import TrainingData
from snasa_core.project.config import Config
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.dataset.sufficiency import rare_classes
from snasa_core.stages.prepare import model_libraries, setup_of

ROWS = pa.schema(
    dict.fromkeys(["why", "text", "label", "suggested"], pa.string())
    | {"confidence": pa.float64()}  # in the suggestion
    | dict.fromkeys(["corpus", "id", "file"], pa.string())
    | dict.fromkeys(["line", "text_key"], pa.int64())
)


class DoubtsFacts(BaseModel):
    rows: int
    doubtful: int
    conflicting_texts: int


def build(work: Work) -> DoubtsFacts:
    classes = work.read("classes")["label"].to_pylist()
    own = pc.field("corpus").isin(work.project.model(work.name).corpora)
    conflicts = work.read("conflicts").filter(own)
    work.write("conflicts", conflicts)
    rows = work.read("train").filter(own & pc.field("label").is_valid())
    found = ROWS.empty_table()
    if not rare_classes(rows, classes):
        data = TrainingData.of(
            classes, rows, rows[:0], 0, setup_of(work.project, work.name).lexicon
        )
        probabilities = second_opinion(data)
        order = doubtful(data.labels, probabilities)
        columns = {
            "why": pa.repeat("doubtful label", len(rows)),
            "suggested": pa.array(classes).take(probabilities.argmax(axis=1)),
            "confidence": probabilities.max(axis=1).round(4),
        }
        found = pa.table([columns[n] if n in columns else rows[n] for n in ROWS.names], schema=ROWS)
        found = found.take(order[pc.equal(rows["label_source"], "given").to_numpy()[order]])
    disputed = _disputed(conflicts.filter(pc.field("split") == "train"))
    found = found.filter(~np.isin(found["text_key"], disputed["text_key"]))
    work.write("doubts", _interleaved(found, disputed))
    conflicting = len(pc.unique(conflicts["text_key"]))
    return DoubtsFacts(rows=len(rows), doubtful=len(found), conflicting_texts=conflicting)


def _disputed(conflicts: pa.Table) -> pa.Table:
    """A row for each text, with all its labels."""
    rows: dict[int, dict] = {}
    for row in conflicts.to_pylist():
        first = rows.setdefault(row["text_key"], row | {"labels": set()})
        first["labels"].add(row["label"])
    changes = (
        row | {"why": f"labelled {' and '.join(sorted(row['labels']))}"} | {"label": row["outcome"]}
        for row in rows.values()
    )
    return pa.Table.from_pylist(list(changes), ROWS)


def _interleaved(doubtful: pa.Table, disputed: pa.Table) -> pa.Table:
    """One disputed text after every three doubtful labels, so that a short sheet has both."""
    place = np.concatenate([np.arange(len(doubtful)), 3 * np.arange(len(disputed)) + 2.5])
    return pa.concat_tables([doubtful, disputed]).take(np.argsort(place))


DOUBTS = Stage(
    name="doubts",
    area="models",
    version=1,
    description=(
        "One row per training text whose label is probably wrong, the likeliest first, with a "
        "suggested label. Duplicates whose labels conflict are among them, and in a table "
        "beside."
    ),
    build=build,
    needs=[tables_of(DATASET, "train", "classes", "conflicts")],
    settings=lambda project, name: setup_of(project, name).lexicon_hashes(),
    libraries=model_libraries,
    tables={"doubts": ROWS, "conflicts": None},
    facts=DoubtsFacts,
    applies=Config.is_in_use,
    local=True,
)
