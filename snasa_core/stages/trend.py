"""The trend of a model's posts, from its stored predictions or by any of its versions."""

from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.errors import SnasaError
from snasa_core.evaluation import trends
from snasa_core.progress import progress
from snasa_core.project import Project
from snasa_core.registry import Registry
from snasa_core.stages.scoring import batches, score


def trend_table(
    project: Project, name: str, every: str, by: str | None, version: str | None
) -> pa.Table:
    """The trend by one version. History is scored again if the stored scores are another's."""
    lake, registry = project.lake, Registry(project, name)
    version = registry.resolve(version)
    stored = lake.manifest(f"models/{name}/predictions")
    if stored and stored.facts["predictions"]["version"] == version:
        posts = lake.read(stored, "posts", trends.COLUMNS)
    else:
        corpora = {c: lake.manifest(f"corpora/{c}/clean") for c in project.model(name).corpora}
        model = registry.load(version, scoring=True)
        todo = list(batches(lake, {c: clean for c, clean in corpora.items() if clean}))
        scored = (score(lake, model, batch) for batch in progress(todo, "scoring"))
        posts = pa.concat_tables(table.select(trends.COLUMNS) for table in scored)
    if posts["time"].null_count == len(posts):
        raise SnasaError(
            f"No post of {name} has a time. Add files with a time column (--time-column names it)."
        )
    table = trend_of(posts, registry.about(version), every, by)
    return table.append_column("version", pa.repeat(version, len(table)))


def trend_of(posts: pa.Table, about: dict[str, Any], every: str, by: str | None = None) -> pa.Table:
    errors = np.array(about["held_out"]["confusion"])
    return trends.trend(posts, about["stages"]["dataset"]["classes"], errors, every, by)
