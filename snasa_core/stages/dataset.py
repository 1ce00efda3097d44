"""dataset: one model's train, dev and test rows. All that is fitted later sees only train."""

import logging
from collections import Counter
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.config import ModelConfig
from snasa_core.corpus.ingestion import KEYS, class_counts, supplied_split
from snasa_core.corpus.keys import digest
from snasa_core.corpus.labels import ordered
from snasa_core.corpus.splits import SPLITS, Dataset, Shares, split
from snasa_core.errors import SnasaError
from snasa_core.lake import Lake, Manifest, fingerprint
from snasa_core.models.protocol import KINDS
from snasa_core.project import Project
from snasa_core.stages.clean import cleaner_for
from snasa_core.stages.raw import unused_files
from snasa_core.stages.step import Stage, Work
from snasa_core.text.emoji_map import may_have_emoji

EXAMPLES = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "clean": pa.string(),
        "label": pa.string(),
        "label_source": pa.string(),  # given, emoji or teacher; null while there is no label
        "weight": pa.float32(),
        "corpus": pa.string(),
        "helper": pa.bool_(),
        "file": pa.string(),
        "line": pa.int64(),
        "mixing": pa.float32(),
    }
    | dict.fromkeys(KEYS, pa.int64())
)
FEWEST = 5  # training rows of each class, and dev and test rows of each target corpus
BORROW_BELOW = 100  # labelled rows; with fewer, an encoder learns from its helpers' labels
MOST_BORROWED = {"train": 8000, "dev": 1000, "test": 2000}  # rows of each helper
MOST_INTENDED = 20_000
Unlabelled = Literal["none", "with emoji", "all"]
log = logging.getLogger(__name__)
_ADDED = ("label_source", "weight", "corpus", "helper")


def settings(project: Project, name: str) -> object:
    model = project.model(name)
    shares = [
        project.corpus(c).model_dump(include={"dev_share", "test_share"}) for c in model.corpora
    ]
    cleaner = cleaner_for(project, model.corpora).settings()
    return [model.corpora, model.helpers, shares, cleaner, _wanted(model), bool(model.encoder_name)]


def usable_posts(lake: Lake, clean: Manifest, unlabelled: Unlabelled) -> pa.Table:
    """Labelled posts, and the unlabelled ones that are wanted. None from a held file."""
    columns = [name for name in EXAMPLES.names if name not in _ADDED]
    held = pa.array(clean.facts["raw"].get("held", []), pa.string())
    tables = []
    for part in clean.tables["posts"]:
        posts = lake.read_part(part, columns)
        wanted = pc.or_(posts["label"].is_valid(), unlabelled == "all")
        if unlabelled == "with emoji":
            wanted = pc.or_(wanted, may_have_emoji(posts["clean"]))
        tables.append(posts.filter(pc.and_not(wanted, pc.is_in(posts["file"], held))))
    return pa.concat_tables(tables)


def build(work: Work) -> None:
    project, model = work.project, work.project.model(work.name)
    cleaned = dict(zip(model.corpora + model.helpers, work.inputs, strict=True))
    borrows = _must_borrow(work, cleaned)
    rows = {name: _examples(work, name, clean, borrows) for name, clean in cleaned.items()}
    # The corpora whose labels set the classes, and give dev and test rows.
    leading = model.helpers if borrows else model.corpora
    classes = ordered(c for name in leading for c in class_counts(rows[name]["label"]))
    _require_labels(work, cleaned, rows, classes, leading)
    in_classes = pc.field("label").isin(classes) | pc.field("label").is_null()
    usable = {name: table.filter(in_classes) for name, table in rows.items()}
    targets = [
        (usable[name], Shares(project.corpus(name).dev_share, project.corpus(name).test_share))
        for name in (cleaned if borrows else model.corpora)
    ]
    dataset = split(targets, [] if borrows else [usable[name] for name in model.helpers])
    if borrows:
        dataset = _borrowed(work, dataset, rows)
    _require_enough(work, dataset, classes, leading)

    for name in SPLITS:
        work.write(name, dataset.splits[name])
    shown = ["corpus", "file", "line", "id", "text", "label", "outcome"]
    work.write("conflicts", dataset.conflicts.select(shown))
    known = np.unique(np.concatenate([label_keys(table) for table in rows.values()]))
    work.write("known", pa.table({"label_key": known}))
    work.memo["settings"] = fingerprint(settings(project, work.name))
    other = sum(len(rows[name]) - len(usable[name]) for name in rows)
    train = dataset.splits["train"]
    if tied := dataset.left_out["tied labels"]:
        log.info("%s: %d rows with tied labels are left out; see `conflicts`", work.name, tied)
    work.facts |= {
        "classes": classes,
        "borrowed_from": model.helpers if borrows else [],
        "balance": {
            name: class_counts(table.filter(~pc.field("helper"))["label"])
            for name, table in dataset.splits.items()
        }
        | (
            {"helpers": class_counts(train.filter(train["helper"])["label"])}
            if pc.any(train["helper"]).as_py()
            else {}
        ),
        "left_out": dict(dataset.left_out + Counter({"a class that the target lacks": other})),
        "inputs": _inputs(work.lake, cleaned, dataset),
    }


def label_keys(rows: pa.Table) -> np.ndarray:
    """A key for each text with its label. A row whose key is not `known` is new to the model."""
    labels = pc.dictionary_encode(rows["label"].fill_null("").combine_chunks())
    return rows["text_key"].to_numpy() ^ digest(labels.dictionary)[labels.indices.to_numpy()]


def rows_fingerprint(rows: pa.Table) -> str:
    """Names a set of labelled rows. Scores are comparable only where this is the same."""
    return fingerprint(np.sort(label_keys(rows)).tolist())


def uses_emoji(model: ModelConfig) -> bool:
    return "emoji_labeled" in KINDS[model.kind].stages


def _wanted(model: ModelConfig) -> Unlabelled:
    return "all" if model.teacher else "with emoji" if uses_emoji(model) else "none"


def _must_borrow(work: Work, cleaned: dict[str, Manifest]) -> bool:
    model = work.project.model(work.name)
    if not (model.encoder_name and model.helpers):
        return False
    files = (usable_posts(work.lake, cleaned[name], "none")["file"] for name in model.corpora)
    return (
        sum(supplied_split(f) != "test" for some in files for f in some.to_pylist()) < BORROW_BELOW
    )


def _borrowed(work: Work, dataset: Dataset, rows: dict[str, pa.Table]) -> Dataset:
    """For a target with next to no labels: a sample of its helpers' rows stands in for its own."""
    model = work.project.model(work.name)
    log.info("%s: too few labels of its own; learning from %s", work.name, ", ".join(model.helpers))
    own = pa.concat_tables(
        rows[name].select(["clean", "near_key", "text_key"]) for name in model.corpora
    )
    own = own.filter(~np.isin(own["near_key"], dataset.splits["test"]["near_key"]))
    work.write("intended", own.sort_by("text_key").select(["clean"])[:MOST_INTENDED])
    splits = {}
    for name, table in dataset.splits.items():
        table = table.filter(table["label"].is_valid()).sort_by("text_key")
        parts = (table.filter(pc.field("corpus") == corpus) for corpus in rows)
        splits[name] = pa.concat_tables(part[: MOST_BORROWED[name]] for part in parts)
    return Dataset(splits, dataset.conflicts, dataset.left_out)


def _examples(work: Work, corpus: str, clean: Manifest, borrows: bool) -> pa.Table:
    project, model = work.project, work.project.model(work.name)
    targets, wanted = model.corpora, _wanted(model)
    if borrows or model.teacher:
        wanted = "all" if corpus in targets else "none"
    posts = usable_posts(work.lake, clean, wanted)
    columns = dict(zip(posts.column_names, posts.columns, strict=True)) | {
        "label_source": pc.if_else(posts["label"].is_valid(), "given", None),
        "weight": pa.repeat(1.0, len(posts)),
        "corpus": pa.repeat(corpus, len(posts)),
        "helper": pa.repeat(corpus not in targets and not borrows, len(posts)),
    }
    # A model has one cleaner for all its targets, and must train on what that one gives.
    cleaner = cleaner_for(project, targets)
    if corpus in targets and cleaner.settings() != cleaner_for(project, [corpus]).settings():
        columns["clean"] = cleaner(posts["text"].combine_chunks()).join()
    return pa.table([columns[name] for name in EXAMPLES.names], schema=EXAMPLES)


def _inputs(lake: Lake, cleaned: dict[str, Manifest], dataset: Dataset) -> list[dict[str, object]]:
    """The files that gave rows, and how many to each split."""
    used: dict[tuple[str, str], dict[str, int]] = {}
    for name, table in dataset.splits.items():
        for row in table.group_by(["corpus", "file"]).aggregate([([], "count_all")]).to_pylist():
            counts = used.setdefault((row["corpus"], row["file"]), dict.fromkeys(SPLITS, 0))
            counts[name] = row["count_all"]
    return [
        {"corpus": corpus, **file, **used[corpus, file["file"]]}
        for corpus, clean in cleaned.items()
        for file in lake.read(clean, "files", ["file", "sha256", "rows"]).to_pylist()
        if (corpus, file["file"]) in used
    ]


def _require_labels(
    work: Work,
    cleaned: dict[str, Manifest],
    rows: dict[str, pa.Table],
    classes: list[str],
    targets: list[str],
) -> None:
    for name, clean in cleaned.items():
        found = class_counts(rows[name]["label"])
        unused = "".join(f"\n{message}" for message in unused_files(work.project, name, clean))
        if not clean.facts["raw"]["kept"]:
            raise SnasaError(
                f"Corpus {name} is empty. Add files with `snasa add {name} FILE`.{unused}"
            )
        if name in targets and not found:
            raise SnasaError(
                f"Corpus {name} has no labelled rows, so model {work.name} has nothing to learn "
                f"from. Add a labelled file (--label-column names its labels), borrow another "
                f"language's with `snasa add {work.name} --with CORPUS --encoder default`, or "
                f"remove [models.{work.name}] from snasa.toml.{unused}"
            )
        if len(classes) > 1 and found and not found.keys() & set(classes):
            raise SnasaError(
                f"Corpus {name} cannot help model {work.name}: its classes ({', '.join(found)}) "
                f"are none of {', '.join(classes)}. Rename them with a label_map, or remove it "
                "from the model's helpers."
            )
    if len(classes) < 2:
        raise SnasaError(
            f"Model {work.name} has a single class, {classes[0]}. Add rows of at least one other "
            f"with `snasa add {targets[0]} FILE`."
        )


def _require_enough(work: Work, dataset: Dataset, classes: list[str], targets: list[str]) -> None:
    left_out = "".join(f" Left out: {n:,} ({why})." for why, n in dataset.left_out.items())
    for corpus in targets:
        sizes = {
            name: len(table.filter(pc.field("corpus") == corpus)["label"].drop_null())
            for name, table in dataset.splits.items()
        }
        if min(sizes.values()) < FEWEST:
            raise SnasaError(
                f"Corpus {corpus} has too few labelled rows: {sizes['train']} train, "
                f"{sizes['dev']} dev and {sizes['test']} test, and each split needs {FEWEST}."
                f"{left_out} Add more (100 will do), or supply --dev and --test files. Texts that "
                "open with the same eight words count as near-duplicates, and share a split."
            )
    own = dataset.splits["train"].filter(~pc.field("helper"))
    counts = class_counts(own.group_by(["label", "near_key"]).aggregate([])["label"])
    for label in classes:
        if counts.get(label, 0) < FEWEST:
            raise SnasaError(
                f"Model {work.name} has too few distinct training rows of class {label}: "
                f"{counts.get(label, 0)}, and it needs {FEWEST}. Add more, or merge or drop the "
                f"class: add the file again with --label-map {label}=drop."
            )


DATASET = Stage("dataset", 2, build, settings)
