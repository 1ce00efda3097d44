"""The steps of a project, in an order in which they can be built."""

from snasa_core.base.errors import SnasaError, choices
from snasa_core.engine.work import Stage, Step
from snasa_core.project.config import Config
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.corpus.inbox import INBOX
from snasa_core.stages.corpus.raw import RAW
from snasa_core.stages.dataset.rows import DATASET
from snasa_core.stages.model.evaluation import EVALUATION
from snasa_core.stages.model.promoted import PROMOTED
from snasa_core.stages.model.trained import BASELINE, TRAINED
from snasa_core.stages.model.validation import VALIDATION
from snasa_core.stages.monitor.audit import AUDIT
from snasa_core.stages.monitor.doubts import DOUBTS
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.stages.prepare.aids import AIDS
from snasa_core.stages.prepare.emoji_labeled import EMOJI_LABELED
from snasa_core.stages.prepare.pairs import PAIRS
from snasa_core.stages.prepare.segmented import SEGMENTED
from snasa_core.stages.prepare.teacher_labeled import TEACHER_LABELED
from snasa_core.stages.prepare.vectors import VECTORS
from snasa_core.stages.prepare.vocabulary import VOCABULARY
from snasa_core.stages.publish import papers
from snasa_core.stages.publish.report import OVERVIEW, REPORT

_OPTIONAL = {
    stage.name: stage for stage in (SEGMENTED, EMOJI_LABELED, AIDS, VOCABULARY, PAIRS, VECTORS)
}
_FIT_NOTHING = (INBOX, RAW, CLEAN, PREDICTIONS, AUDIT, REPORT, OVERVIEW)


def steps(config: Config) -> list[Step]:
    made: list[Step] = []

    def add(area: str, name: str, stage: Stage, *needs: Step) -> Step:
        made.append(Step(area, name, stage, needs))
        return made[-1]

    clean = {}
    for name in config.corpora:
        raw = add("corpora", name, RAW, add("corpora", name, INBOX))
        clean[name] = add("corpora", name, CLEAN, raw)

    reported: dict[str, list[Step]] = {}
    promoted: dict[str, Step] = {}
    for name, model in sorted(config.models.items(), key=lambda item: bool(item[1].teacher)):
        corpora = [clean[corpus] for corpus in model.corpora + model.helpers]
        last = dataset = add("models", name, DATASET, *corpora)
        if model.teacher:
            last = add("models", name, TEACHER_LABELED, last, promoted[model.teacher])
        for stage in model.stages:
            last = add("models", name, _OPTIONAL[stage], last)
        for final in (TRAINED, VALIDATION, PROMOTED):
            last = add("models", name, final, last)
        promoted[name] = last
        aided = model.helpers or model.teacher or model.strict_cleaning
        baseline = (
            []
            if model.experiment or (model.kind == "linear" and not aided)
            else [add("models", name, BASELINE, dataset)]
        )
        evaluation = add("models", name, EVALUATION, dataset, last, *baseline)
        if model.experiment:
            continue
        shown = [evaluation, add("models", name, DOUBTS, dataset)]
        for scored in (PREDICTIONS, AUDIT):
            shown.append(add("models", name, scored, last, *corpora[: len(model.corpora)]))
        for language in dict.fromkeys(config.corpora[c].language for c in model.corpora):
            reported.setdefault(language, []).extend(shown)

    reports = [add("reports", language, REPORT, *needs) for language, needs in reported.items()]
    if reports:
        add("reports", "all", OVERVIEW, *reports)
    by_path, tables = {step.path: step for step in made}, []
    for name in dict.fromkeys(config.reproduce.tables):
        needs = [by_path[path] for path in papers.needed(name) if path in by_path]
        tables.append(add("papers", name, papers.TABLE, *needs))
    if tables:
        add("papers", "all", papers.PAGE, *tables)
    return made


def scoring(all_steps: list[Step]) -> list[Step]:
    """The steps that take in new posts and score them. None of them fits anything."""
    return [step for step in all_steps if step.stage in _FIT_NOTHING]


def around(all_steps: list[Step], names: list[str]) -> list[Step]:
    """The steps of these corpora and models, all that they need, and their reports."""
    named = [step for step in all_steps if step.area in ("corpora", "models")]
    known = list(dict.fromkeys(step.name for step in named))
    for name in names:
        if name not in known:
            raise SnasaError(f"There is no corpus or model {name!r}. {choices(name, known)}.")
    paths = {step.path for step in named if step.name in names}
    wanted = {step.path for step in needed_for(all_steps, paths)}
    for step in all_steps:
        if step.stage.partial and any(need.path in wanted for need in step.needs):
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
