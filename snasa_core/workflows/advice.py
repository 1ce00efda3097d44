"""The one thing to do next in a project. A command is advised only if it can succeed."""

import shlex
from itertools import count

from pydantic import BaseModel

from snasa_core.base.files import sha256
from snasa_core.project import Project
from snasa_core.project.forgotten import RECORD
from snasa_core.reports.next_steps import FEW_LABELS, outlook
from snasa_core.stages.corpus.inbox import hashes, inbox_path
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.workflows.status import Status, status_of

RUN = "snasa run"


class Advice(BaseModel):
    command: str | None  # None if it is something to do by hand, or nothing
    why: str

    def __str__(self) -> str:
        return f"{self.command}\n      {self.why}" if self.command else self.why


def advice_for(project: Project, status: Status) -> Advice:
    return (
        _obstacle(project, status)
        or _catching_up(status)
        or _tidying(project, status)
        or _improving(project, status)
    )


def obstacle_to_run(project: Project) -> Advice | None:
    """What must come first, if `snasa run` would fail."""
    return _obstacle(project, status_of(project, with_disk=False))


def _obstacle(project: Project, status: Status) -> Advice | None:
    if RECORD in status.damaged:
        why = f"Restore {project.lake.locate(RECORD)} from a backup. It keeps forgotten posts out."
        return Advice(command=None, why=why)
    if status.erasing:
        return Advice(command="snasa forget", why="An erasure of posts is not finished.")
    if not status.corpora:
        return _tidying(project, status) or Advice(
            command="snasa add NAME FILE --language CODE", why="The project has no data yet."
        )
    used = {name for one in project.config.models.values() for name in one.corpora + one.helpers}
    for corpus in status.corpora:
        if corpus.name in used and not corpus.files:
            folder = project.lake.locate(inbox_path(corpus.name))
            why = f"{folder} is empty. Put files in it, or use `snasa remove {corpus.name}`."
            return Advice(command=None, why=why)
        # New options may have been given for the file, and only a run can tell if they help.
        has_new_options = f"corpora/{corpus.name}/raw" in status.out_of_date and not corpus.waiting
        if corpus.set_aside and not has_new_options:
            first = corpus.set_aside[0]
            path = project.lake.locate(inbox_path(corpus.name, first.file))
            return Advice(command=None, why=f"Correct or delete {path}: {_sentence(first.reason)}")
        if corpus.held:
            first = corpus.held[0]
            return Advice(
                command=shlex.join(["snasa", "accept", corpus.name, first.file]),
                why="Do that if the file's labels are right. If not, correct or delete it.",
            )
    if status.failed:
        first_failed = status.failed[0]
        why = f"{first_failed.step} failed, and its inputs are as they were. {first_failed.message}"
        return Advice(command=None, why=why)
    return None


def _catching_up(status: Status) -> Advice | None:
    if any(corpus.with_forgotten_posts for corpus in status.corpora):
        return Advice(command="snasa forget", why="Forgotten posts have arrived in an inbox again.")
    if status.out_of_date and not status.sensor.running:
        return Advice(command=RUN, why="It brings all that is out of date up to date.")
    if status.out_of_date:
        return Advice(command=None, why=f"Nothing: the sensor is on. To be quicker, use `{RUN}`.")
    return None


def _tidying(project: Project, status: Status) -> Advice | None:
    why = "It is no longer in snasa.toml, and still takes up space."
    if status.undeclared_corpora:
        return Advice(command=f"snasa remove {status.undeclared_corpora[0]}", why=why)
    if status.undeclared_models:
        return Advice(command=f"snasa remove {status.undeclared_models[0]} --only-model", why=why)
    if status.strays:
        path = project.lake.locate(f"inbox/{status.strays[0]}")
        return Advice(command=None, why=f"Move {path} into a corpus's folder, or it is never read.")
    return None


def _improving(project: Project, status: Status) -> Advice:
    corpora = {corpus.name: corpus for corpus in status.corpora}
    for name in filter(project.config.is_in_use, project.config.models):
        targets = project.model(name).corpora
        corpus = corpora[targets[0]]
        labels = (corpus.labelled or 0) + (corpus.answers or 0)
        has_posts_to_label = (corpus.posts or 0) > labels
        if has_posts_to_label and (labels < FEW_LABELS or _still_gains(project, name, corpus.name)):
            sheet = _next_sheet(project, corpus.name)
            if (project.root / sheet).exists():
                why = f"Fill in {sheet}, then use `snasa add {corpus.name} {sheet}`."
                return Advice(command=None, why=why)
            choice = f" --corpus {corpus.name}" if len(targets) > 1 else ""
            return Advice(
                command=f"snasa review {name}{choice} -o {sheet}",
                why=f"{corpus.name} has {labels:,} labels, and more are likely to help its model.",
            )
    if status.sensor.running:
        return Advice(command=None, why="Nothing: all is up to date, and the sensor is on.")
    return Advice(command="snasa ui", why="All is up to date. This keeps it so as files arrive.")


def _still_gains(project: Project, model: str, corpus: str) -> bool:
    """Whether the model's learning curve is still rising."""
    evaluation = EVALUATION.stored(project.lake, model)
    if not evaluation or "learning_curve" not in evaluation.tables:
        return False
    points = project.lake.read(evaluation, "learning_curve").to_pylist()
    return outlook([point for point in points if point["corpus"] == corpus]) == "rising"


def _next_sheet(project: Project, corpus: str) -> str:
    """The name of the corpus's first sheet that has not come back. It may not be drawn yet."""
    in_inbox = hashes(project, corpus)

    def has_come_back(name: str) -> bool:
        path = project.root / name
        return name in in_inbox or (path.is_file() and sha256(path) in in_inbox.values())

    names = (f"{corpus}-sheet-{number}.xlsx" for number in count(1))
    return next(name for name in names if not has_come_back(name))


def _sentence(reason: str) -> str:
    return f"{reason.rstrip('.')}."
