"""What is due: which new files to score, and which models to retrain."""

import time
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from io import BytesIO

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from snasa_core.base.errors import SnasaError, UnreachableError
from snasa_core.base.files import write_atomically
from snasa_core.data.posts import first_of_each, label_keys
from snasa_core.engine.build import out_of_date
from snasa_core.engine.stage import Step
from snasa_core.fitting.emoji_labeled import EMOJI_LABELED
from snasa_core.fitting.examples import Unlabelled
from snasa_core.project import Project
from snasa_core.project.lake import Manifest, fingerprint
from snasa_core.stages import graph
from snasa_core.stages.corpus.answered import corrected, usable_posts
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.corpus.inbox import changes, strays
from snasa_core.stages.corpus.raw import RAW, unused_files_note
from snasa_core.stages.dataset.rows import (
    DATASET,
    GROWTH,
    draw_of,
    learns_from_every_post,
    settings_mark,
)
from snasa_core.stages.dataset.unjudged import settled_weak_labels, weak_keys
from snasa_core.stages.prepare import stage_of
from snasa_core.text.emoji_map import label_by_emoji, only_emoji
from snasa_core.text.words import Words

ATTEMPTS = 3  # in a row, before failing work is given a pause
FIRST_PAUSE = 60  # seconds; it doubles with every further failure
LONGEST_PAUSE = 3600
_LAST_TICK = "sensor.json"  # in the project's state folder


class Attempts(BaseModel):
    """The runs that were started for one piece of work, and have not got it done."""

    key: str = ""  # of its inputs
    count: int = 0
    retry_at: float | None = None


class Stop(BaseModel):
    """A training that a user has stopped."""

    run: str
    settings: str | None  # a hash of the model's at that time; None once the stop is over


class Memory(BaseModel):
    """What the sensor keeps from one look to the next."""

    notes: list[str] = []  # of the last look; they are first, as Dagster displays this record
    inboxes: dict[str, set[str]] = {}  # corpus: its changed files
    unfinished: dict[str, Attempts] = {}  # by work
    gathered: dict[str, tuple[str, int, int]] = {}  # model: a key of its inputs, and its new rows
    stops: dict[str, Stop] = {}  # by model
    resting_in: str | None = None  # the `situation` in which that look found nothing to start
    resting_until: float = 0
    tidied_at: float = 0

    def rest_in(self, situation: str) -> None:
        """Spare further looks until the situation changes, or some failed work is due again."""
        now = time.time()
        retries = [one.retry_at for one in self.unfinished.values() if one.retry_at]
        self.resting_in = situation
        # A retry that is long overdue is for work that no longer exists, or that waits for a run.
        coming = [moment for moment in retries if moment > now - FIRST_PAUSE]
        self.resting_until = min(coming, default=now + LONGEST_PAUSE)

    def is_resting_in(self, situation: str) -> bool:
        return situation == self.resting_in and time.time() < self.resting_until


class _Tick(BaseModel):
    time: float
    notes: list[str]


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # why something runs, or does not
    is_settling: bool = False  # a file has changed, so the next look may find otherwise


def situation(project: Project) -> str:
    """A hash of all that a plan depends on. It takes one listing of the lake, and reads nothing."""
    steps = graph.steps(project.config)
    rules = [step.rules(project) for step in steps]
    # These settings include the hashes of files in the project's folder, such as a lexicon.
    local = [step.stage.settings(project, step.name) for step in steps if step.stage.local]
    try:
        files = project.lake.files("")
    except UnreachableError:
        # The plans may not need the folder at fault, such as a disk's `lost+found`.
        return uuid.uuid4().hex
    return fingerprint([project.config.model_dump_json(), rules, local, files])


def record_tick(project: Project, notes: list[str]) -> None:
    tick = _Tick(time=time.time(), notes=notes)
    write_atomically(project.state / _LAST_TICK, BytesIO(tick.model_dump_json().encode()))


def waiting_for(project: Project) -> list[str] | None:
    """What the sensor said at its last tick, or None if none has run in this folder lately."""
    try:
        tick = _Tick.model_validate_json((project.state / _LAST_TICK).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    # Dagster gives a tick a minute to finish.
    is_recent = time.time() - tick.time < 2 * project.config.retrain.poll_seconds + 60
    return tick.notes if is_recent else None


def files_not_in_use(project: Project) -> list[str]:
    """Notes on the files that are set aside, held, or in no corpus's folder."""
    notes = []
    for name in project.config.corpora:
        # A table that is gone or damaged puts its step out of date, and the next run rebuilds it.
        with suppress(SnasaError):
            notes.append(unused_files_note(project.lake, RAW.required(project.lake, name)))
    return [*filter(None, notes), *strays(project)]


def plan_scoring(project: Project, memory: Memory, *, only_new_files: bool = False) -> Plan:
    """New, changed and removed files, once one of them has looked the same twice running.

    While a training is under way, predictions and reports that lag behind it are its to finish.
    """
    plan = Plan()
    steps = graph.scoring(graph.steps(project.config))
    stale = out_of_date(project, steps)
    before = memory.inboxes
    memory.inboxes = {name: changes(project, name) for name in project.config.corpora}
    if only_new_files:
        of_corpora = [step for step in steps if step.stage.area == "corpora"]
        steps = graph.following(steps, {step.path for step in of_corpora} & stale.keys())
    for owner in dict.fromkeys(_owner(step) for step in steps):
        area, _, name = owner.partition("/")
        own = {s.path: stale[s.path] for s in steps if _owner(s) == owner and s.path in stale}
        changed = memory.inboxes[name] if area == "corpora" else set()
        if changed and not changed & before.get(name, set()):
            plan.notes.append(f"{name}: waiting to see that its files have stopped changing")
            plan.is_settling = True
        elif _may_try(memory, f"scoring {owner}", own, plan) or not own:
            continue
        steps = [step for step in steps if _owner(step) != owner]
        stale = out_of_date(project, steps)
    plan.steps = [step for step in steps if step.path in stale]
    return plan


def plan_training(
    project: Project,
    memory: Memory,
    failed: Collection[str] = (),
    stopped: Mapping[str, str] | None = None,
) -> Plan:
    """Models with enough new rows, new settings, or unfinished work.

    `failed` are tried again. `stopped` gives the run of each model whose last training a user has
    stopped, and those are left alone.
    """
    plan = Plan()
    steps = graph.steps(project.config)
    arriving = out_of_date(project, [step for step in steps if step.stage in (RAW, CLEAN)])
    training = [s for s in steps if s.stage.area == "models" and not s.stage.on_arrival]
    due = set()
    for name in project.config.models:
        own = [step for step in training if step.name == name]  # `dataset` comes first
        if any(need.path in arriving for need in own[0].needs):
            continue
        stale = out_of_date(project, own)
        reason = None
        run = (stopped or {}).get(name)
        if run and _stays_stopped(project, name, run, bool(stale), memory):
            plan.notes.append(
                f"{name}: its training was stopped, and waits for `snasa run`, new settings or "
                "the schedule"
            )
        elif stale and name in failed:
            reason = "its last run failed"
        elif stale:
            reason = _reason(project, own, stale, memory, plan)
        if _may_try(memory, f"training {name}", stale if reason else {}, plan):
            plan.notes.append(f"{name}: training, because {reason}")
            due.add(own[0].path)
    for name, model in project.config.models.items():  # a student takes in its new texts too
        if model.teacher and DATASET.path(model.teacher) in due:
            due.add(DATASET.path(name))
    following = graph.following(steps, due)
    stale = out_of_date(project, following)
    plan.steps = [step for step in following if step.path in stale]
    return plan


def _owner(step: Step) -> str:
    return f"{step.stage.area}/{step.name}"


def _may_try(memory: Memory, work: str, stale: dict[str, str], plan: Plan) -> bool:
    """Count one more attempt, unless there is nothing to do, or the work fails and must pause.

    Nothing shows when a full disk or an outage has ended, so failing work is never given up.
    """
    attempts = memory.unfinished.pop(work, Attempts())
    if not stale:
        return False
    if attempts.key != fingerprint(stale):
        attempts = Attempts(key=fingerprint(stale))
    memory.unfinished[work] = attempts
    if attempts.count >= ATTEMPTS and attempts.retry_at is None:
        pause = FIRST_PAUSE * 2 ** (attempts.count - ATTEMPTS)
        attempts.retry_at = time.time() + min(pause, LONGEST_PAUSE)
    if attempts.retry_at and time.time() < attempts.retry_at:
        plan.notes.append(
            f"{work} failed {attempts.count} times, and is tried again after a change or at "
            f"{datetime.fromtimestamp(attempts.retry_at, UTC):%H:%M} UTC. The failed runs give the "
            "cause"
        )
        return False
    attempts.count += 1
    attempts.retry_at = None
    return True


def _stays_stopped(project: Project, name: str, run: str, is_stale: bool, memory: Memory) -> bool:
    """New rows do not end a stop, or a steady feed would end every one within minutes."""
    settings = fingerprint(project.model(name).model_dump_json())
    stop = memory.stops.get(name)
    if stop is None or stop.run != run:
        stop = memory.stops[name] = Stop(run=run, settings=settings)
    if not is_stale or stop.settings != settings:
        stop.settings = None
    return stop.settings is not None


def _reason(
    project: Project, own: list[Step], stale: dict[str, str], memory: Memory, plan: Plan
) -> str | None:
    """Why a model with these steps should train now, or None if it should wait for more rows."""
    first = own[0]
    name = first.name
    limits = project.config.retrain
    last = project.lake.manifest(first.path)
    if last is None:
        return "it has never been trained"
    if project.lake.suspects(last):
        return "some of its files are gone or damaged"
    if last.memo["settings"] != settings_mark(project, name):
        return "its settings have changed"
    if out_of_date(project, own[1:]):
        return "its settings have changed, or its last run did not finish"
    if memory.gathered.get(name, [None])[0] != stale[first.path]:
        memory.gathered[name] = (stale[first.path], *new_rows(project, first))
    _, labelled, by_emoji = memory.gathered[name]
    if labelled and DATASET.facts_in(last.facts).shortage:
        return "it had too few labels, and has new ones"
    if labelled >= limits.labelled_rows:
        return f"it has {labelled:,} new labelled rows"
    if by_emoji >= limits.emoji_rows:
        return f"it has {by_emoji:,} new emoji-labelled rows"
    plan.notes.append(f"{name}: {_why_it_waits(project, last, labelled, by_emoji)}")
    return None


def _why_it_waits(project: Project, dataset: Manifest, labelled: int, by_emoji: int) -> str:
    """What has gathered for a model, and what would start its training."""
    limits = project.config.retrain
    if learns_from_every_post(dataset):
        return (
            "no new labels; it trains as soon as it has one, and learns from its new posts at the "
            "next scheduled run"
        )
    if DATASET.facts_in(dataset.facts).shortage:
        return "no new labels; it trains as soon as it has one"
    gathered = f"{labelled:,} of {limits.labelled_rows:,} new labelled rows"
    waiting = f"{gathered}; it trains at {limits.labelled_rows:,}"
    if by_emoji:
        emoji = f"{by_emoji:,} of {limits.emoji_rows:,} new emoji-labelled rows"
        waiting = f"{gathered} and {emoji}; it trains when either is reached"
    if labelled:
        return f"{waiting}, or else at the next scheduled run"
    if by_emoji:
        return (
            f"{waiting}, or at a scheduled run once new posts would add {GROWTH:.0%} to its dataset"
        )
    return waiting


def new_rows(project: Project, step: Step) -> tuple[int, int]:
    """Labelled rows, weak ones included, and emoji-labelled rows that a model's dataset lacks."""
    lake = project.lake
    last = DATASET.required(lake, step.name)
    uses_emoji = EMOJI_LABELED.name in project.model(step.name).stages
    wanted: Unlabelled = "with emoji" if uses_emoji else "none"
    posts = pa.concat_tables(
        corrected(project, clean, usable_posts(lake, clean, wanted), draw_of(project, need.name))
        for need in step.needs
        if (clean := lake.manifest(need.path))
    )
    keys = label_keys(posts)
    known = lake.read(last, "known")["label_key"].to_numpy()
    new = posts.filter(first_of_each(keys) & ~np.isin(keys, known))
    unlabelled = new.filter(new["label"].is_null())
    weak = settled_weak_labels(
        lake, [CLEAN.required(lake, one) for one in project.model(step.name).corpora]
    )
    labelled = len(new) - len(unlabelled) + int(np.sum(~np.isin(weak_keys(weak), known)))
    mapped = stage_of(EMOJI_LABELED).stored(lake, step.name)
    if not mapped or not len(unlabelled):
        return labelled, 0
    meaning = {row["emoji"]: row["label"] for row in lake.read(mapped, "emoji_map").to_pylist()}
    labels = label_by_emoji(only_emoji(Words.split(unlabelled["clean"])), meaning)["label"]
    return labelled, len(labels.drop_null())
