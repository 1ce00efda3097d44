"""`snasa status`: how a project stands. It only reads."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from snasa_core.base.errors import DamagedError, SnasaError
from snasa_core.engine.build import damage, out_of_date
from snasa_core.engine.stage import Step
from snasa_core.models.storage import SHARED_FOLDER
from snasa_core.project import Project
from snasa_core.project.failures import last_failure
from snasa_core.project.forgotten import RECORD, is_erasing, read_record
from snasa_core.project.lake import Lake, Manifest
from snasa_core.project.registry import Registry
from snasa_core.stages import graph
from snasa_core.stages.corpus import inbox
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.corpus.raw import RAW, files_with_forgotten_posts
from snasa_core.stages.publish.results import results
from snasa_core.workflows import triggers
from snasa_core.workflows.removed import REMOVED
from snasa_core.workflows.removing import undeclared


class UnusedFile(BaseModel):
    file: str
    reason: str


class CorpusStatus(BaseModel):
    """The counts are those of the last run, and None before the first."""

    name: str
    language: str
    files: int
    posts: int | None = None
    labelled: int | None = None  # by their files; the answers of sheets come on top
    answers: int | None = None
    waiting: list[str] = []  # files that are new, changed or gone since the last run
    held: list[UnusedFile] = []
    set_aside: list[UnusedFile] = []
    with_forgotten_posts: list[str] = []


class Score(BaseModel):
    corpus: str
    method: str
    n: int
    macro_f1: float | None
    macro_f1_low: float | None
    macro_f1_high: float | None


class ModelStatus(BaseModel):
    name: str
    kind: str  # of the served version, if there is one
    version: str | None  # the one that is served
    held: bool
    retiring: bool  # it learned from posts that have been erased or removed
    versions: int
    scores: list[Score]  # of the served version


class Failed(BaseModel):
    step: str
    message: str


class Sensor(BaseModel):
    running: bool
    waiting_for: list[str]


class Status(BaseModel):
    corpora: list[CorpusStatus]
    models: list[ModelStatus]
    out_of_date: list[str]  # steps
    failed: list[Failed]  # steps that have failed with the inputs and settings that they still have
    damaged: list[str]  # files of the lake
    undeclared_corpora: list[str]
    undeclared_models: list[str]
    strays: list[str]  # entries of the inbox that never were a corpus
    erasing: bool
    sensor: Sensor
    disk: dict[str, int]  # bytes


def status_of(project: Project, with_disk: bool = True) -> Status:
    """Measuring the disk use lists the whole lake."""
    steps = graph.steps(project.config)
    # Tables are read first, since that marks a damaged one, and so puts its step out of date.
    declared = [_corpus(project, name) for name in project.config.corpora]
    scores = []
    with suppress(SnasaError):
        scores = results(project)
    stale, failed = _stale_and_failed(project, steps)
    damaged = damage(project, steps)
    try:
        read_record(project.lake)
    except DamagedError:
        damaged.append(RECORD)
    corpora = undeclared(project, "corpora")
    return Status(
        corpora=declared,
        models=[_model(project, name, scores) for name in project.config.models],
        out_of_date=stale,
        failed=failed,
        damaged=damaged,
        undeclared_corpora=corpora,
        undeclared_models=undeclared(project, "models"),
        strays=[entry for entry in inbox.stray_entries(project) if entry not in corpora],
        erasing=is_erasing(project.lake),
        sensor=_sensor(project),
        disk=_disk(project) if with_disk else {},
    )


def _stale_and_failed(project: Project, steps: list[Step]) -> tuple[list[str], list[Failed]]:
    try:
        stale = out_of_date(project, steps)
    except (SnasaError, OSError) as error:  # The settings name a file that cannot be used.
        return [], [Failed(step="snasa.toml", message=str(error))]
    failed = []
    for step in steps:
        if step.path not in stale or any(need.path in stale for need in step.needs):
            continue
        manifest = project.lake.manifest(step.path)
        failure = last_failure(project, step.path)
        if manifest and manifest.blocked and manifest.key == stale[step.path]:
            failed.append(Failed(step=step.path, message=manifest.blocked))
        elif failure and failure.key == stale[step.path]:
            failed.append(Failed(step=step.path, message=failure.message))
    return list(stale), failed


def _corpus(project: Project, name: str) -> CorpusStatus:
    lake = project.lake
    now = inbox.hashes(project, name)
    status = CorpusStatus(name=name, language=project.corpus(name).language, files=len(now))
    raw = RAW.stored(lake, name)
    if raw and not lake.suspects(raw):
        with suppress(DamagedError):
            return _as_last_read(project, status.model_copy(), raw, now)
    return status.model_copy(update={"waiting": sorted(now)})


def _as_last_read(
    project: Project, status: CorpusStatus, raw: Manifest, now: dict[str, str]
) -> CorpusStatus:
    """Fill in what the last run found. `now` has the present hash of each file."""
    lake = project.lake
    name = status.name
    stored = inbox.INBOX.stored(lake, name)
    then = {file: known["sha256"] for file, known in stored.memo.items()} if stored else {}
    rows = lake.read(raw, "files").to_pylist()
    label_files = {own.labels for own in project.corpus(name).files.values()}
    read = {row["file"] for row in rows} | label_files
    status.waiting = sorted(
        file
        for file in now.keys() | then.keys()
        if now.get(file) != then.get(file) or file not in read
    )

    def unused(word: str) -> list[UnusedFile]:
        own = (row for row in rows if row["status"] == word and row["file"] not in status.waiting)
        return [UnusedFile(file=row["file"], reason=row["reason"]) for row in own]

    facts = RAW.facts_in(raw.facts)
    status.posts = facts.rows - facts.rejected
    status.labelled = status.posts - facts.unlabelled
    clean = CLEAN.stored(lake, name)
    if clean and RAW.facts_in(clean.facts) == facts:
        # A file of labels repeats its posts, and only this step counts each of them once.
        distinct = CLEAN.facts_in(clean.facts)
        status.posts = distinct.posts or status.posts
        status.labelled = distinct.labelled_posts or status.labelled
    status.answers = facts.answers
    status.set_aside = unused("set aside")
    accepted = {file: own.accepted for file, own in project.corpus(name).files.items()}
    status.held = [one for one in unused("held") if accepted.get(one.file) != now[one.file]]
    returned = files_with_forgotten_posts(project, raw)
    status.with_forgotten_posts = [file for file in returned if file not in status.waiting]
    return status


def _model(project: Project, name: str, scores: list[dict]) -> ModelStatus:
    state = Registry(project, name).read()
    served = state.get(str(state.promoted))
    own = (row for row in scores if row["model"] == name and row["version"] == state.promoted)
    return ModelStatus(
        name=name,
        kind=served.kind if served else project.model(name).kind,
        version=state.promoted,
        held=state.pinned,
        retiring=state.serves_retiring,
        versions=len(state.versions),
        scores=[Score.model_validate(row) for row in own],
    )


def _sensor(project: Project) -> Sensor:
    notes = triggers.waiting_for(project)
    return Sensor(running=notes is not None, waiting_for=notes or [])


def _disk(project: Project) -> dict[str, int]:
    sizes = dict.fromkeys(["inbox", "tables", "versions", SHARED_FOLDER, REMOVED], 0)
    for path, (size, *_) in project.lake.files("").items():
        folders = path.split("/")[:-1]
        if folders[:1] in (["inbox"], [SHARED_FOLDER], [REMOVED]):
            sizes[folders[0]] += size
        elif folders[2:3] == ["versions"]:
            sizes["versions"] += size
        else:
            sizes["tables"] += size
    sizes["history"] = _size_of_folder(project.state)
    return sizes | {"total": sum(sizes.values())}


def _size_of_folder(folder: Path) -> int:
    return sum(size for size, *_ in Lake(folder).files("").values())
