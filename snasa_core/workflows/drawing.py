"""`snasa review`: choose the rows of a sheet that a person fills in.

A review sheet has the rows whose labels would teach the model most. An audit sheet has a random
sample of recent posts, and shows no suggestions, so that its answers can judge the model.
"""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError, choices
from snasa_core.data.groups import group_keys
from snasa_core.data.posts import first_of_each
from snasa_core.data.sheets import ANSWER, TICKET, settled, tickets
from snasa_core.fitting.picking import most_useful
from snasa_core.project import Project
from snasa_core.project.registry import Registry
from snasa_core.stages.corpus.answered import (
    CLOCK_SLACK,
    audit_answers,
    audited,
    corrected,
    stored_answers,
    usable_posts,
)
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.dataset.rows import DATASET, draw_of
from snasa_core.stages.monitor.doubts import DOUBTS

MOST_SCORED = 50_000  # unlabelled texts to pick from
RECENT = timedelta(days=30)
_SHOWN = 10_000  # characters of a text; a cell of a workbook holds about three times that
_COLUMNS = ["text", "why", "label", "suggested", "confidence", "text_key"]


def target_corpus(project: Project, name: str, corpus: str | None) -> str:
    """The corpus that the user chose among those of model `name`, or else its only one."""
    targets = project.model(name).corpora
    if corpus is None and len(targets) == 1:
        return targets[0]
    if corpus in targets:
        return corpus
    raise SnasaError(f"Name a corpus of {name} with --corpus. {choices(corpus or '', targets)}.")


def review_sheet(project: Project, name: str, corpus: str, count: int) -> pa.Table:
    """Half doubtful labels and half unlabelled texts, or more of one if the other runs short."""
    posts = _open_to_review(project, name, corpus)
    doubted = project.lake.read(DOUBTS.required(project.lake, name), "doubts", _COLUMNS)
    doubted = doubted.filter(np.isin(doubted["text_key"], posts["text_key"]))
    uncertain = _uncertain(project, name, posts, max(count // 2, count - len(doubted)))
    rows = pa.concat_tables([doubted[: count - len(uncertain)], uncertain])
    if not len(rows):
        raise SnasaError(f"Corpus {corpus} has no doubtful labels and no unlabelled texts left.")
    shown = {
        "why": rows["why"],
        "current": rows["label"],
        "suggested": rows["suggested"],
        "confidence": pc.round(rows["confidence"], 2),
    }
    return _sheet(rows["text"], shown, tickets("review", corpus, rows["text_key"].to_pylist()))


def _open_to_review(project: Project, name: str, corpus: str) -> pa.Table:
    """The training posts that nobody has reviewed yet, and that are like no held-out row."""
    lake = project.lake
    clean = CLEAN.required(lake, corpus)
    dataset = DATASET.required(lake, name)
    posts = corrected(project, clean, usable_posts(lake, clean, "all"), draw_of(project, corpus))
    held_out = [lake.read(dataset, split, ["near_key"]) for split in ("dev", "test")]
    held_out.append(audited(lake, clean).select(["near_key"]))
    reviewed = settled(stored_answers(lake, clean), "review")
    return posts.filter(
        (posts["split"].to_numpy() == "train")
        & ~np.isin(posts["near_key"], pa.concat_tables(held_out)["near_key"])
        & ~np.isin(posts["text_key"], reviewed["key"])
    )


def _uncertain(project: Project, name: str, posts: pa.Table, count: int) -> pa.Table:
    """Up to `count` unlabelled texts whose labels would teach the model most."""
    texts = _unlike_any_labelled(posts)
    texts = texts.filter(first_of_each(texts["near_key"].to_numpy()))
    # The keys are hashes, so the first ones are a random sample.
    texts = texts.sort_by("text_key")[:MOST_SCORED]
    model = Registry(project, name).load(scoring=True)
    scores = model.predict_table(texts["text"])
    texts = texts.filter(scores["in_scope"])
    scores = scores.filter(scores["in_scope"])
    picked = most_useful(model, texts["text"], count)
    rows = texts.select(["text", "label", "text_key"])
    rows = rows.append_column("why", pa.repeat("uncertain", len(rows)))
    rows = rows.append_column("suggested", scores["label"])
    rows = rows.append_column("confidence", scores["confidence"])
    return pa.table({column: rows[column] for column in _COLUMNS}).take(picked)


def audit_sheet(project: Project, corpus: str, count: int) -> pa.Table:
    """A random sample of the last 30 days' unlabelled posts, or of all, if they have no times."""
    lake = project.lake
    clean = CLEAN.required(lake, corpus)
    # Reviewed posts stay in the draw. They are the hard ones, and without them it would flatter.
    posts = _unlike_any_labelled(usable_posts(lake, clean, "all", "time"))
    dated = posts.filter(pc.field("time") < datetime.now(UTC) + CLOCK_SLACK)
    if len(dated):
        posts = dated.filter(pc.field("time") > pc.max(dated["time"]).as_py() - RECENT)
    answered = audit_answers(lake, clean)["row_key"]
    posts = posts.filter(
        first_of_each(posts["row_key"].to_numpy()) & ~np.isin(posts["row_key"], answered)
    )
    if not len(posts):
        raise SnasaError(
            f"Corpus {corpus} has no recent unlabelled posts left to audit. Add new ones."
        )
    rows = posts.take(np.random.default_rng().permutation(len(posts))[:count])
    made = tickets("audit", corpus, rows["row_key"].to_pylist(), rows["text_key"].to_pylist())
    return _sheet(rows["text"], {}, made)


def _unlike_any_labelled(posts: pa.Table) -> pa.Table:
    """The posts whose group of near-duplicates has no label."""
    groups = group_keys(posts)
    return posts.filter(~np.isin(groups, groups[posts["label"].is_valid()]))


def _sheet(texts: pa.ChunkedArray, shown: dict, row_tickets: list[str]) -> pa.Table:
    return pa.table(
        {"text": pc.utf8_slice_codeunits(texts, 0, _SHOWN), ANSWER: pa.nulls(len(texts), "string")}
        | shown
        | {TICKET: row_tickets}
    )
