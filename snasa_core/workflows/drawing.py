"""The rows of a review sheet, and of an audit sheet."""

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
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.monitor.doubts import DOUBTS

MOST_SCORED = 50_000  # unlabelled texts to pick from
RECENT = timedelta(days=30)
_SHOWN = 10_000  # characters of a text; a cell of a workbook holds about three times that
_COLUMNS = ["text", "why", "label", "suggested", "confidence", "text_key"]


def target_corpus(project: Project, name: str, corpus: str | None) -> str:
    targets = project.model(name).corpora
    if corpus in targets or (corpus is None and len(targets) == 1):
        return corpus or targets[0]
    raise SnasaError(f"Name a corpus of {name} with --corpus. {choices(corpus or '', targets)}.")


def review_sheet(project: Project, name: str, corpus: str, count: int) -> pa.Table:
    """Half doubtful labels and half unlabelled texts, or more of one if the other runs short."""
    lake, clean = project.lake, CLEAN.required(project.lake, corpus)
    dataset, doubts = DATASET.required(lake, name), DOUBTS.required(lake, name)
    posts = corrected(project, corpus, clean, usable_posts(lake, clean, "all"), dataset)
    held = [lake.read(dataset, split, ["near_key"]) for split in ("dev", "test")]
    held += [audited(lake, clean).select(["near_key"])]
    posts = posts.filter(
        (posts["split"].to_numpy() == "train")
        & ~np.isin(posts["near_key"], pa.concat_tables(held)["near_key"])
        & ~np.isin(posts["text_key"], settled(stored_answers(lake, clean), "review")["key"])
    )
    doubted = lake.read(doubts, "doubts", _COLUMNS)
    doubted = doubted.filter(np.isin(doubted["text_key"], posts["text_key"]))
    new = _unlike_any_labelled(posts)
    new = new.filter(first_of_each(new["near_key"].to_numpy())).sort_by("text_key")[:MOST_SCORED]
    model = Registry(project, name).load(scoring=True)
    scores = model.predict_table(new["text"])
    new, scores = (table.filter(scores["in_scope"]) for table in (new, scores))
    picked = most_useful(model, new["text"], max(count // 2, count - len(doubted)))
    columns = {"suggested": scores["label"], "confidence": scores["confidence"]}
    columns |= {"why": pa.repeat("uncertain", len(new))}
    new = pa.table({key: columns[key] if key in columns else new[key] for key in _COLUMNS})
    rows = pa.concat_tables([doubted[: count - len(picked)], new.take(picked)])
    if not len(rows):
        raise SnasaError(f"Corpus {corpus} has no doubtful labels and no unlabelled texts left.")
    shown = {"why": rows["why"], "current": rows["label"], "suggested": rows["suggested"]}
    shown["confidence"] = pc.round(rows["confidence"], 2)
    return _sheet(rows["text"], shown, tickets("review", corpus, rows["text_key"].to_pylist()))


def audit_sheet(project: Project, corpus: str, count: int) -> pa.Table:
    """A random sample of the last 30 days' unlabelled posts, or of all, if they have no times."""
    lake, clean = project.lake, CLEAN.required(project.lake, corpus)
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
    keys = (rows[key].to_pylist() for key in ("row_key", "text_key"))
    return _sheet(rows["text"], {}, tickets("audit", corpus, *keys))


def _unlike_any_labelled(posts: pa.Table) -> pa.Table:
    groups = group_keys(posts)
    return posts.filter(~np.isin(groups, groups[posts["label"].is_valid()]))


def _sheet(texts: pa.ChunkedArray, shown: dict, row_tickets: list[str]) -> pa.Table:
    return pa.table(
        {"text": pc.utf8_slice_codeunits(texts, 0, _SHOWN), ANSWER: pa.nulls(len(texts), "string")}
        | shown
        | {TICKET: row_tickets}
    )
