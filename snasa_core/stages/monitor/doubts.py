"""doubts: the training labels that are probably wrong, the likeliest first."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.engine.work import Stage, Work
from snasa_core.fitting.doubts import doubtful, second_opinion
from snasa_core.models.inputs import TrainingData
from snasa_core.stages.dataset.sufficiency import rare_classes
from snasa_core.stages.prepare.modelling import lexicon_hashes, lexicon_of

ROWS = pa.schema(
    dict.fromkeys(["why", "text", "label", "suggested"], pa.string())
    | {"confidence": pa.float64()}  # in the suggestion
    | dict.fromkeys(["corpus", "id", "file"], pa.string())
    | dict.fromkeys(["line", "text_key"], pa.int64())
)


def build(work: Work) -> None:
    classes, conflicts = work.found("dataset")["classes"], work.read("conflicts")
    own = pc.field("corpus").isin(work.project.model(work.name).corpora)
    conflicts = conflicts.filter(own)
    work.write("conflicts", conflicts)
    rows = work.read("train").filter(own & pc.field("label").is_valid())
    found = ROWS.empty_table()
    if not rare_classes(rows, classes):
        data = TrainingData.of(classes, rows, rows[:0], 0, lexicon_of(work.project, work.name))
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
    work.facts |= {
        "rows": len(rows),
        "doubtful": len(found),
        "conflicting_texts": len(pc.unique(conflicts["text_key"])),
    }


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


DOUBTS = Stage("doubts", 1, build, lexicon_hashes)
