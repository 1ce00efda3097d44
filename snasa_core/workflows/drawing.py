"""`snasa review`: choose the rows of a sheet that a person fills in.

While a corpus has few labels, a sheet is a sample of random posts. After that a review sheet has
the rows whose labels would teach the model most. An audit sheet has random recent posts, and shows
no suggestions, so that its answers can judge the model. No post on it is on any other sheet.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError, choices
from snasa_core.data.copies import merge_copies
from snasa_core.data.groups import LARGEST_GROUP, group_keys
from snasa_core.data.ingestion import KEYS
from snasa_core.data.posts import class_counts, first_of_each
from snasa_core.data.sheets import Purpose, laid_out, settled
from snasa_core.data.splits import supplied_splits
from snasa_core.data.taking import take
from snasa_core.fitting.picking import most_useful
from snasa_core.models.routing import Router
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Manifest
from snasa_core.readers.labels import THREE_CLASSES, ordered
from snasa_core.readers.writing import write_rows
from snasa_core.stages.corpus.answered import (
    CLOCK_SLACK,
    audit_answers,
    audited,
    corrected,
    usable_posts,
)
from snasa_core.stages.corpus.clean import CLEAN, overruled_labels
from snasa_core.stages.corpus.picked import picked_texts
from snasa_core.stages.corpus.raw import stored_answers
from snasa_core.stages.dataset.rows import DATASET, draw_of
from snasa_core.stages.monitor.doubts import DOUBTS
from snasa_core.stages.monitor.lineup import Lineup
from snasa_core.workflows.asked import drawn, drawn_folder, labelled_since_run, record_drawn

# Picked labels cannot judge a model, so posts are drawn at random until so many labels can.
FEWEST_RANDOM = 150
MOST_SCORED = 50_000  # unlabelled texts to pick from
RECENT = timedelta(days=30)
# Reviews pick the hard posts, so a sample of the rest would flatter the model. They therefore leave
# this share of the posts alone for as long as they can, and audits start there.
AUDIT_RESERVE = 0.25
_COLUMNS = ["why", "label", "suggested", "confidence", "text_key"]


@dataclass(frozen=True)
class Sheet:
    purpose: Purpose
    posts: pa.Table  # a row for each of the sheet's, with its keys
    hints: dict[str, pa.ChunkedArray]  # columns that are shown beside the answer
    caveat: str = ""


def write_sheet(project: Project, corpus: str, sheet: Sheet, path: Path, labels: list[str]) -> None:
    """Write the sheet, with `labels` to choose from, and remember which posts are on it."""
    lake = project.lake
    posts = _whole_posts(lake, CLEAN.required(lake, corpus), sheet.posts["row_key"])
    write_rows([laid_out(sheet.purpose, corpus, posts, sheet.hints)], path, labels)
    record_drawn(lake, corpus, sheet.purpose, posts)


def _whole_posts(lake: Lake, clean: Manifest, row_keys: pa.ChunkedArray) -> pa.Table:
    """These posts in this order, each with the time and the columns of all its copies."""
    wanted = pc.field("row_key").isin(row_keys.combine_chunks())
    columns = ["id", "text", "time", "extra", *KEYS]
    copies = (lake.read_part(part, columns).filter(wanted) for part in clean.tables["posts"])
    posts = merge_copies(pa.concat_tables(copies))
    return posts.take(pc.index_in(row_keys, posts["row_key"].combine_chunks()))


def target_corpus(project: Project, name: str, corpus: str | None) -> str:
    """The corpus that the user chose among those of model `name`, or else its only one."""
    targets = project.model(name).corpora
    if corpus is None and len(targets) == 1:
        return targets[0]
    if corpus in targets:
        return corpus
    raise SnasaError(f"Name a corpus of {name} with --corpus. {choices(corpus or '', targets)}.")


def offered_classes(project: Project, name: str, corpus: str) -> list[str]:
    """The classes of the model and of the corpus's labels, or else the three sentiments."""
    lake = project.lake
    labels = lake.read(CLEAN.required(lake, corpus), "posts", ["label"])["label"]
    found = [*class_counts(labels)]
    if dataset := DATASET.stored(lake, name):
        facts = DATASET.facts_in(dataset.facts)
        # A model starts with the three sentiments, which give way to a user's own classes.
        has_given_way = facts.shortage and found and set(found).isdisjoint(THREE_CLASSES)
        found += [one for one in facts.classes if not (has_given_way and one in THREE_CLASSES)]
    declared = project.corpus(corpus).read.classes
    if set(found).issubset(THREE_CLASSES) and len(declared) < 2:
        return ordered([*declared, *THREE_CLASSES])
    return ordered([*found, *declared])


def sample_sheet(project: Project, corpus: str, count: int) -> Sheet | None:
    """Random unlabelled posts, or None if the corpus has enough labels or no such posts."""
    lake = project.lake
    clean = CLEAN.required(lake, corpus)
    if _random_labels(lake, clean) >= FEWEST_RANDOM:
        return None
    posts = _unlike_any_labelled(usable_posts(lake, clean, "all"))
    answered = stored_answers(lake, clean)["text_key"].drop_null()
    answered = np.concatenate([answered, labelled_since_run(project, corpus, clean)])
    posts = posts.filter(
        (supplied_splits(posts) == "train")
        & ~np.isin(posts["text_key"], answered)
        & ~_is_like_any(posts, drawn(lake, corpus, "audit"))
    )
    # Two people can each be given a sheet, since posts that no sheet has yet come first.
    was_drawn = np.isin(posts["text_key"], drawn(lake, corpus, "sample")["text_key"])
    order = np.lexsort([np.random.default_rng().random(len(posts)), was_drawn])
    chosen = order[first_of_each(posts["text_key"].to_numpy()[order])][:count]
    caveat = (
        f"These are random posts, because {corpus} has fewer than {FEWEST_RANDOM} labels of such "
        "posts. Their answers both teach the model and measure it, so do not skip the hard ones."
    )
    return Sheet("sample", take(posts, chosen), {}, caveat) if len(chosen) else None


def _random_labels(lake: Lake, clean: Manifest) -> int:
    """How many texts have a label and may be a random sample. Labels of one class are none."""
    labelled = usable_posts(lake, clean, "none").filter(pc.field("label").is_valid())
    labelled = labelled.filter(~np.isin(labelled["text_key"], picked_texts(lake, clean)))
    if len(pc.unique(labelled["label"])) < 2:
        return 0
    return len(pc.unique(labelled["text_key"]))


def review_sheet(project: Project, name: str, corpus: str, count: int) -> Sheet:
    """Half doubtful labels and half unlabelled texts, or more of one if the other runs short."""
    lake = project.lake
    posts = _open_to_review(project, name, corpus)
    doubted = lake.read(DOUBTS.required(lake, name), "doubts", _COLUMNS)
    doubted = doubted.filter(np.isin(doubted["text_key"], posts["text_key"]))
    uncertain = _uncertain(project, name, posts, max(count // 2, count - len(doubted)))
    rows = pa.concat_tables([doubted[: count - len(uncertain)], uncertain])
    if not len(rows):
        beside = ", but for those that other models score" if project.config.is_stream(name) else ""
        raise SnasaError(
            f"Corpus {corpus} has no doubtful labels and no unlabelled texts left{beside}."
            + _how_to_release(lake, corpus, "audit")
        )
    # Of the posts with one text, the sheet shows one that has the label in doubt.
    posts = take(posts, np.argsort(posts["label"].is_null().to_numpy(), kind="stable"))
    shown = take(posts, pc.index_in(rows["text_key"], posts["text_key"].combine_chunks()))
    hints = {
        "why": rows["why"],
        "current": rows["label"],
        "suggested": rows["suggested"],
        "confidence": pc.round(rows["confidence"], 2),
    }
    return Sheet("review", shown, hints)


def _open_to_review(project: Project, name: str, corpus: str) -> pa.Table:
    """The training posts whose labels nobody has settled, and that are like no held-out row."""
    lake = project.lake
    clean = CLEAN.required(lake, corpus)
    dataset = DATASET.required(lake, name)
    posts = usable_posts(lake, clean, "all")
    posts = posts.filter(~_is_like_any(posts, drawn(lake, corpus, "audit")))
    posts = corrected(project, clean, posts, draw_of(project, corpus))
    held_out = [lake.read(dataset, split, ["near_key"]) for split in ("dev", "test")]
    held_out.append(audited(lake, clean).select(["near_key"]))
    answers = stored_answers(lake, clean)
    settled_texts = [
        settled(answers, "review")["key"],
        settled(answers, "sample")["text_key"],
        overruled_labels(lake, clean)["text_key"],
        labelled_since_run(project, corpus, clean),
    ]
    return posts.filter(
        (posts["split"].to_numpy() == "train")
        & ~np.isin(posts["near_key"], pa.concat_tables(held_out)["near_key"])
        & ~np.isin(posts["text_key"], np.concatenate(settled_texts))
    )


def _uncertain(project: Project, name: str, posts: pa.Table, count: int) -> pa.Table:
    """Up to `count` unlabelled texts whose labels would teach the model most."""
    texts = _unlike_any_labelled(posts)
    reserved_groups = texts["near_key"].filter(_is_reserved(texts))
    texts = texts.filter(first_of_each(texts["near_key"].to_numpy()))
    # The keys are hashes, so the first ones are a random sample.
    texts = take(texts, np.argsort(texts["text_key"].to_numpy(), kind="stable")[:MOST_SCORED])
    lineup = Lineup.now(project, name)
    model = lineup.load()
    scores = model.predict_table(texts["text"])
    is_wanted = scores["in_scope"].to_numpy()
    if isinstance(model, Router):
        # A stream's labels teach its own model, which scores only the posts that suit no other.
        is_wanted = pc.equal(scores["model"], lineup.rest.name).to_numpy()
        model = model.models[lineup.rest.name]
    is_reserved = np.isin(texts["near_key"], reserved_groups)
    picked = np.empty(0, np.int64)
    for group in (~is_reserved, is_reserved):
        pool = np.flatnonzero(is_wanted & group)
        if len(picked) < count:
            found = most_useful(model, take(texts, pool)["text"], count - len(picked))
            picked = np.append(picked, pool[found])
    rows = texts.select(["label", "text_key"])
    rows = rows.append_column("why", pa.repeat("uncertain", len(rows)))
    rows = rows.append_column("suggested", scores["label"])
    rows = rows.append_column("confidence", scores["confidence"])
    return rows.select(_COLUMNS).take(picked)


def audit_sheet(project: Project, corpus: str, count: int) -> Sheet:
    """A random sample of the last 30 days' unlabelled posts, or of all, if they have no times."""
    lake = project.lake
    clean = CLEAN.required(lake, corpus)
    posts = _open_to_audit(project, corpus, clean)
    reviewed = settled(stored_answers(lake, clean), "review")["key"]
    is_picked = _is_like_any(posts, drawn(lake, corpus, "review"))
    is_picked |= np.isin(posts["text_key"], reviewed)
    is_outside_sample = ~_is_reserved(posts) & is_picked.any()
    was_drawn = np.isin(posts["row_key"], drawn(lake, corpus, "audit")["row_key"])
    chance = np.random.default_rng().random(len(posts))
    order = np.lexsort([chance, was_drawn, is_outside_sample])
    chosen = order[~is_picked[order]][:count]
    if not len(chosen):
        raise SnasaError(
            f"Corpus {corpus} has no recent unlabelled posts left to audit. Add new ones."
            + _how_to_release(lake, corpus, "review")
            + _how_to_release(lake, corpus, "sample")
        )
    caveat = ""
    if is_outside_sample[chosen].any():
        caveat = (
            f"Review sheets have {is_picked.sum():,} of the {len(posts):,} recent posts. Those are "
            f"the hard ones, so an audit of more than {(~is_outside_sample[chosen]).sum():,} of "
            "the rest may be too kind. Next time, draw the audit first."
        )
    return Sheet("audit", take(posts, np.random.default_rng().permutation(chosen)), {}, caveat)


def _open_to_audit(project: Project, corpus: str, clean: Manifest) -> pa.Table:
    """The recent posts that have neither a label from a file nor an answer from an audit."""
    lake = project.lake
    posts = _unlike_any_labelled(usable_posts(lake, clean, "all", "time"))
    dated = posts.filter(pc.field("time") < datetime.now(UTC) + CLOCK_SLACK)
    if len(dated):
        posts = dated.filter(pc.field("time") > pc.max(dated["time"]).as_py() - RECENT)
    return posts.filter(
        first_of_each(posts["row_key"].to_numpy())
        & ~np.isin(posts["row_key"], audit_answers(lake, clean)["row_key"])
        & ~np.isin(posts["text_key"], labelled_since_run(project, corpus, clean))
        & ~_is_like_any(posts, drawn(lake, corpus, "sample"))
    )


def _unlike_any_labelled(posts: pa.Table) -> pa.Table:
    """The posts whose group of near-duplicates has no label."""
    groups = group_keys(posts)
    return posts.filter(~np.isin(groups, groups[posts["label"].is_valid()]))


def _is_like_any(posts: pa.Table, others: pa.Table) -> np.ndarray:
    """A mask of the posts that have the text of one of the others, or are a near-duplicate of it.

    An opening that very many texts share is a template, which does not make them alike.
    """
    distinct = posts.filter(first_of_each(posts["text_key"].to_numpy()))
    openings, sizes = np.unique(distinct["near_key"], return_counts=True)
    shared = np.setdiff1d(others["near_key"], openings[sizes > LARGEST_GROUP])
    return np.isin(posts["near_key"], shared) | np.isin(posts["text_key"], others["text_key"])


def _is_reserved(posts: pa.Table) -> np.ndarray:
    """A mask of the posts that are kept for audits. Their keys are hashes, so it is random."""
    return posts["row_key"].to_numpy().view(np.uint64) / 2.0**64 < AUDIT_RESERVE


def _how_to_release(lake: Lake, corpus: str, purpose: Purpose) -> str:
    if not len(drawn(lake, corpus, purpose)):
        return ""
    return (
        f" Posts on {purpose} sheets are left out. If those sheets will never come back, delete "
        f"{lake.locate(drawn_folder(corpus, purpose))}."
    )
