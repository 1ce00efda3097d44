"""A corpus's posts as a model may use them: without held files, and with the answers of sheets."""

from collections import defaultdict
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.copies import merge_copies
from snasa_core.data.ingestion import KEYS
from snasa_core.data.posts import with_column
from snasa_core.data.sheets import ANSWERS, settled
from snasa_core.data.splits import Draw, placed, supplied_splits
from snasa_core.fitting.examples import Unlabelled, is_wanted
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Manifest
from snasa_core.readers.labels import DROP
from snasa_core.stages.corpus.raw import RAW

CLOCK_SLACK = timedelta(days=1)  # a time without a zone may seem to lie so far ahead
_COLUMNS = ["id", "text", "clean", "label", "file", "line", "mixing", *KEYS]


def stored_answers(lake: Lake, manifest: Manifest) -> pa.Table:
    """The `answers` table. Parts that release 0.1.0 wrote have no `text_key`."""
    tables = [lake.read_part(part) for part in manifest.tables["answers"]]
    return pa.concat_tables([ANSWERS.empty_table(), *tables], promote_options="default")


def usable_posts(lake: Lake, clean: Manifest, unlabelled: Unlabelled, *more: str) -> pa.Table:
    """Labelled and reviewed posts, and the unlabelled ones that are wanted."""
    held = pa.array(RAW.facts_in(clean.facts).held, pa.string())
    answered, tables = lake.read(clean, "answers", ["key"])["key"].combine_chunks(), []
    for part in clean.tables["posts"]:
        posts = lake.read_part(part, [*_COLUMNS, *more])
        wanted = pc.or_(is_wanted(posts, unlabelled), pc.is_in(posts["text_key"], answered))
        tables.append(posts.filter(pc.and_not(wanted, pc.is_in(posts["file"], held))))
    return pa.concat_tables(tables)


def corrected(
    project: Project, corpus: str, clean: Manifest, posts: pa.Table, dataset: Manifest | None
) -> pa.Table:
    """With a `split`, a `label_source`, and the `given_label` that each row has in its file.

    A review wins over every label of its text, but only in train. A text whose only label is from a
    review was picked and not drawn, so it always trains. `dataset` is the model's last one, if any.
    """
    posts = placed(posts, _draw(project, corpus, dataset))
    posts = posts.append_column("given_label", posts["label"])
    posts = posts.append_column(
        "label_source", pc.if_else(posts["label"].is_valid(), "given", None)
    )
    answers = settled(stored_answers(project.lake, clean), "review")
    if not len(answers):
        return posts
    at = pc.index_in(posts["text_key"], answers["key"].combine_chunks())
    picked = posts["label"].is_null().to_numpy() & (supplied_splits(posts) == "train")
    reviewed = at.is_valid().to_numpy() & (picked | (posts["split"].to_numpy() == "train"))
    new = {name: answers[name].take(at) for name in ("label", "file", "line")}
    for name, values in (new | {"label_source": "review", "split": "train"}).items():
        column = pc.if_else(reviewed, values, posts[name])
        posts = with_column(posts, name, column)
    return posts.filter(pc.not_equal(posts["label"], DROP).fill_null(True))


def _draw(project: Project, corpus: str, last: Manifest | None) -> Draw:
    config = project.corpus(corpus)
    if not last or not project.lake.has_all(last.paths()):
        return Draw(config.dev_share, config.test_share)
    own = (pc.field("corpus") == corpus) & pc.field("label").is_valid()
    columns = ["corpus", "file", "label", "text_key"]
    train, test = (project.lake.read(last, name, columns).filter(own) for name in ("train", "test"))
    was_drawn = bool((supplied_splits(test) == "train").any())
    return Draw(config.dev_share, config.test_share, was_drawn, train["text_key"].to_numpy())


def audit_answers(lake: Lake, clean: Manifest) -> pa.Table:
    """The posts that audit sheets answer, each once, with its `label` there, which may be `drop`.

    A post with no time has that of its sheet.
    """
    answers = settled(stored_answers(lake, clean), "audit")
    columns, tables = ["id", "text", "time", "extra", *KEYS], []
    for part in clean.tables["posts"][: None if len(answers) else 1]:
        posts = lake.read_part(part, columns)
        wanted = np.isin(posts["row_key"], answers["key"])
        tables.append(
            posts.filter(wanted | np.isin(posts["text_key"], answers["text_key"].drop_null()))
        )
    posts = merge_copies(pa.concat_tables(tables)).drop_columns("extra")
    at = pa.array(_answer_of_each(posts, answers), pa.int64())
    posts, answers = posts.filter(at.is_valid()), answers.take(at.drop_null())
    time = pc.coalesce(posts["time"], answers["drawn"].cast(posts["time"].type, safe=False))
    return posts.set_column(2, "time", time).append_column("label", answers["label"])


def _answer_of_each(posts: pa.Table, answers: pa.Table) -> list[int | None]:
    """The position of each post's answer, if it has one.

    An answer whose post has changed its id goes to a post with the same text that was already there
    when the sheet was drawn.
    """
    found = pc.index_in(posts["row_key"], answers["key"].combine_chunks()).to_pylist()
    taken, free = set(found), defaultdict(list)
    for at, answer in enumerate(answers.select(["text_key", "drawn"]).to_pylist()):
        if at not in taken:
            free[answer["text_key"]].append((at, answer["drawn"] + CLOCK_SLACK))
    for row, post in enumerate(posts.select(["text_key", "time"]).to_pylist()):
        waiting = free[post["text_key"]]
        if found[row] is None and waiting and (not post["time"] or post["time"] < waiting[-1][1]):
            found[row] = waiting.pop()[0]
    return found


def audited(lake: Lake, clean: Manifest) -> pa.Table:
    """The audited posts, with the label given there."""
    return audit_answers(lake, clean).filter(pc.field("label") != DROP)


def unused_answers(lake: Lake, clean: Manifest, train: pa.Table) -> list[str]:
    """Where the review answers are that neither label a training row nor drop one."""
    answers = stored_answers(lake, clean)
    dropped = settled(answers, "review").filter(pc.field("label") == DROP)["key"]
    used = train.filter(pc.field("label_source") == "review")["text_key"]
    unused = ~np.isin(answers["key"], np.concatenate([dropped, used]))
    rows = answers.filter(unused).filter(pc.field("purpose") == "review").to_pylist()
    return [f"{row['file']}, line {row['line']}" for row in rows]
