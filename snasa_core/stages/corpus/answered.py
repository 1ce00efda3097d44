"""A corpus's stored posts, joined with the answers that people gave in review and audit sheets.

A review's answer corrects a training label. An audit's answer only judges a model. The labels of
quarantined files are never used.
"""

from collections import defaultdict
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.copies import merge_copies
from snasa_core.data.corrections import is_among
from snasa_core.data.ingestion import KEYS
from snasa_core.data.posts import with_column
from snasa_core.data.sheets import settled
from snasa_core.data.splits import Draw, placed, supplied_splits
from snasa_core.fitting.examples import Unlabelled, is_wanted
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Manifest
from snasa_core.readers.labels import DROP
from snasa_core.stages.corpus.clean import overruled_labels
from snasa_core.stages.corpus.picked import is_picked, stored_keys
from snasa_core.stages.corpus.raw import quarantined_files, stored_answers

# A time without a zone may seem to lie this far ahead.
CLOCK_SLACK = timedelta(days=1)
_COLUMNS = ["id", "text", "clean", "label", "file", "line", "mixing", *KEYS]


def usable_posts(lake: Lake, clean: Manifest, unlabelled: Unlabelled, *more: str) -> pa.Table:
    """Labelled and reviewed posts, and the unlabelled ones that are wanted.

    A copy whose label a later file has corrected is left out.
    """
    quarantined = quarantined_files(clean)
    answered = lake.read(clean, "answers", ["key"])["key"].combine_chunks()
    tables = []
    for part in clean.tables["posts"]:
        posts = lake.read_part(part, [*_COLUMNS, *more])
        wanted = pc.or_(is_wanted(posts, unlabelled), pc.is_in(posts["text_key"], answered))
        tables.append(posts.filter(pc.and_not(wanted, pc.is_in(posts["file"], quarantined))))
    posts = pa.concat_tables(tables)
    return posts.filter(~is_among(posts, overruled_labels(lake, clean)))


def corrected(project: Project, clean: Manifest, posts: pa.Table, draw: Draw) -> pa.Table:
    """The posts after review, with a `split`, a `label_source` and their file's `given_label`.

    A review wins over every label of its text, but only in train. A text whose only label is from a
    review was picked and not drawn, so it always trains.
    """
    posts = _placed_by_file_labels(project.lake, clean, posts, draw)
    answers = settled(stored_answers(project.lake, clean), "review")
    if not len(answers):
        return posts
    answer_at = pc.index_in(posts["text_key"], answers["key"].combine_chunks())
    picked = posts["label"].is_null().to_numpy() & (supplied_splits(posts) == "train")
    trains = picked | (posts["split"].to_numpy() == "train")
    reviewed = answer_at.is_valid().to_numpy() & trains
    changes = {name: answers[name].take(answer_at) for name in ("label", "file", "line")}
    changes |= {"label_source": "review", "split": "train"}
    for name, values in changes.items():
        posts = with_column(posts, name, pc.if_else(reviewed, values, posts[name]))
    dropped = pc.equal(posts["label"], DROP).fill_null(False)
    # Without dev rows, all the labelled rows judge the model. Reviews drop mostly those that it got
    # wrong, so those must go on judging it.
    if "dev" not in posts["split"].unique().to_pylist():
        judging = pc.and_(dropped, posts["given_label"].is_valid())
        posts = with_column(
            posts, "label", pc.if_else(judging, posts["given_label"], posts["label"])
        )
        posts = with_column(posts, "split", pc.if_else(judging, "dropped", posts["split"]))
        dropped = pc.and_not(dropped, judging)
    return posts.filter(pc.invert(dropped))


def _placed_by_file_labels(lake: Lake, clean: Manifest, posts: pa.Table, draw: Draw) -> pa.Table:
    """A picked label always trains. If it was picked by a score, it also counts as a review's."""
    picked = is_picked(lake, clean, posts)
    by_score = picked & np.isin(posts["text_key"], stored_keys(lake, clean, "picked"))
    labels = posts["label"]
    drawn = pc.if_else(picked, None, labels)
    posts = with_column(placed(with_column(posts, "label", drawn), draw), "label", labels)
    posts = with_column(posts, "split", pc.if_else(picked, "train", posts["split"]))
    source = pc.if_else(by_score, "review", pc.if_else(labels.is_valid(), "given", None))
    return posts.append_column("given_label", drawn).append_column("label_source", source)


def audit_answers(lake: Lake, clean: Manifest) -> pa.Table:
    """The posts that audit sheets answer, each once, with its `label` there, which may be `drop`.

    A post with no time has that of its sheet.
    """
    answers = settled(stored_answers(lake, clean), "audit")
    parts = clean.tables["posts"]
    if not len(answers):
        parts = parts[:1]  # One part is enough to give the empty result its columns.
    tables = []
    for part in parts:
        posts = lake.read_part(part, ["id", "text", "time", "extra", *KEYS])
        same_post = np.isin(posts["row_key"], answers["key"])
        same_text = np.isin(posts["text_key"], answers["text_key"].drop_null())
        tables.append(posts.filter(same_post | same_text))
    posts = merge_copies(pa.concat_tables(tables)).drop_columns("extra")
    answer_at = pa.array(_answer_of_each(posts, answers), pa.int64())
    posts = posts.filter(answer_at.is_valid())
    answers = answers.take(answer_at.drop_null())
    time = pc.coalesce(posts["time"], answers["drawn"].cast(posts["time"].type, safe=False))
    return with_column(posts, "time", time).append_column("label", answers["label"])


def _answer_of_each(posts: pa.Table, answers: pa.Table) -> list[int | None]:
    """The position of each post's answer, if it has one.

    An answer whose post has changed its id goes to a post with the same text that was already there
    when the sheet was drawn.
    """
    found = pc.index_in(posts["row_key"], answers["key"].combine_chunks()).to_pylist()
    matched = set(found)
    unmatched = defaultdict(list)  # positions of answers, by their text
    for position, text_key in enumerate(answers["text_key"].to_pylist()):
        if position not in matched:
            unmatched[text_key].append(position)
    drawn = answers["drawn"].to_pylist()
    for row, post in enumerate(posts.select(["text_key", "time"]).to_pylist()):
        waiting = unmatched[post["text_key"]]
        if found[row] is not None or not waiting:
            continue
        was_there = not post["time"] or post["time"] < drawn[waiting[-1]] + CLOCK_SLACK
        if was_there:
            found[row] = waiting.pop()
    return found


def audited(lake: Lake, clean: Manifest) -> pa.Table:
    """The audited posts, with the label given there."""
    return audit_answers(lake, clean).filter(pc.field("label") != DROP)


def unused_answers(lake: Lake, clean: Manifest, train: pa.Table) -> list[str]:
    """Where the review answers are that neither label a training row nor drop one.

    With them are those of a sample whose post is gone, or on which the sheet's copies tie.
    """
    answers = stored_answers(lake, clean)
    dropped = settled(answers, "review").filter(pc.field("label") == DROP)["key"]
    used = train.filter(pc.field("label_source") == "review")["text_key"]
    unused = ~np.isin(answers["key"], np.concatenate([dropped, used]))
    rows = answers.filter(unused).filter(pc.field("purpose") == "review").to_pylist()
    sampled = answers.filter((pc.field("purpose") == "sample") & (pc.field("label") != DROP))
    if len(sampled):
        labelled = lake.read(clean, "posts", ["text_key", "label"]).drop_null()["text_key"]
        rows += sampled.filter(~np.isin(sampled["text_key"], labelled)).to_pylist()
    return [f"{row['file']}, line {row['line']}" for row in rows]
