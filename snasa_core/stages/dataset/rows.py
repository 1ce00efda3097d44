"""dataset: one model's train, dev and test rows. All that is fitted later sees only train."""

import hashlib
import logging
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.ingestion import KEYS
from snasa_core.data.keys import digest
from snasa_core.data.posts import class_counts, extra_column, label_keys
from snasa_core.data.splits import SPLITS, sampled, split
from snasa_core.engine.work import Stage, Work
from snasa_core.project import Project
from snasa_core.project.config import ModelConfig
from snasa_core.project.lake import Lake, Manifest, fingerprint
from snasa_core.readers.labels import ordered
from snasa_core.settings import libraries
from snasa_core.stages.corpus.answered import (
    Unlabelled,
    audited,
    corrected,
    unused_answers,
    usable_posts,
)
from snasa_core.stages.corpus.clean import cleaner_for
from snasa_core.stages.dataset.borrowing import borrowed, may_borrow, must_borrow
from snasa_core.stages.dataset.sufficiency import require_enough, require_labels

EXAMPLES = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "clean": pa.string(),
        "label": pa.string(),
        "given_label": pa.string(),  # as its file has it; null if only a review labelled it
        "label_source": pa.string(),  # given, review, emoji or teacher; null with no label
        "weight": pa.float32(),
        "corpus": pa.string(),
        "helper": pa.bool_(),
        "file": pa.string(),
        "line": pa.int64(),
        "mixing": pa.float32(),
        "translation": pa.string(),  # only where a teacher reads one
    }
    | dict.fromkeys(KEYS, pa.int64())
)
VERSION = 3
GROWTH = 0.1
log = logging.getLogger(__name__)


def settings(project: Project, name: str) -> object:
    model = project.model(name)
    split = model.corpora + model.helpers * may_borrow(model)
    shares = [project.corpus(c).model_dump(include={"dev_share", "test_share"}) for c in split]
    cleaner = [cleaner_for(project, model.corpora).settings(), libraries.for_text()]
    own = model.model_dump(include={"corpora", "helpers", "parallel", "sample"})
    return [own, shares, cleaner, _wanted(model), may_borrow(model), bool(model.teacher)]


def build(work: Work) -> None:
    project, model = work.project, work.project.model(work.name)
    cleaned = dict(zip(model.corpora + model.helpers, work.inputs, strict=True))
    borrows = must_borrow(
        model, (usable_posts(work.lake, cleaned[c], "none") for c in model.corpora)
    )
    rows = {name: _examples(work, name, clean, borrows) for name, clean in cleaned.items()}
    known = np.unique(np.concatenate([label_keys(table) for table in rows.values()]))
    work.memo["settings"] = fingerprint(settings(project, work.name))
    audits = pa.concat_tables(audited(work.lake, cleaned[name]) for name in model.corpora)
    work.memo["labelled"] = fingerprint([VERSION, *map(_labelled_hash, rows.values())])
    work.memo["answers"] = [part.path for one in work.inputs for part in one.tables["answers"]]
    if work.last and _little_is_new(work, work.last, known):
        work.tables, work.facts = work.last.tables, work.last.facts["dataset"]
        return
    # The corpora whose labels set the classes, and give dev and test rows.
    leading = model.helpers if borrows else model.corpora
    classes = ordered(c for name in leading for c in class_counts(rows[name]["label"]))
    require_labels(work, cleaned, rows, classes, leading)
    in_classes = pc.field("label").isin(classes) | pc.field("label").is_null()
    usable = {name: table.filter(in_classes) for name, table in rows.items()}
    targets = [usable[name] for name in (cleaned if borrows else model.corpora)]
    dataset = split(targets, [] if borrows else [usable[name] for name in model.helpers], audits)
    if borrows:
        dataset = borrowed(work, dataset)
    if model.sample:
        dataset = sampled(dataset, model.sample, keep_texts=bool(model.vector_method))
    require_enough(work, dataset, classes, leading)

    for name in SPLITS:
        work.write(name, dataset.splits[name])
    shown = ["corpus", "file", "line", "id", "text", "label", "outcome", "split", "text_key"]
    work.write("conflicts", dataset.conflicts.select(shown))
    work.write("known", pa.table({"label_key": known}))
    other = sum(len(rows[name]) - len(usable[name]) for name in rows)
    parts = {name: table.filter(~pc.field("helper")) for name, table in dataset.splits.items()}
    parts["helpers"] = dataset.splits["train"].filter(pc.field("helper"))
    balance = {name: class_counts(table["label"]) for name, table in parts.items() if len(table)}
    if tied := dataset.left_out["tied labels"]:
        log.info("%s: %d rows with tied labels are left out; see `conflicts`", work.name, tied)
    work.facts |= {
        "classes": classes,
        "borrowed_from": model.helpers if borrows else [],
        "balance": balance,
        "unused_answers": [
            place
            for name in model.corpora
            for place in unused_answers(work.lake, cleaned[name], dataset.splits["train"])
        ],
        "reviewed": len(dataset.splits["train"].filter(pc.field("label_source") == "review")),
        "left_out": dict(dataset.left_out + Counter({"a class that the target lacks": other})),
        "inputs": with_counts(_files(work.lake, cleaned), dataset.splits),
    }


def rows_fingerprint(rows: pa.Table) -> str:
    """Names a set of labelled rows. Scores are comparable only where this is the same."""
    return fingerprint(np.sort(label_keys(rows)).tolist())


def uses_emoji(model: ModelConfig) -> bool:
    return "emoji_labeled" in model.stages


def _wanted(model: ModelConfig) -> Unlabelled:
    if model.teacher or (model.vector_method and not model.vectors.file):
        return "all"
    return "with emoji" if uses_emoji(model) else "none"


def _labelled_hash(rows: pa.Table) -> str:
    rows = rows.filter(rows["label"].is_valid())
    keys = [
        label_keys(rows),
        rows["row_key"].to_numpy(),
        digest(rows["file"]),
        digest(rows["clean"]),
    ]
    return hashlib.sha256(np.stack(keys).tobytes()).hexdigest()


def _little_is_new(work: Work, last: Manifest, known: np.ndarray) -> bool:
    """Whether only unlabelled texts have been added, and too few to be worth a training."""
    if last.memo != work.memo or not work.lake.has_all(last.paths()):
        return False
    before = work.lake.read(last, "known")["label_key"].to_numpy()
    few = min(work.project.config.retrain.emoji_rows, GROWTH * len(before))
    return 0 < len(known) - len(before) < few and bool(np.isin(before, known).all())


def _examples(work: Work, corpus: str, clean: Manifest, borrows: bool) -> pa.Table:
    project, model = work.project, work.project.model(work.name)
    targets, wanted = model.corpora, _wanted(model)
    if borrows or model.teacher:
        wanted = "all" if corpus in targets else "none"
    parallel = model.parallel if corpus in targets else None
    posts = usable_posts(work.lake, clean, wanted, *["extra"] * bool(parallel))
    posts = corrected(project, work.name, corpus, clean, posts)
    columns = dict(zip(posts.column_names, posts.columns, strict=True)) | {
        "weight": pa.repeat(1.0, len(posts)),
        "corpus": pa.repeat(corpus, len(posts)),
        "helper": pa.repeat(corpus not in targets and not borrows, len(posts)),
        "translation": extra_column(posts, parallel) if parallel else pa.nulls(len(posts)),
    }
    # A model has one cleaner for all its targets, and must train on what that one gives.
    cleaner = cleaner_for(project, targets)
    if corpus in targets and cleaner.settings() != cleaner_for(project, [corpus]).settings():
        columns["clean"] = cleaner(posts["text"].combine_chunks()).join()
    examples = pa.table([columns[name] for name in EXAMPLES.names], schema=EXAMPLES)
    return examples.append_column("split", posts["split"])


def _files(lake: Lake, cleaned: dict[str, Manifest]) -> list[dict[str, Any]]:
    return [
        {"corpus": corpus, **file}
        for corpus, clean in cleaned.items()
        for file in lake.read(clean, "files", ["file", "sha256", "rows"]).to_pylist()
    ]


def with_counts(files: list[dict[str, Any]], splits: dict[str, pa.Table]) -> list[dict[str, Any]]:
    """Each file with how many rows it gives to these splits, less the files that give none."""
    counts = {
        name: Counter(zip(rows["corpus"].to_pylist(), rows["file"].to_pylist(), strict=True))
        for name, rows in splits.items()
    }
    counted = [
        file | {name: found[file["corpus"], file["file"]] for name, found in counts.items()}
        for file in files
    ]
    return [file for file in counted if any(file[name] for name in SPLITS)]


DATASET = Stage("dataset", VERSION, build, settings)
