"""doubts: the training labels that are probably wrong, the likeliest first."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.engine.needs import tables_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.fitting.doubts import doubtful, second_opinion
from snasa_core.fitting.sufficiency import rare_classes
from snasa_core.models.inputs import TrainingData
from snasa_core.project.config import Config
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.prepare import model_libraries, setup_of

ROWS = pa.schema(
    dict.fromkeys(["why", "text", "label", "suggested"], pa.string())
    | {"confidence": pa.float64()}  # in the suggestion
    | dict.fromkeys(["corpus", "id", "file"], pa.string())
    | dict.fromkeys(["line", "text_key"], pa.int64())
)


class DoubtsFacts(BaseModel):
    rows: int  # those whose labels could be doubted, as no review has settled them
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
        found = _doubtful_rows(work, rows, classes)
    disputed = _disputed(conflicts.filter(pc.field("split") == "train"))
    found = found.filter(~np.isin(found["text_key"], disputed["text_key"]))
    work.write("doubts", _interleaved(found, disputed))
    conflicting = len(pc.unique(conflicts["text_key"]))
    unreviewed = len(rows.filter(pc.field("label_source") == "given"))
    return DoubtsFacts(rows=unreviewed, doubtful=len(found), conflicting_texts=conflicting)


def _doubtful_rows(work: Work, rows: pa.Table, classes: list[str]) -> pa.Table:
    """The rows whose labels a second opinion doubts, the likeliest mistake first."""
    no_dev_rows = rows[:0]
    lexicon = setup_of(work.project, work.name).lexicon
    data = TrainingData.of(classes, rows, no_dev_rows, 0, lexicon)
    probabilities = second_opinion(data)
    order = doubtful(data.labels, probabilities)
    added = {
        "why": pa.repeat("doubtful label", len(rows)),
        "suggested": pa.array(classes).take(probabilities.argmax(axis=1)),
        "confidence": probabilities.max(axis=1).round(4),
    }
    columns = [added[name] if name in added else rows[name] for name in ROWS.names]
    # A label that a person has already reviewed is not doubted again.
    from_a_file = pc.equal(rows["label_source"], "given").to_numpy()
    return pa.table(columns, schema=ROWS).take(order[from_a_file[order]])


def _disputed(conflicts: pa.Table) -> pa.Table:
    """A row for each text, with all its labels."""
    rows: dict[int, dict] = {}
    for row in conflicts.to_pylist():
        first = rows.setdefault(row["text_key"], row | {"labels": set()})
        first["labels"].add(row["label"])
    for row in rows.values():
        row["why"] = f"labelled {' and '.join(sorted(row['labels']))}"
        row["label"] = row["outcome"]
    return pa.Table.from_pylist(list(rows.values()), ROWS)


def _interleaved(doubtful: pa.Table, disputed: pa.Table) -> pa.Table:
    """One disputed text after every three doubtful labels, so that a short sheet has both."""
    place = np.concatenate([np.arange(len(doubtful)), 3 * np.arange(len(disputed)) + 2.5])
    return pa.concat_tables([doubtful, disputed]).take(np.argsort(place))


DOUBTS = Stage(
    name="doubts",
    area="models",
    version=2,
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
