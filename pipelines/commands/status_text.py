"""What `snasa status` prints for a person."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tabulate import tabulate
from tqdm import tqdm

from snasa_core.project.registry import STARTING
from snasa_core.reports.pages import percent
from snasa_core.workflows.advice import Advice
from snasa_core.workflows.status import CorpusStatus, ModelStatus, Score, Status

_LISTED = 5  # names in one line


def status_text(status: Status, advice: Advice) -> str:
    corpora = [_corpus_row(corpus) for corpus in status.corpora]
    models = [row for model in status.models for row in _model_rows(model)]
    tables = [tabulate(rows, "keys", disable_numparse=True) for rows in (corpora, models) if rows]
    return "\n\n".join([*tables, "\n".join(_notes(status)), f"Next: {advice}"])


def _corpus_row(corpus: CorpusStatus) -> dict[str, Any]:
    counts = {
        "posts": corpus.posts,
        "labels in files": corpus.labelled,
        "on sheets": corpus.answers,
        "files": corpus.files,
        "waiting": len(corpus.waiting),
        "held": len(corpus.held),
        "set aside": len(corpus.set_aside),
    }
    shown = {name: "-" if count is None else f"{count:,}" for name, count in counts.items()}
    return {"corpus": corpus.name, "language": corpus.language} | shown


def _model_rows(model: ModelStatus) -> list[dict[str, Any]]:
    return [_model_row(model, score) for score in model.scores] or [_model_row(model, None)]


def _model_row(model: ModelStatus, score: Score | None) -> dict[str, Any]:
    served = model.version or "none yet"
    if model.retiring:
        served += " (to be retired)"
    elif model.held:
        served += " (held)"
    row = {"model": model.name, "kind": model.kind, "serves": served, "macro-F1 (95%)": "-"}
    if model.kind == STARTING:
        row["macro-F1 (95%)"] = "unmeasured"
    elif score and score.macro_f1 is not None:
        interval = f"{percent(score.macro_f1_low)}-{percent(score.macro_f1_high)}"
        row["macro-F1 (95%)"] = f"{percent(score.macro_f1)} ({interval})"
        row["scored on"] = f"{score.corpus}: {score.method}, n = {score.n:,}"
    return row


def _notes(status: Status) -> Iterator[str]:
    if status.erasing:
        yield "An erasure of posts has begun. Nothing is built until it is finished."
    for corpus in status.corpora:
        folder = f"inbox/{corpus.name}"
        if corpus.waiting:
            yield f"Waiting in {folder}: {_listed(corpus.waiting)}"
        for word, files in (("Held", corpus.held), ("Set aside", corpus.set_aside)):
            yield from (f"{word}: {folder}/{one.file}: {one.reason}" for one in files[:_LISTED])
        if corpus.with_forgotten_posts:
            yield f"Forgotten posts are in {folder}: {_listed(corpus.with_forgotten_posts)}"
    stages = defaultdict(list)
    for step in status.out_of_date:
        area, owner, stage = step.split("/")
        stages[owner if area in ("corpora", "models") else area].append(stage)
    for owner, own in stages.items():
        yield f"Out of date: {owner} ({_listed(list(dict.fromkeys(own)))})"
    yield from (f"Failed: {one.step}" for one in status.failed)
    for words, names in (
        ("Gone or damaged", status.damaged),
        ("Corpora no longer declared", status.undeclared_corpora),
        ("Models no longer declared, and not served", status.undeclared_models),
        ("In the inbox, but of no corpus", status.strays),
    ):
        if names:
            yield f"{words}: {_listed(names)}"
    yield "Sensor: on" if status.sensor.running else "Sensor: off (`snasa ui` starts it)"
    yield from (f"  {note}" for note in status.sensor.waiting_for)
    sizes = {name: tqdm.format_sizeof(size, "B") for name, size in status.disk.items() if size}
    total = sizes.pop("total", None)
    if total:
        yield f"Disk: {total} ({', '.join(f'{name} {size}' for name, size in sizes.items())})"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
