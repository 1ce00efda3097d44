"""What `snasa trend` shows: the trend from stored predictions, or by any other version."""

import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.base.progress import progress
from snasa_core.project import Project
from snasa_core.project.registry import Registry
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.stages.monitor.scoring import batches, score
from snasa_core.stages.monitor.trend import columns_needed, trend_of


def trend_table(
    project: Project, name: str, every: str, by: str | None, version: str | None
) -> pa.Table:
    """The trend by one version. History is scored again if the stored scores are another's."""
    registry = Registry(project, name)
    version = registry.resolve(version)
    posts = _scored_posts(registry, version, [*columns_needed(registry, version), "extra"])
    if posts["time"].null_count == len(posts):
        raise SnasaError(
            f"No post of {name} has a time. Add files with a time column (--time-column names it)."
        )
    table = trend_of(registry, version, posts, every, by)
    return table.append_column("version", pa.repeat(version, len(table)))


def _scored_posts(registry: Registry, version: str, columns: list[str]) -> pa.Table:
    project = registry.project
    lake = registry.lake
    stored = PREDICTIONS.stored(lake, registry.name)
    if stored and PREDICTIONS.facts_in(stored.facts).version == version:
        posts = lake.read(stored, "posts", columns)
        if set(posts.column_names) == set(columns):  # release 0.1.0 stored fewer
            return posts
    targets = project.model(registry.name).corpora
    corpora = {name: CLEAN.stored(lake, name) for name in targets}
    model = registry.load(version, scoring=True)
    todo = list(batches(lake, {name: clean for name, clean in corpora.items() if clean}))
    scored = (score(lake, model, batch) for batch in progress(todo, "scoring"))
    return pa.concat_tables(table.select(columns) for table in scored)
