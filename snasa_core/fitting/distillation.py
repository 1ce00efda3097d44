"""Passing what a slow model knows to a fast one, through unlabelled texts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.models.model import Model

MOST_TAUGHT = 200_000
MOST_WEIGHT = 4  # together, the teacher's rows weigh at most this many times the given ones
FEWEST_COUNTED = 2000  # given rows, where translations are meant to replace them


def taught(rows: pa.Table, teacher: Model, reads: str = "text") -> pa.Table:
    """The labelled rows, then the others with the teacher's label and `probabilities`."""
    given = rows.filter(rows["label"].is_valid())
    new = rows.filter(pc.field("label").is_null() & (pc.field(reads) != ""))[:MOST_TAUGHT]
    # The student is trained as if the classes were equally common, and finds the real mix itself.
    found = teacher.balanced(teacher.predict_proba(new[reads])).astype(np.float32)
    own = len(given) - (pc.sum(given["helper"]).as_py() or 0)
    own = own if reads == "text" else max(own, FEWEST_COUNTED)
    weight = np.float32(min(1, MOST_WEIGHT * own / max(len(new), 1)))
    columns = dict(zip(new.column_names, new.columns, strict=True)) | {
        "label": pa.array(teacher.classes_[found.argmax(axis=1)], pa.string()),
        "label_source": pa.repeat("teacher", len(new)),
        "weight": pa.repeat(weight, len(new)),
        "probabilities": pa.array(list(found), pa.list_(pa.float32())),
    }
    return pa.concat_tables([given, pa.table(columns)], promote_options="default")
