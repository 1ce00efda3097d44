"""A corpus's posts as a model may use them: without held files, and with the answers of sheets."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.corpus.ingestion import KEYS
from snasa_core.corpus.labels import DROP
from snasa_core.corpus.posts import first_of_each
from snasa_core.corpus.splits import places
from snasa_core.labelling.sheets import settled
from snasa_core.lake import Lake, Manifest
from snasa_core.project import Project
from snasa_core.text.emoji_map import may_have_emoji

Unlabelled = Literal["none", "with emoji", "all"]
_COLUMNS = ["id", "text", "clean", "label", "file", "line", "mixing", *KEYS]


def usable_posts(lake: Lake, clean: Manifest, unlabelled: Unlabelled, *more: str) -> pa.Table:
    """Labelled and reviewed posts, and the unlabelled ones that are wanted."""
    held = pa.array(clean.facts["raw"].get("held", []), pa.string())
    answered, tables = lake.read(clean, "answers", ["key"])["key"].combine_chunks(), []
    for part in clean.tables["posts"]:
        posts = lake.read_part(part, [*_COLUMNS, *more])
        wanted = pc.or_(posts["label"].is_valid(), unlabelled == "all")
        wanted = pc.or_(wanted, pc.is_in(posts["text_key"], answered))
        if unlabelled == "with emoji":
            wanted = pc.or_(wanted, may_have_emoji(posts["clean"]))
        tables.append(posts.filter(pc.and_not(wanted, pc.is_in(posts["file"], held))))
    return pa.concat_tables(tables)


def corrected(project: Project, corpus: str, clean: Manifest, posts: pa.Table) -> pa.Table:
    """With a `label_source`, and the `given_label` that each row came with in its file.

    A review wins over every label of its text, but only in train.
    """
    posts = posts.append_column("given_label", posts["label"])
    posts = posts.append_column(
        "label_source", pc.if_else(posts["label"].is_valid(), "given", None)
    )
    answers = settled(project.lake.read(clean, "answers"), "review")
    if not len(answers):
        return posts
    at = pc.index_in(posts["text_key"], answers["key"].combine_chunks())
    reviewed = pc.and_(at.is_valid(), pa.array(places(posts, project.corpus(corpus)) == "train"))
    new = {name: answers[name].take(at) for name in ("label", "file", "line")}
    for name, values in (new | {"label_source": "review"}).items():
        column = pc.if_else(reviewed, values, posts[name])
        posts = posts.set_column(posts.column_names.index(name), name, column)
    return posts.filter(pc.not_equal(posts["label"], DROP).fill_null(True))


def audited(lake: Lake, clean: Manifest) -> pa.Table:
    """The audited posts, with the label given there. One with no time has that of its sheet."""
    answers = settled(lake.read(clean, "answers"), "audit").filter(pc.field("label") != DROP)
    columns, tables = ["id", "text", "time", "row_key", "near_key"], []
    for part in clean.tables["posts"][: None if len(answers) else 1]:
        posts = lake.read_part(part, columns)
        tables.append(posts.filter(np.isin(posts["row_key"], answers["key"])))
    posts = pa.concat_tables(tables)
    posts = posts.filter(first_of_each(posts["row_key"].to_numpy()))
    answers = answers.take(pc.index_in(posts["row_key"], answers["key"].combine_chunks()))
    time = pc.coalesce(posts["time"], answers["drawn"].cast(posts["time"].type, safe=False))
    return posts.set_column(2, "time", time).append_column("label", answers["label"])


def unused_answers(lake: Lake, clean: Manifest, train: pa.Table) -> list[str]:
    """Where the review answers are that neither label a training row nor drop one."""
    answers = lake.read(clean, "answers")
    dropped = settled(answers, "review").filter(pc.field("label") == DROP)["key"]
    used = train.filter(pc.field("label_source") == "review")["text_key"]
    unused = ~np.isin(answers["key"], np.concatenate([dropped, used]))
    rows = answers.filter(unused).filter(pc.field("purpose") == "review").to_pylist()
    return [f"{row['file']}, line {row['line']}" for row in rows]
