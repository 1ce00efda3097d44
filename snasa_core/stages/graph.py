"""The steps of a project, in an order in which they can be built, and selections of them."""

from collections.abc import Iterable

from snasa_core.base.errors import SnasaError, choices
from snasa_core.engine.stage import Stage, Step
from snasa_core.fitting.recipe import RECIPE
from snasa_core.project.config import Config
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.corpus.inbox import INBOX
from snasa_core.stages.corpus.raw import RAW
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.model.baseline import BASELINE
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.model.promoted import PROMOTED
from snasa_core.stages.model.teacher_labeled import TEACHER_LABELED
from snasa_core.stages.model.trained import TRAINED
from snasa_core.stages.model.validation import VALIDATION
from snasa_core.stages.monitor.audit import AUDIT
from snasa_core.stages.monitor.doubts import DOUBTS
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.stages.prepare import stage_of
from snasa_core.stages.publish.papers import PAGE, TABLE
from snasa_core.stages.publish.report import OVERVIEW, REPORT, languages


def model_stages() -> list[Stage]:
    return [
        DATASET,
        TEACHER_LABELED,
        *map(stage_of, RECIPE),
        TRAINED,
        VALIDATION,
        PROMOTED,
        BASELINE,
        EVALUATION,
        DOUBTS,
        PREDICTIONS,
        AUDIT,
    ]


def steps(config: Config) -> list[Step]:
    made: list[Step] = []

    def add(owners: Iterable[str], stages: list[Stage]) -> None:
        for name in owners:
            for stage in stages:
                if stage.applies(config, name):
                    edges = [edge for need in stage.needs for edge in need(config, name, made)]
                    made.append(Step(stage, name, edges))

    add(config.corpora, [INBOX, RAW, CLEAN])
    stages = model_stages()
    for name in config.teachers_first:
        add([name], [one for one in stages if not (one.on_arrival and config.is_stream(name))])
    # A stream is scored by the other models, so its scoring follows all their steps.
    add(filter(config.is_stream, config.teachers_first), [one for one in stages if one.on_arrival])
    add(languages(config), [REPORT])
    add(["all"], [OVERVIEW])
    add(dict.fromkeys(config.reproduce.tables), [TABLE])
    add(["all"], [PAGE])
    return made


def edges(all_steps: list[Step]) -> dict[str, list[str]]:
    """The shape of the graph: for each step's path, the paths of those that it needs."""
    return {step.path: [need.path for need in step.needs] for step in all_steps}


def scoring(all_steps: list[Step]) -> list[Step]:
    """The steps that take in new posts and score them. None of them fits anything."""
    return [step for step in all_steps if step.stage.on_arrival]


def around(all_steps: list[Step], names: list[str]) -> list[Step]:
    """The steps of these corpora and models, all that they need, and their reports."""
    named = [step for step in all_steps if step.stage.area in ("corpora", "models")]
    known = list(dict.fromkeys(step.name for step in named))
    for name in names:
        if name not in known:
            raise SnasaError(f"There is no corpus or model {name!r}. {choices(name, known)}.")
    paths = {step.path for step in named if step.name in names}
    wanted = {step.path for step in needed_for(all_steps, paths)}
    for step in all_steps:
        if step.partial and any(need.path in wanted for need in step.needs):
            wanted.add(step.path)
    return [step for step in all_steps if step.path in wanted]


def needed_for(all_steps: list[Step], paths: set[str]) -> list[Step]:
    """These steps and all that they need."""
    wanted = set(paths)
    for step in reversed(all_steps):
        if step.path in wanted:
            wanted |= {need.path for need in step.needs}
    return [step for step in all_steps if step.path in wanted]


def following(all_steps: list[Step], paths: set[str]) -> list[Step]:
    """These steps and all that follow from them."""
    wanted = set(paths)
    for step in all_steps:
        if any(need.path in wanted for need in step.needs):
            wanted.add(step.path)
    return [step for step in all_steps if step.path in wanted]
