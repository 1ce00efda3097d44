"""A candidate against one rival version, on rows that neither has learned."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.posts import label_keys
from snasa_core.evaluation.gate import Scores, objections
from snasa_core.project.judging import (
    CROSS_VALIDATION,
    HELD_OUT,
    Judge,
    method_of,
    read_held_out,
)
from snasa_core.project.registry import Registry
from snasa_core.stages.dataset.rows import DATASET, rows_fingerprint

FEWEST_COMPARED = 5  # rows
MOST_CORRECTED = 0.1  # of a corpus's held-out rows; a larger change is not taken on trust
CURRENT = "dev"  # the candidate's held-out rows
EARLIER = "earlier dev"  # the rival's


@dataclass(frozen=True)
class Comparison:
    set: str  # CURRENT or EARLIER
    corpus: str | None  # None is for all of them together
    rows: pa.Table
    candidate: Scores
    rival: Scores


@dataclass(frozen=True)
class Contest:
    objections: list[str]  # empty if this rival does not stand in the candidate's way
    comparisons: list[Comparison]  # empty if the rival does not open
    as_good_by_f1: bool
    as_good_by_loss: bool
    note: str | None = None


def contest(registry: Registry, candidate: Judge, rival: str, name: str) -> Contest:
    """`rival` is a version's id, and `name` is what the objections call it."""
    try:
        judge = registry.judge(rival)
    except SnasaError:
        return _against_record(registry, candidate, rival, name)
    comparisons = _compare(candidate, judge)
    if not comparisons:
        return _no_contest(name)
    found = [
        f"{objection} on {_described(one)}"
        for one in comparisons
        for objection in objections(one.candidate, one.rival, name)
    ]
    ours, theirs = comparisons[0].candidate, comparisons[0].rival
    return Contest(
        found, comparisons, ours.macro_f1 >= theirs.macro_f1, ours.log_loss <= theirs.log_loss
    )


def _compare(candidate: Judge, rival: Judge) -> list[Comparison]:
    """On the candidate's held-out rows, and on the rival's if they differ.

    New data changes the held-out rows too. Wrong labels that spoil the candidate would also vouch
    for it, and a lost file would take its own evidence along.
    """
    current = candidate.held_out
    earlier = _still_relevant(rival, candidate)
    sets = {CURRENT: current}
    if len(earlier) and rows_fingerprint(current) != rows_fingerprint(earlier):
        sets[EARLIER] = _without_corrections(earlier, current, list(rival.model.classes_))
    found = []
    for name, rows in sets.items():
        ours_fair, ours = candidate.probabilities(rows)
        theirs_fair, theirs = rival.probabilities(rows)
        # Whoever labelled the earlier rows could not choose a class that has been added since.
        allowed = list(rival.model.classes_) if name == EARLIER else None
        for corpus, in_corpus in _all_and_each_corpus(rows):
            fair = ours_fair & theirs_fair & in_corpus
            if fair.sum() >= FEWEST_COMPARED:
                some = rows.filter(fair)
                our_scores = scores_of(candidate, some, ours[fair], allowed)
                their_scores = scores_of(rival, some, theirs[fair])
                found.append(Comparison(name, corpus, some, our_scores, their_scores))
    return found


def _all_and_each_corpus(rows: pa.Table) -> Iterator[tuple[str | None, np.ndarray]]:
    """Masks of the rows. A large corpus must not hide what a candidate has lost on a small one."""
    yield None, np.ones(len(rows), bool)
    corpora = pc.unique(rows["corpus"]).to_pylist() if "corpus" in rows.column_names else []
    if len(corpora) > 1:
        for corpus in corpora:
            yield corpus, pc.equal(rows["corpus"], corpus).to_numpy()


def _still_relevant(rival: Judge, candidate: Judge) -> pa.Table:
    """The rival's held-out rows, less those of corpora that the model is no longer judged on."""
    rows = rival.held_out
    if "corpus" in rows.column_names:
        return rows.filter(pc.field("corpus").isin(candidate.model.about.config["corpora"]))
    # Release 0.1.0 did not store each row's corpus, and could hold out a helper's rows instead.
    return rows[:0] if DATASET.facts_in(rival.model.about.stages).borrowed_from else rows


def _without_corrections(earlier: pa.Table, current: pa.Table, classes: list[str]) -> pa.Table:
    """Less the rows that have a new label now, unless so many have that it may be a mistake."""
    still_there = np.isin(earlier["text_key"], current["text_key"])
    relabelled = still_there & ~np.isin(label_keys(earlier), label_keys(current))
    in_new_class = current.filter(~pc.field("label").isin(classes))["text_key"]
    moved = relabelled & np.isin(earlier["text_key"], in_new_class)
    changed = relabelled & ~moved
    if any(changed[rows].mean() > MOST_CORRECTED for _, rows in _all_and_each_corpus(earlier)):
        return earlier.filter(~moved)
    return earlier.filter(~relabelled)


def _no_contest(name: str) -> Contest:
    objection = f"the splits have changed, and no held-out rows are new to both it and {name}"
    return Contest([objection], [], as_good_by_f1=False, as_good_by_loss=False)


def _described(comparison: Comparison) -> str:
    folded = method_of(comparison.rows) == CROSS_VALIDATION
    rows = "cross-validation rows" if folded else "dev rows"
    if comparison.set == EARLIER:
        rows = f"earlier {rows}"
    return f"{rows} of {comparison.corpus}" if comparison.corpus else rows


def _against_record(registry: Registry, candidate: Judge, rival: str, name: str) -> Contest:
    """A rival that does not open still stands in the way, with the score that it once had."""
    version = registry.read().get(rival)
    if not version or "macro_f1" not in version.dev:
        objection = f"{name} does not open, and has no recorded score to compare with"
        return Contest([objection], [], as_good_by_f1=False, as_good_by_loss=False)
    rows = candidate.held_out
    if not registry.lake.examine([f"{registry.folder(rival)}/{HELD_OUT}"]):
        rows = read_held_out(registry.lake, registry.folder(rival))
    fair, probabilities = candidate.probabilities(rows)
    if fair.sum() < FEWEST_COMPARED:
        return _no_contest(name)
    rows = rows.filter(fair)
    classes = pc.unique(rows["label"]).to_pylist()
    ours = scores_of(candidate, rows, probabilities[fair], allowed=classes)
    recorded = replace(
        ours,
        macro_f1=float(version.dev["macro_f1"]),
        # Release 0.1.0 did not weigh the classes equally, so its log loss cannot be compared.
        log_loss=float(version.dev["log_loss"]) if "method" in version.dev else np.inf,
        right=dict.fromkeys(classes, 0),
    )
    return Contest(
        objections=objections(ours, recorded, name),
        comparisons=[],
        as_good_by_f1=ours.macro_f1 >= recorded.macro_f1,
        as_good_by_loss=ours.log_loss <= recorded.log_loss,
        note=f"{name}, {rival}, does not open, so its recorded score stood in",
    )


def scores_of(
    judge: Judge, rows: pa.Table, probabilities: np.ndarray, allowed: list[str] | None = None
) -> Scores:
    """With `allowed`, the model chooses among those of its classes alone."""
    classes, balanced = judge.model.classes_, judge.model.balanced(probabilities)
    if allowed and set(allowed) < set(classes):
        kept = np.isin(classes, allowed)
        classes, balanced = classes[kept], balanced[:, kept]
        balanced = balanced / balanced.sum(axis=1, keepdims=True)
    return Scores.of(rows["label"].to_pylist(), balanced, list(classes))
