"""A target with next to no labels: its helpers' rows stand in, for an encoder to carry over."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.ingestion import supplied_split
from snasa_core.data.splits import Dataset
from snasa_core.engine.work import Work
from snasa_core.project.config import ModelConfig

BORROW_BELOW = 100  # labelled rows; with fewer, an encoder learns from its helpers' labels
MOST_BORROWED = {"train": 8000, "dev": 1000, "test": 2000}  # rows of each helper
MOST_INTENDED = 20_000
log = logging.getLogger(__name__)


def may_borrow(model: ModelConfig) -> bool:
    return bool(
        model.encoder_name and model.helpers and model.kind != "lstm" and not model.parallel
    )


def must_borrow(model: ModelConfig, labelled: Iterable[pa.Table]) -> bool:
    """`labelled` are the targets' labelled posts."""
    if not may_borrow(model):
        return False
    files = (file for posts in labelled for file in posts["file"].to_pylist())
    return sum(supplied_split(file) != "test" for file in files) < BORROW_BELOW


def borrowed(work: Work, dataset: Dataset) -> Dataset:
    """The labelled rows, with the helpers' sampled. The targets' texts are kept as `intended`."""
    model = work.project.model(work.name)
    log.info("%s: too few labels of its own; learning from %s", work.name, ", ".join(model.helpers))
    own = pc.field("corpus").isin(model.corpora)
    work.write("intended", dataset.splits["train"].filter(own).select(["clean"])[:MOST_INTENDED])
    splits = {}
    for name, table in dataset.splits.items():
        table = table.filter(table["label"].is_valid())
        lent = (table.filter(pc.field("corpus") == corpus) for corpus in model.helpers)
        sampled = (rows.sort_by("text_key")[: MOST_BORROWED[name]] for rows in lent)
        splits[name] = pa.concat_tables([table.filter(own), *sampled])
    return replace(dataset, splits=splits)
