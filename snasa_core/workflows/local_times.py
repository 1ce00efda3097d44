"""Which scored posts have a time that was written without a zone, and so must not be shifted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.project import Project
from snasa_core.stages.corpus.raw import RAW


def has_local_time(project: Project, name: str, posts: pa.Table) -> np.ndarray | None:
    """A mask of a model's posts, given their `corpus`, `file` and `time`.

    It is None if their files were last read by release 0.1.0, which did not note that.
    """
    is_local = np.zeros(len(posts), bool)
    for corpus in project.model(name).corpora:
        raw = RAW.stored(project.lake, corpus)
        if raw is None:
            continue
        if "columns" not in raw.tables:
            return None
        rows = project.lake.read(raw, "columns").to_pylist()
        files = pa.array([row["file"] for row in rows if row.get("local_times")], pa.string())
        in_such_a_file = pc.and_(pc.is_in(posts["file"], files), pc.equal(posts["corpus"], corpus))
        is_local |= in_such_a_file.to_numpy()
    return is_local & posts["time"].is_valid().to_numpy()
