"""table: one of the papers' tables, beside our figures. page: all of them, as Markdown."""

from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.engine.needs import output_of
from snasa_core.engine.stage import NoFacts, Stage
from snasa_core.engine.work import Work
from snasa_core.papers.counting import corpus_figures
from snasa_core.papers.experiments import FIGURE, PREFIX, STAND_INS, TABLES, Row
from snasa_core.papers.markdown import INTRODUCTION, section
from snasa_core.project.config import Config
from snasa_core.project.lake import Lake, Manifest
from snasa_core.project.registry import Registry
from snasa_core.reports.charts import epoch_charts
from snasa_core.reports.pages import cross_validated
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.model.trained import HISTORY
from snasa_core.stages.publish.results import completed

PAGE_PATH = "reports/papers.md"
CELLS = pa.schema(
    dict.fromkeys(["row", "measure"], pa.string())
    | dict.fromkeys(["paper", "ours", "low", "high", "seconds"], pa.float64())
    | {"notes": pa.list_(pa.string())}
)


def experiments_of(config: Config, table: str) -> list[str]:
    return list(dict.fromkeys(one.name for one in TABLES[table].experiments))


def counted_corpora(config: Config, table: str) -> list[str]:
    """The corpora that a table describes, if it has no experiments."""
    if TABLES[table].experiments:
        return []
    return list(dict.fromkeys(f"{PREFIX}{corpus}" for corpus in TABLES[table].corpora))


def build(work: Work) -> NoFacts:
    table = TABLES[work.name]
    cleaned = work.inputs_from(CLEAN.name)
    evaluations = work.inputs_from(EVALUATION.name)
    cells = []
    for row in table.rows:
        used = [row.corpus, *(helper for one in row.experiments for helper in one.helpers)]
        notes = [
            *row.notes,
            *(STAND_INS[corpus] for corpus in dict.fromkeys(used) if corpus in STAND_INS),
        ]
        found: dict[str, Any] = {}
        clean = cleaned.get(f"{PREFIX}{row.corpus}")
        if clean:
            posts = work.lake.read(clean, "posts", ["text", "clean", "label", "file"])
            found = corpus_figures(posts, row.title)
        elif row.experiments and all(one.name in evaluations for one in row.experiments):
            found = _scores(work, row, evaluations)
        for measure, paper in zip_longest(table.measures, row.published):
            cells.append(
                {
                    "row": row.title,
                    "measure": measure,
                    "paper": paper,
                    "ours": found.get(measure),
                    "low": found.get(f"{measure}_low"),
                    "high": found.get(f"{measure}_high"),
                    "seconds": found.get("seconds"),
                    "notes": notes + found.get("notes", []),
                }
            )
    work.write("cells", cells)
    if work.name == FIGURE and work.inputs:
        work.write("history", work.read("history"))
    return NoFacts()


def _scores(work: Work, row: Row, evaluations: dict[str, Manifest]) -> dict[str, Any]:
    """A row's scores in percent. Over several seeds, each figure and interval end is the mean."""
    runs = []
    notes = []
    for experiment in row.experiments:
        model = work.project.model(experiment.name)
        evaluation = evaluations[experiment.name]
        scores = work.lake.read(evaluation, "scores").to_pylist()[0]
        version = EVALUATION.facts_in(evaluation.facts).version
        about = Registry(work.project, experiment.name).about(version)
        runs.append(
            {name: 100 * value for name, value in scores.items() if isinstance(value, float)}
            | {"seconds": about.seconds + about.preparation_seconds}
        )
        if DATASET.facts_in(about.stages).left_out.get("not in the sample"):
            notes.append(f"Trained on a sample of {model.sample:,} rows, to fit a CPU.")
        if cross_validated(completed(scores)):
            notes.append("Scored by cross-validation, as its labels are few.")
        if type(model)(**experiment.declaration) != model:
            notes.append("Its settings were changed in snasa.toml.")
    means = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
    return means | {"notes": list(dict.fromkeys(notes))}


def build_page(work: Work) -> NoFacts:
    for path, text in page_files(work.lake, work.inputs).items():
        work.lake.write(path, text.encode())
        work.files.append(path)
    return NoFacts()


def page_files(lake: Lake, tables: list[Manifest]) -> dict[str, str]:
    """The page of these tables, and its charts, by their paths in the lake."""
    sections = [INTRODUCTION]
    files = {}
    for table in tables:
        sections.append(section(TABLES[table.owner], lake.read(table, "cells").to_pylist()))
        if "history" in table.tables:
            charts = epoch_charts(lake.read(table, "history").to_pylist())
            for (title, svg), short in zip(charts.items(), ("loss", "accuracy"), strict=True):
                files[f"reports/papers-{short}.svg"] = svg
                sections.append(f"![{title}](papers-{short}.svg)\n")
    return {PAGE_PATH: "\n".join(sections)} | files


TABLE = Stage(
    name="table",
    area="papers",
    version=1,
    description=(
        "A table of one of the two papers. One row per cell: the paper's figure, and ours with "
        "its 95% interval."
    ),
    build=build,
    needs=[output_of(EVALUATION, experiments_of), output_of(CLEAN, counted_corpora)],
    settings=lambda project, name: repr(TABLES[name]),
    tables={"cells": CELLS, "history": HISTORY},
    facts=NoFacts,
    partial=True,
)
PAGE = Stage(
    name="page",
    area="papers",
    version=2,
    description="All the rebuilt tables, as one Markdown page.",
    build=build_page,
    needs=[output_of(TABLE, lambda config, name: dict.fromkeys(config.reproduce.tables))],
    facts=NoFacts,
    applies=lambda config, name: bool(config.reproduce.tables),
    partial=True,
)
