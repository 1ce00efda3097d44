"""The trend of a model's posts, from its stored predictions or by any of its versions."""

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.base.progress import progress
from snasa_core.data.posts import first_of_each
from snasa_core.evaluation.trends import trend
from snasa_core.project import Project
from snasa_core.project.registry import Registry
from snasa_core.stages.monitor.scoring import batches, score

MOST_CALIBRATION_ROWS = 5000  # of each sort; more would not narrow an interval
_LABELS = ["label", "given_label", "label_source", "file_label"]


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


def columns_needed(registry: Registry, version: str) -> list[str]:
    """The columns of the predictions that `trend_of` reads."""
    probabilities = [f"p_{name}" for name in _classes(registry, version)]
    return ["time", "in_scope", "text_key", "near_key", *_LABELS, *probabilities]


def trend_of(
    registry: Registry, version: str, posts: pa.Table, every: str, by: str | None = None
) -> pa.Table:
    """Calibrated on the version's held-out rows, and on labelled posts that are new to it."""
    classes = _classes(registry, version)
    held_out = _held_out(registry, version, classes)
    unseen = posts.filter(pc.field("given_label").is_valid() & pc.field("in_scope"))
    unseen = unseen.filter(~registry.seen(version).includes_labels_of(unseen))
    audit = unseen.filter(pc.field("label_source") == "audit")
    from_files = unseen.filter(pc.field("label_source") == "given").sort_by("text_key")
    from_files = from_files.select(held_out.column_names)[:MOST_CALIBRATION_ROWS]
    labelled = pa.concat_tables([held_out, from_files])
    labelled = labelled.filter(first_of_each(labelled["text_key"].to_numpy()))
    return trend(posts, classes, labelled, audit, every, by)


def _classes(registry: Registry, version: str) -> list[str]:
    return registry.about(version)["stages"]["dataset"]["classes"]


def _held_out(registry: Registry, version: str, classes: list[str]) -> pa.Table:
    """The version's dev and out-of-fold rows. The order of their keys is a random one."""
    judge = registry.judge(version)
    rows = judge.held_out.sort_by("text_key")[:MOST_CALIBRATION_ROWS]
    honest, probabilities = judge.probabilities(rows)
    return pa.table(
        {"text_key": rows["text_key"], "given_label": rows["label"]}
        | {f"p_{name}": probabilities[:, at] for at, name in enumerate(classes)}
    ).filter(honest)


def _scored_posts(registry: Registry, version: str, columns: list[str]) -> pa.Table:
    project, lake = registry.project, registry.lake
    stored = lake.manifest(f"models/{registry.name}/predictions")
    if stored and stored.facts["predictions"]["version"] == version:
        posts = lake.read(stored, "posts", columns)
        if set(posts.column_names) == set(columns):  # release 0.1.0 stored fewer
            return posts
    targets = project.model(registry.name).corpora
    corpora = {name: lake.manifest(f"corpora/{name}/clean") for name in targets}
    model = registry.load(version, scoring=True)
    todo = list(batches(lake, {name: clean for name, clean in corpora.items() if clean}))
    scored = (score(lake, model, batch) for batch in progress(todo, "scoring"))
    return pa.concat_tables(table.select(columns) for table in scored)
