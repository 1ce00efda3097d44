"""predictions: one row per post of a model's target corpora, scored by the promoted version."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.corpus.posts import first_of_each
from snasa_core.errors import SnasaError
from snasa_core.evaluation import trends
from snasa_core.lake import Lake, Manifest, Part, fingerprint
from snasa_core.models.model import Model
from snasa_core.progress import progress
from snasa_core.project import Project
from snasa_core.registry import Registry
from snasa_core.stages.work import Jobs, Stage, Work

VERSION = 1
_DAILY_UP_TO = timedelta(days=90)


def jobs(work: Work) -> Jobs:
    promoted, *cleaned = work.inputs
    version, found = promoted.facts["promoted"]["version"], Jobs()
    model = cache(partial(Registry(work.project, work.name).load, version, scoring=True))

    def make(source: str, *job: Any) -> dict[str, list[Part]]:
        table = _score(work.lake, model(), *job)  # even if it is empty, which also counts as done
        return {"posts": [work.lake.write_part(f"{work.step.path}/posts", table, source)]}

    corpora = dict(zip(work.project.model(work.name).corpora, cleaned, strict=True))
    for job in _unscored(work.lake, corpora):
        corpus, part, keep, held = job
        mask = hashlib.sha256(np.packbits(keep).tobytes()).hexdigest()
        source = fingerprint([VERSION, version, corpus, part.path, mask, held])
        found[source] = partial(make, source, *job)
    return found


def build(work: Work) -> None:
    version = work.found("promoted")["version"]
    about = Registry(work.project, work.name).about(version)
    work.do_jobs("scoring")
    posts = work.lake.read(work.manifest(), "posts", [*trends.COLUMNS[:-1], "confidence"])
    work.write("drift", pa.Table.from_pylist(_drift(posts, about)))
    dated = posts.filter(posts["time"].is_valid())
    first, last = pc.min_max(dated["time"]).as_py().values()
    every = "week" if len(dated) and last - first > _DAILY_UP_TO else "day"
    work.write("trend", _trend(dated, about, every))
    work.facts |= {"model": work.name, "version": version, "posts": len(posts), "every": every}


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
        todo = list(_unscored(lake, {c: clean for c, clean in corpora.items() if clean}))
        scored = (_score(lake, model, *job) for job in progress(todo, "scoring"))
        posts = pa.concat_tables(table.select(trends.COLUMNS) for table in scored)
    if posts["time"].null_count == len(posts):
        raise SnasaError(
            f"No post of {name} has a time. Add files with a time column (--time-column names it)."
        )
    table = _trend(posts, registry.about(version), every, by)
    return table.append_column("version", pa.repeat(version, len(table)))


def _unscored(
    lake: Lake, corpora: dict[str, Manifest]
) -> Iterator[tuple[str, Part, np.ndarray, bool]]:
    """Each part, the mask of its posts that no earlier part has, and whether its file is held."""
    for corpus, clean in corpora.items():
        parts = clean.tables["posts"]
        keys = [lake.read_part(part, ["row_key", "file"]) for part in parts]
        first = first_of_each(pa.concat_tables(keys)["row_key"].to_numpy())
        masks = np.split(first, np.cumsum([part.rows for part in parts])[:-1])
        held = clean.facts["raw"].get("held", [])
        for part, rows, mask in zip(parts, keys, masks, strict=True):
            yield corpus, part, mask, bool(part.rows) and rows["file"][0].as_py() in held


def _score(
    lake: Lake, model: Model, corpus: str, part: Part, keep: np.ndarray, held: bool
) -> pa.Table:
    posts = lake.read_part(part, ["id", "text", "time", "label", "extra", "file"]).filter(keep)
    scores = model.predict_table(posts["text"])
    return pa.table(
        {name: posts[name] for name in ("id", "text")}
        | dict(zip(scores.column_names, scores.columns, strict=True))
        | {
            "version": pa.repeat(model.about["version"], len(posts)),
            "time": posts["time"],
            "given_label": pa.nulls(len(posts), pa.string()) if held else posts["label"],
            "corpus": pa.repeat(corpus, len(posts)),
            "file": posts["file"],
            "extra": posts["extra"],
        }
    )


def _trend(posts: pa.Table, about: dict[str, Any], every: str, by: str | None = None) -> pa.Table:
    errors = np.array(about["held_out"]["confusion"])
    return trends.trend(posts, about["stages"]["dataset"]["classes"], errors, every, by)


def _drift(posts: pa.Table, about: dict[str, Any]) -> list[dict[str, Any]]:
    """The model's view of unlabelled posts, beside its view of held-out labelled rows."""
    then, classes = about["held_out"], about["stages"]["dataset"]["classes"]
    predicted = np.sum(then["confusion"], axis=0)
    rows = [
        {"posts": "held-out labelled rows", "n": int(predicted.sum())}
        | {"out_of_scope": then["out_of_scope"], "confidence": then["confidence"]}
        | {f"p_{c}": n / predicted.sum() for c, n in zip(classes, predicted, strict=True)}
    ]
    new = posts.filter(posts["given_label"].is_null())
    groups = {"unlabelled posts": new}
    if latest := pc.max(new["time"]).as_py():
        groups["their last 7 days"] = new.filter(pc.field("time") > latest - timedelta(days=7))
    for name, some in groups.items():
        if len(some):
            rows.append(
                {"posts": name, "n": len(some)}
                | {"out_of_scope": 1 - pc.mean(some["in_scope"]).as_py()}
                | {"confidence": pc.mean(some["confidence"]).as_py()}
                | {f"p_{c}": pc.mean(pc.equal(some["label"], c)).as_py() for c in classes}
            )
    return rows


PREDICTIONS = Stage("predictions", VERSION, build, jobs=jobs)
