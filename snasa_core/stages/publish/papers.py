"""table: one of the papers' tables, beside our figures. page: all of them, as Markdown."""

from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.engine.work import Stage, Work
from snasa_core.papers.counting import corpus_figures
from snasa_core.papers.experiments import FIGURE, PREFIX, STAND_INS, TABLES, Row
from snasa_core.papers.markdown import INTRODUCTION, section
from snasa_core.project.lake import Lake, Manifest
from snasa_core.project.registry import Registry
from snasa_core.reports.charts import epoch_charts
from snasa_core.reports.pages import cross_validated
from snasa_core.stages.publish.results import completed

PAGE_PATH = "reports/papers.md"
CELLS = pa.schema(
    dict.fromkeys(["row", "measure"], pa.string())
    | dict.fromkeys(["paper", "ours", "low", "high", "seconds"], pa.float64())
    | {"notes": pa.list_(pa.string())}
)


def needed(name: str) -> list[str]:
    """The paths of the steps that a table reads."""
    table = TABLES[name]
    evaluations = [f"models/{one.name}/evaluation" for one in table.experiments]
    return list(dict.fromkeys(evaluations or (f"corpora/{PREFIX}{c}/clean" for c in table.corpora)))


def build(work: Work) -> None:
    table, stored, cells = TABLES[work.name], {one.step: one for one in work.inputs}, []
    for row in table.rows:
        used = [row.corpus, *(helper for one in row.experiments for helper in one.helpers)]
        notes = [
            *row.notes,
            *(STAND_INS[corpus] for corpus in dict.fromkeys(used) if corpus in STAND_INS),
        ]
        found: dict[str, Any] = {}
        if clean := stored.get(f"corpora/{PREFIX}{row.corpus}/clean"):
            posts = work.lake.read(clean, "posts", ["text", "clean", "label", "file"])
            found = corpus_figures(posts, row.title)
        elif row.experiments and all(
            f"models/{e.name}/evaluation" in stored for e in row.experiments
        ):
            found = _scores(work, row)
        for measure, paper in zip_longest(table.measures, row.published):
            cells.append(
                {"row": row.title, "measure": measure, "paper": paper, "ours": found.get(measure)}
                | {end: found.get(f"{measure}_{end}") for end in ("low", "high")}
                | {"seconds": found.get("seconds"), "notes": notes + found.get("notes", [])}
            )
    work.write("cells", pa.Table.from_pylist(cells, CELLS))
    if work.name == FIGURE and work.inputs:
        work.carry("history")


def _scores(work: Work, row: Row) -> dict[str, Any]:
    """In percent. Over several seeds, the mean of each figure and of each end of its interval."""
    runs, notes = [], []
    for experiment in row.experiments:
        model = work.project.model(experiment.name)
        stages = ("dataset", *model.stages, "evaluation")
        found = (work.lake.manifest(f"models/{experiment.name}/{stage}") for stage in stages)
        *before, evaluation = filter(None, found)
        scores = work.lake.read(evaluation, "scores").to_pylist()[0]
        about = Registry(work.project, experiment.name).about(
            evaluation.facts["evaluation"]["version"]
        )
        runs.append(
            {name: 100 * value for name, value in scores.items() if isinstance(value, float)}
            | {"seconds": about["seconds"] + sum(one.seconds for one in before)}
        )
        if about["stages"]["dataset"]["left_out"].get("not in the sample"):
            notes.append(f"Trained on a sample of {model.sample:,} rows, to fit a CPU.")
        if cross_validated(completed(scores)):
            notes.append("Scored by cross-validation, as its labels are few.")
        if type(model)(**experiment.declaration) != model:
            notes.append("Its settings were changed in snasa.toml.")
    means = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
    return means | {"notes": list(dict.fromkeys(notes))}


def build_page(work: Work) -> None:
    for path, text in page_files(work.lake, work.inputs).items():
        work.lake.write(path, text.encode())
        work.files.append(path)


def page_files(lake: Lake, tables: list[Manifest]) -> dict[str, str]:
    """The page of these tables, and its charts, by their paths in the lake."""
    sections, files = [INTRODUCTION], {}
    for table in tables:
        name = table.step.split("/")[1]
        sections.append(section(TABLES[name], lake.read(table, "cells").to_pylist()))
        if "history" in table.tables:
            charts = epoch_charts(lake.read(table, "history").to_pylist())
            for (title, svg), short in zip(charts.items(), ("loss", "accuracy"), strict=True):
                files[f"reports/papers-{short}.svg"] = svg
                sections.append(f"![{title}](papers-{short}.svg)\n")
    return {PAGE_PATH: "\n".join(sections)} | files


TABLE = Stage("table", 1, build, lambda project, name: repr(TABLES[name]), partial=True)
PAGE = Stage("page", 2, build_page, partial=True)
