"""Screen the labels that reach a corpus in one run, to find the files to quarantine.

They are compared with the predictions of a promoted model that has learned the corpus. Without such
a model, all labels are trusted. `data.screening` has the statistical tests.
"""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data import screening
from snasa_core.data.copies import look_up
from snasa_core.data.posts import label_keys
from snasa_core.data.taking import take
from snasa_core.engine.work import Work
from snasa_core.models.model import Model
from snasa_core.project.lake import Part
from snasa_core.project.registry import Registry
from snasa_core.stats.metrics import confusion, positions

MEMO = "/doubts"  # in the memo of `raw`, whose other keys are the names of files
_SCREENED_ROWS = 5000  # of each file


def doubts(work: Work, arrived: dict[str, list[Part]], in_use: list[Part]) -> dict[str, str]:
    """The files whose labels are not trusted, each with the reason.

    `arrived` has the posts of each new or changed file, and `in_use` those that were used before.
    """
    labelled = {file: _labelled(work, parts) for file, parts in arrived.items() if parts}
    labelled = {file: rows for file, rows in labelled.items() if len(rows)}
    if not labelled:
        return {}
    known = _labelled(work, in_use, with_text=False) if in_use else None
    known_labels = label_keys(known) if known else np.array([], np.int64)
    known_texts = known["text_key"].to_numpy() if known else np.array([], np.int64)
    # A file that was only renamed, saved again or cut short brings no new label.
    with_new_labels = {
        file: rows
        for file, rows in labelled.items()
        if not np.isin(label_keys(rows), known_labels).all()
    }
    # A verdict stays with its labels. Otherwise a quarantined batch would become too small to judge
    # as its files were removed one by one, and the rest would get in.
    earlier = work.last.memo.get(MEMO, {}) if work.last else {}
    digests = {file: _digest_of_labels(rows) for file, rows in with_new_labels.items()}
    found = {file: earlier[digest] for file, digest in digests.items() if digest in earlier}
    unjudged = {file: rows for file, rows in with_new_labels.items() if file not in found}
    found |= _screen(work, unjudged, known_texts)
    work.memo[MEMO] = {digests[file]: reason for file, reason in found.items()}
    return found


def doubted_audits(work: Work, sheets: dict[str, list[Part]], posts: list[Part]) -> dict[str, str]:
    """The same for audits. `sheets` has the answers of each new or changed file."""
    audits = {}
    for file, parts in sheets.items():
        answers = pa.concat_tables(work.lake.read_part(part) for part in parts)
        answers = answers.filter(pc.field("purpose") == "audit")
        if len(answers) and "text_key" in answers.column_names:
            audits[file] = answers.select(["text_key", "label"]).drop_null()
    model = _screening_model(work) if audits and posts else None
    if model is None:
        return {}
    classes = list(model.classes_)
    audited = pc.field("text_key").isin(pa.concat_tables(audits.values())["text_key"].to_numpy())
    texts = pa.concat_tables(
        work.lake.read_part(part, ["text_key", "text"]).filter(audited) for part in posts
    )
    found = {}
    for file, answers in audits.items():
        rows = answers.append_column(
            "text", look_up(texts, "text_key", "text", answers["text_key"])
        )
        rows = rows.filter(pc.field("label").isin(classes) & pc.field("text").is_valid())
        reason = screening.audit_suspicion(_confusion_of_sample(model, rows), classes)
        if reason:
            found[file] = reason
    return found


def _screen(work: Work, files: dict[str, pa.Table], known_texts: np.ndarray) -> dict[str, str]:
    """New texts and known ones are judged apart, so that neither can hide among the other.

    A known text counts whether its label changed or not: corrections alone would all disagree with
    a model that learned the mistakes.
    """
    if sum(map(len, files.values())) < screening.SIZEABLE:
        return {}
    model = _screening_model(work)
    if model is None:
        return {}
    classes = list(model.classes_)
    # Each of these has a confusion matrix for each file.
    new: dict[str, np.ndarray] = {}
    known: dict[str, np.ndarray] = {}
    whole: dict[str, np.ndarray] = {}
    for file, rows in files.items():
        # The model can say nothing about a class that it has never seen.
        rows = rows.filter(positions(rows["label"], classes) >= 0)
        is_known = np.isin(rows["text_key"], known_texts)
        for group, mask in ((new, ~is_known), (known, is_known)):
            if mask.any():
                group[file] = _confusion_of_sample(model, rows.filter(mask))
                whole[file] = whole.get(file, 0) + group[file]
    expected = np.array(model.about.held_out.confusion)
    found: dict[str, str] = {}
    for group in (new, known, whole):
        found |= screening.suspects(group, expected, classes)
    return found


def _confusion_of_sample(model: Model, rows: pa.Table) -> np.ndarray:
    rows = take(rows, np.random.default_rng(0).permutation(len(rows))[:_SCREENED_ROWS])
    guesses = model.decide(model.predict_proba(rows["text"]))
    classes = list(model.classes_)
    return confusion(positions(rows["label"], classes), guesses, len(classes))


def _labelled(work: Work, parts: list[Part], with_text: bool = True) -> pa.Table:
    columns = ["text_key", "label", "text"] if with_text else ["text_key", "label"]
    return pa.concat_tables(work.lake.read_part(part, columns).drop_null() for part in parts)


def _digest_of_labels(rows: pa.Table) -> str:
    return hashlib.sha256(np.sort(label_keys(rows)).tobytes()).hexdigest()[:16]


def _screening_model(work: Work) -> Model | None:
    """A promoted model that has learned this corpus: as a target, or else as a helper in pairs."""
    models = work.project.config.models
    targeting = [name for name, model in models.items() if work.name in model.corpora]
    helped = [name for name, model in models.items() if work.name in model.helpers]
    for name in targeting + helped:
        try:
            model = Registry(work.project, name).load()
        except SnasaError:  # It is not trained yet, or no longer opens.
            continue
        learned = model.about.measured and any(
            file.corpus == work.name for file in model.about.inputs
        )
        if learned and (name in targeting or "pairs" in model.about.stages):
            return model
    return None
