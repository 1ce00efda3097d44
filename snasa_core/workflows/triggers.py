"""What is due: which new files to score, and which models to retrain."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from snasa_core.data.posts import first_of_each, label_keys
from snasa_core.engine.build import out_of_date
from snasa_core.engine.stage import Step
from snasa_core.fitting.emoji_labeled import EMOJI_LABELED
from snasa_core.fitting.examples import Unlabelled
from snasa_core.project import Project
from snasa_core.project.lake import fingerprint
from snasa_core.stages import graph
from snasa_core.stages.corpus.answered import corrected, usable_posts
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.corpus.inbox import changes, strays
from snasa_core.stages.corpus.raw import RAW
from snasa_core.stages.dataset.rows import DATASET, draw_of, settings_mark
from snasa_core.stages.prepare import stage_of
from snasa_core.text.emoji_map import label_by_emoji, only_emoji
from snasa_core.text.words import Words

ATTEMPTS = 3


class Memory(BaseModel):
    """What the sensor keeps from one look to the next."""

    inboxes: dict[str, set[str]] = {}  # corpus: its changed files
    attempts: dict[str, tuple[str, int]] = {}  # work: a key of its inputs, and the runs started
    gathered: dict[str, tuple[str, int, int]] = {}  # model: a key of its inputs, and its new rows


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # why something runs, or does not


def plan_scoring(project: Project, memory: Memory, *, only_new_files: bool = False) -> Plan:
    """New, changed and removed files, once one of them has looked the same twice running.

    While a training is under way, predictions and reports that lag behind it are its to finish.
    """
    plan = Plan(notes=strays(project))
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
        elif _may_try(memory, f"scoring {owner}", own, plan) or not own:
            continue
        steps = [step for step in steps if _owner(step) != owner]
        stale = out_of_date(project, steps)
    plan.steps = [step for step in steps if step.path in stale]
    return plan


def plan_training(project: Project, memory: Memory, failed: Collection[str] = ()) -> Plan:
    """Models with enough new rows, new settings, or unfinished work. `failed` are tried again."""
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
        if stale and name in failed:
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
    """Count one more attempt, unless there is nothing to do or it has failed too often."""
    key, count = memory.attempts.pop(work, ("", 0))
    if not stale:
        return False
    count = count if key == fingerprint(stale) else 0
    memory.attempts[work] = (fingerprint(stale), min(count + 1, ATTEMPTS))
    if count >= ATTEMPTS:
        plan.notes.append(
            f"{work} failed {ATTEMPTS} times, and waits for a change or a manual run. "
            "The failed runs give the cause"
        )
    return count < ATTEMPTS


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
    if last.memo["settings"] != settings_mark(project, name):
        return "its settings have changed"
    if out_of_date(project, own[1:]):
        return "its settings have changed, or its last run did not finish"
    if memory.gathered.get(name, [None])[0] != stale[first.path]:
        memory.gathered[name] = (stale[first.path], *new_rows(project, first))
    _, labelled, by_emoji = memory.gathered[name]
    counts = (
        f"{labelled:,} of {limits.labelled_rows:,} new labelled rows and {by_emoji:,} of "
        f"{limits.emoji_rows:,} new emoji-labelled rows have gathered"
    )
    if labelled >= limits.labelled_rows or by_emoji >= limits.emoji_rows:
        return counts
    plan.notes.append(f"{name}: {counts}; the schedule settles for fewer")
    return None


def new_rows(project: Project, step: Step) -> tuple[int, int]:
    """Labelled and emoji-labelled rows that a model's stored dataset has not seen."""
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
    mapped = stage_of(EMOJI_LABELED).stored(lake, step.name)
    if not mapped or not len(unlabelled):
        return len(new) - len(unlabelled), 0
    meaning = {row["emoji"]: row["label"] for row in lake.read(mapped, "emoji_map").to_pylist()}
    labels = label_by_emoji(only_emoji(Words.split(unlabelled["clean"])), meaning)["label"]
    return len(new) - len(unlabelled), len(labels.drop_null())
