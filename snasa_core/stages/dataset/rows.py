"""dataset: one model's train, dev and test rows. All that is fitted later sees only train."""

import hashlib
import logging
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.data.keys import digest
from snasa_core.data.posts import class_counts, extra_column, label_keys
from snasa_core.data.splits import SPLITS, Draw, sampled, split, supplied_splits
from snasa_core.engine.needs import output_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Output, Work
from snasa_core.fitting.examples import EXAMPLES, Unlabelled, unlabelled_wanted
from snasa_core.fitting.preparation import classes_table
from snasa_core.fitting.prior.tables import WEAK, can_start, rows_learned_from
from snasa_core.models.about import InputFile
from snasa_core.project import Project
from snasa_core.project.config import Config, ModelConfig
from snasa_core.project.lake import Lake, Manifest, fingerprint
from snasa_core.settings import libraries
from snasa_core.settings.kinds import KINDS
from snasa_core.stages.corpus.answered import (
    audited,
    corrected,
    unused_answers,
    usable_posts,
)
from snasa_core.stages.corpus.clean import CLEAN, cleaner_for
from snasa_core.stages.corpus.raw import quarantined_files
from snasa_core.stages.dataset import sufficiency, unjudged

CONFLICTS = ["corpus", "file", "line", "id", "text", "label", "outcome", "split", "text_key"]
GROWTH = 0.1  # of the rows; so many new unlabelled texts are worth a training
_TIED = (
    "%s: %d rows are left out because their copies have other labels; the dataset's `conflicts` "
    "table lists them. To correct a label, change it in its file or on a review sheet"
)
log = logging.getLogger(__name__)


class DatasetFacts(BaseModel):
    classes: list[str]
    shortage: str | None = None  # what its labels lack, if they are too few to hold any out
    weak_labels: int = 0
    borrowed_from: list[str] = []  # In release 0.1.0, these helpers' rows stood in as its own.
    balance: dict[str, dict[str, int]]  # the rows of each class, in each split and the helpers
    unused_answers: list[str]  # places in review sheets
    reviewed: int
    left_out: dict[str, int]  # rows, by reason
    inputs: list[InputFile]


def targets_of(config: Config, name: str) -> list[str]:
    return config.models[name].corpora


def corpora_of(config: Config, name: str) -> list[str]:
    return config.models[name].corpora + config.models[name].helpers


def settings(project: Project, name: str) -> object:
    model = project.model(name)
    return [
        model.model_dump(include={"corpora", "helpers", "parallel", "sample"}),
        [
            project.corpus(one).model_dump(include={"dev_share", "test_share"})
            for one in model.corpora
        ],
        cleaner_for(project, model.corpora).settings(),
        [_wanted(model), bool(model.teacher), "bundled" in model.lexicons],
        [KINDS[model.kind].ready_below > 0, KINDS[model.kind].self_trained_below],
        unjudged.lenders(project, name),
        sufficiency.own_classes(project, name),
    ]


def settings_mark(project: Project, name: str) -> str:
    """The sensor compares it with the stored one, to tell new settings from new rows."""
    return fingerprint([settings(project, name), DATASET.libraries(project, name)])


def build(work: Work) -> DatasetFacts:
    model = work.project.model(work.name)
    cleaned = work.inputs_from(CLEAN.name)
    sufficiency.require_posts(work, cleaned)
    rows = {
        name: _examples(work, name, clean, _wanted_of(model, name))
        for name, clean in cleaned.items()
    }
    weak = unjudged.settled_weak_labels(work.lake, [cleaned[name] for name in model.corpora])
    known = np.unique(np.concatenate([*map(label_keys, rows.values()), unjudged.weak_keys(weak)]))
    work.memo = {
        "settings": settings_mark(work.project, work.name),
        "test_shares": {name: work.project.corpus(name).test_share for name in cleaned},
        "labelled": fingerprint([work.rules, *map(_labelled_hash, rows.values())]),
        "quarantined": [quarantined_files(one).to_pylist() for one in cleaned.values()],
        "weak": fingerprint(np.sort(label_keys(weak)).tolist()),
        "answers": [part.path for one in cleaned.values() for part in one.tables["answers"]],
    }
    if work.last and _little_is_new(work, work.last, known):
        work.tables = work.last.tables
        return DATASET.facts_in(work.last.facts)

    lenders = unjudged.lenders(work.project, work.name)
    classes = sufficiency.classes_for(
        work,
        pa.concat_tables(rows[name].select(["label"]) for name in model.corpora)["label"],
        weak=list(class_counts(weak["label"])),
        lent=[label for name in lenders for label in class_counts(rows[name]["label"])],
    )
    sufficiency.require_shared_classes(work, rows, classes)
    in_classes = (
        pc.field("label").isin(pa.array(classes, pa.string())) | pc.field("label").is_null()
    )
    usable = {name: table.filter(in_classes) for name, table in rows.items()}
    audits = pa.concat_tables(audited(work.lake, cleaned[name]) for name in model.corpora)
    targets = [usable[name] for name in model.corpora]
    dataset = split(targets, [usable[name] for name in model.helpers], audits)
    if model.sample:
        dataset = sampled(dataset, model.sample, keep_texts=bool(model.vector_method))
    lack = sufficiency.shortage_of(model, dataset, classes)

    def free_posts() -> pa.Table:
        posts = (_examples(work, name, cleaned[name], "all") for name in model.corpora)
        return unjudged.free_posts(pa.concat_tables(posts), dataset, audits)

    teaching = unjudged.tables_for(work, dataset, free_posts, weak, classes, starts=bool(lack))
    if lack:
        if len(classes) < 2 or model.teacher or not can_start(model, classes, teaching):
            raise sufficiency.no_start(work, cleaned, classes, lack)
        # Until a trial can judge them, helpers and unlabelled posts teach only through the prior.
        wanted = pc.field("label").is_valid() | bool(model.vector_method)
        own = dataset.splits["train"].filter(~pc.field("helper") & wanted)
        dataset = replace(dataset, splits=dataset.splits | {"train": own})

    for name in SPLITS:
        work.write(name, dataset.splits[name])
    for name, table in teaching.items():
        work.write(name, table)
    work.write("dropped", dataset.dropped)
    work.write("classes", classes_table(classes))
    work.write("conflicts", dataset.conflicts.select(CONFLICTS))
    work.write("known", pa.table({"label_key": known}))
    if tied := dataset.left_out["tied labels"]:
        log.info(_TIED, work.name, tied)
    train = dataset.splits["train"]
    learned = rows_learned_from(dataset.splits | teaching)
    by_machine = pc.field("label_source") == WEAK
    other_class = sum(len(rows[name]) - len(usable[name]) for name in rows)
    return DatasetFacts(
        classes=classes,
        shortage=lack,
        weak_labels=len(teaching["weak"].filter(by_machine)) if "weak" in teaching else 0,
        balance=_balance(dataset.splits),
        unused_answers=[
            place
            for name in model.corpora
            for place in unused_answers(work.lake, cleaned[name], train)
        ],
        reviewed=len(train.filter(pc.field("label_source") == "review")),
        left_out=dataset.left_out + Counter({"a class that the target lacks": other_class}),
        inputs=with_counts(_files(work.lake, cleaned), dataset.splits | {"train": learned}),
    )


def draw_of(project: Project, corpus: str) -> Draw:
    """How to split a corpus, so that its rows stay where any model's last dataset has them.

    Only a change of `test_share` moves rows that have trained.
    """
    config, lake = project.corpus(corpus), project.lake
    own = (pc.field("corpus") == corpus) & pc.field("label").is_valid() & ~pc.field("helper")
    columns = ["corpus", "file", "label", "helper", "text_key"]
    was_drawn = False
    trained = [np.empty(0, np.int64)]
    for model in project.config.models:
        last = DATASET.stored(lake, model) if corpus in corpora_of(project.config, model) else None
        if not last or not lake.has_all(last.paths()):
            continue
        test = lake.read(last, "test", columns).filter(own)
        was_drawn |= "train" in supplied_splits(test)
        if last.memo.get("test_shares", {}).get(corpus, config.test_share) == config.test_share:
            trained.append(lake.read(last, "train", columns).filter(own)["text_key"].to_numpy())
    return Draw(config.dev_share, config.test_share, was_drawn, np.concatenate(trained))


def _balance(splits: dict[str, pa.Table]) -> dict[str, dict[str, int]]:
    parts = {name: table.filter(~pc.field("helper")) for name, table in splits.items()}
    parts["helpers"] = splits["train"].filter(pc.field("helper"))
    return {name: class_counts(table["label"]) for name, table in parts.items() if len(table)}


def rows_fingerprint(rows: pa.Table) -> str:
    """Names a set of labelled rows. Scores are comparable only where this is the same."""
    return fingerprint(np.sort(label_keys(rows)).tolist())


def _wanted(model: ModelConfig) -> Unlabelled:
    return "all" if model.teacher else unlabelled_wanted(model)


def _wanted_of(model: ModelConfig, corpus: str) -> Unlabelled:
    """A teacher labels only the targets' posts."""
    return "none" if model.teacher and corpus not in model.corpora else _wanted(model)


def _labelled_hash(rows: pa.Table) -> str:
    rows = rows.filter(rows["label"].is_valid())
    keys = [
        label_keys(rows),
        rows["row_key"].to_numpy(),
        digest(rows["file"]),
        digest(rows["clean"]),
    ]
    return hashlib.sha256(np.stack(keys).tobytes()).hexdigest()


def learns_from_every_post(dataset: Manifest) -> bool:
    """Whether any new post is worth a training, as it is for a model with too few labels."""
    return "intended" in dataset.tables and bool(DATASET.facts_in(dataset.facts).shortage)


def _little_is_new(work: Work, last: Manifest, known: np.ndarray) -> bool:
    """Whether only unlabelled texts have been added, and too few to be worth a training."""
    if last.memo != work.memo or not work.lake.has_all(last.paths()):
        return False
    if learns_from_every_post(last):
        return False
    before = work.lake.read(last, "known")["label_key"].to_numpy()
    few = min(work.project.config.retrain.emoji_rows, GROWTH * len(before))
    return 0 < len(known) - len(before) < few and bool(np.isin(before, known).all())


def _examples(work: Work, corpus: str, clean: Manifest, wanted: Unlabelled) -> pa.Table:
    project, model = work.project, work.project.model(work.name)
    targets = model.corpora
    parallel = model.parallel if corpus in targets else None
    posts = usable_posts(work.lake, clean, wanted, *(["extra"] if parallel else []))
    posts = corrected(project, clean, posts, draw_of(project, corpus))
    columns = dict(zip(posts.column_names, posts.columns, strict=True)) | {
        "weight": pa.repeat(1.0, len(posts)),
        "corpus": pa.repeat(corpus, len(posts)),
        "helper": pa.repeat(corpus not in targets, len(posts)),
        "translation": extra_column(posts, parallel) if parallel else pa.nulls(len(posts)),
    }
    # A model has one cleaner for all its targets, and must train on what that one gives.
    cleaner = cleaner_for(project, targets)
    if corpus in targets and cleaner.settings() != cleaner_for(project, [corpus]).settings():
        cleaned = (cleaner(texts).join().cast(pa.string()) for texts in posts["text"].chunks)
        columns["clean"] = pa.chunked_array(cleaned, pa.string())
    examples = pa.table([columns[name] for name in EXAMPLES.names], schema=EXAMPLES)
    return examples.append_column("split", posts["split"])


def _files(lake: Lake, cleaned: dict[str, Manifest]) -> list[InputFile]:
    return [
        InputFile(corpus=corpus, **file)
        for corpus, clean in cleaned.items()
        for file in lake.read(clean, "files", ["file", "sha256", "rows"]).to_pylist()
        if file["rows"]
    ]


def with_counts(files: list[InputFile], splits: dict[str, pa.Table]) -> list[InputFile]:
    """Each file with how many rows it gives to these splits, less the files that give none."""
    counts = {
        name: Counter(zip(rows["corpus"].to_pylist(), rows["file"].to_pylist(), strict=True))
        for name, rows in splits.items()
    }
    counted = [
        file.model_copy(update={name: counts[name][file.corpus, file.file] for name in splits})
        for file in files
    ]
    return [file for file in counted if file.train or file.dev or file.test]


def train_shares_no_text_with_dev_or_test(dataset: Output) -> str | None:
    """No training row is a duplicate or near-duplicate of a dev or test row."""
    held_out = pa.concat_tables(dataset.read(name, ["near_key"]) for name in ("dev", "test"))
    train = dataset.read("train", ["id", "near_key"])
    ids = train["id"].filter(np.isin(train["near_key"], held_out["near_key"]))
    if not len(ids):
        return None
    shown = ids[:10].to_pylist()
    return f"{len(ids):,} training rows of {dataset.name} are also in dev or test: {shown}."


DATASET: Stage[DatasetFacts] = Stage(
    name="dataset",
    area="models",
    version=6,
    description=(
        "One row per distinct training text; dev and test are tables beside it. Duplicates are "
        "collapsed, and conflicting labels settled by majority."
    ),
    build=build,
    needs=[output_of(CLEAN, corpora_of)],
    settings=settings,
    libraries=lambda project, name: libraries.for_text(),
    tables={
        **dict.fromkeys(SPLITS, EXAMPLES),
        "dropped": EXAMPLES,
        "classes": pa.schema({"label": pa.string()}),
        "conflicts": None,
        "known": pa.schema({"label_key": pa.int64()}),
        # These two are for the prior, and are there only if it has a use for them.
        "intended": EXAMPLES,
        "weak": EXAMPLES,
    },
    facts=DatasetFacts,
    for_training=["train", "dev", "dropped", "classes", "intended", "weak"],
    blocking=[train_shares_no_text_with_dev_or_test],
)
