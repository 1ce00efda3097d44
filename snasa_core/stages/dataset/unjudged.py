"""The rows that a model's prior learns from: unlabelled posts, weak labels, and lent labels."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.copies import look_up
from snasa_core.data.posts import first_of_each, label_keys, majority, with_column
from snasa_core.data.splits import Dataset, near, supplied_splits
from snasa_core.data.taking import take
from snasa_core.engine.work import Work
from snasa_core.fitting.prior.tables import (
    FOREIGN,
    HELPER,
    MOST_WEAK,
    WEAK,
    learns_from_posts,
    sample_of_posts,
)
from snasa_core.fitting.sufficiency import own_labels
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Manifest
from snasa_core.stages.corpus.clean import weak_labels
from snasa_core.text.spelling import language_codes

GROWTH = 0.1  # A sample of posts is drawn again once it could be this much larger.
MOST_LENT = 8000  # rows of each helper


def tables_for(
    work: Work,
    dataset: Dataset,
    read_posts: Callable[[], pa.Table],
    weak: pa.Table,
    classes: list[str],
    starts: bool,
) -> dict[str, pa.Table]:
    """Those of the tables `intended` and `weak` that the model has a use for.

    `starts` says that its labels are too few to train on. Only then are the helpers' lent to it.
    """
    model = work.project.model(work.name)
    train = dataset.splits["train"]
    wants_posts = starts or learns_from_posts(model, len(own_labels(train)))
    if model.teacher or not (wants_posts or len(weak)):
        return {}
    posts = read_posts()
    tables = {"intended": _steady_sample(work, posts)} if wants_posts else {}
    taught = [_weak_rows(posts, weak, classes)]
    if starts:
        taught += _lent_rows(train, lenders(work.project, work.name))
    if any(map(len, taught)):
        tables["weak"] = pa.concat_tables(taught)
    return tables


def settled_weak_labels(lake: Lake, targets: list[Manifest]) -> pa.Table:
    """The `text_key` and `label` of each text, by the majority of its weak labels."""
    votes = pa.concat_tables(weak_labels(lake, clean) for clean in targets)
    winners = majority(votes.to_pandas(), "text_key")
    return pa.Table.from_pandas(winners, votes.schema, preserve_index=False)


def weak_keys(labels: pa.Table) -> np.ndarray:
    """A key for each text with its weak label, unlike that of a person's same label."""
    return ~label_keys(labels)


def free_posts(posts: pa.Table, dataset: Dataset, audited: pa.Table) -> pa.Table:
    """Each unlabelled text once, unless it is like a row that may judge the model."""
    own = dataset.splits["train"].filter(~pc.field("helper") & pc.field("label").is_valid())
    posts = posts.drop_columns("split")
    posts = posts.filter(posts["label"].is_null().to_numpy() & (supplied_splits(posts) == "train"))
    for judging in (own, dataset.splits["dev"], dataset.splits["test"], dataset.dropped, audited):
        posts = posts.filter(~near(posts, judging))
    return posts.filter(first_of_each(posts["text_key"].to_numpy()))


def _weak_rows(posts: pa.Table, labels: pa.Table, classes: list[str]) -> pa.Table:
    rows = with_column(posts, "label", look_up(labels, "text_key", "label", posts["text_key"]))
    rows = rows.filter(pc.field("label").isin(pa.array(classes, pa.string())))
    rows = take(rows, np.argsort(rows["text_key"].to_numpy())[:MOST_WEAK])
    return _from_source(rows, WEAK)


def lenders(project: Project, name: str) -> dict[str, str]:
    """The helpers whose labels can stand in for the targets' own, each with its `label_source`.

    Only an encoder can carry labels into another language.
    """
    model = project.model(name)

    def language(corpus: str) -> str:
        return language_codes(project.corpus(corpus).language)[0]

    own = set(map(language, model.corpora))
    found = {one: HELPER if language(one) in own else FOREIGN for one in model.helpers}
    has_encoder = model.encoder_name and model.takes_encoder
    return {one: source for one, source in found.items() if source == HELPER or has_encoder}


def _lent_rows(train: pa.Table, sources: dict[str, str]) -> list[pa.Table]:
    labelled = train.filter(train["label"].is_valid())
    return [
        _from_source(labelled.filter(pc.field("corpus") == corpus)[:MOST_LENT], source)
        for corpus, source in sources.items()
    ]


def _steady_sample(work: Work, posts: pa.Table) -> pa.Table:
    """The last sample while it will do, so that a few new posts do not bring a new training."""
    sample = sample_of_posts(posts)
    last = work.last
    if not last or last.memo != work.memo or "intended" not in last.tables:
        return sample
    if not work.lake.has_all(last.paths()):
        return sample
    before = work.lake.read(last, "intended")["text_key"]
    still_there = posts.filter(np.isin(posts["text_key"], before))
    will_do = len(still_there) == len(before) and len(sample) <= (1 + GROWTH) * len(before)
    return sample_of_posts(still_there) if will_do else sample


def _from_source(rows: pa.Table, source: str) -> pa.Table:
    return with_column(rows, "label_source", pa.repeat(source, len(rows)))
