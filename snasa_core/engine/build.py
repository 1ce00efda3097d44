"""Building a step, and telling which steps are out of date."""

import logging
import time
from collections.abc import Callable, Collection

from snasa_core.base.errors import SnasaError
from snasa_core.engine.fanout import Recruit, is_being_built, share_out, take_part
from snasa_core.engine.work import Step, Work
from snasa_core.project import Project
from snasa_core.project.lake import Manifest

log = logging.getLogger(__name__)


def materialize(
    project: Project,
    step: Step,
    objection: Callable[[Manifest], str | None] = lambda made: None,
    recruit: Recruit | None = None,
) -> tuple[Manifest, bool]:
    """The step's manifest, and whether it had to be built. A failure changes nothing.

    An output that `objection` faults is stored, to be looked at, but blocks every later step.
    """
    lake = project.lake
    with project.lock(step.path) as lock:
        inputs = {need.path: lake.manifest(need.path) for need in step.needs}
        missing = [path for path, manifest in inputs.items() if manifest is None]
        if missing and not step.stage.partial:
            raise SnasaError(
                f"{step.path} needs {missing[0]}, which has not been built. Materialize the "
                "earlier assets too, or use `snasa run`."
            )
        for found in inputs.values():
            if found and found.blocked:
                raise SnasaError(found.blocked)
        key, last = step.key(project, inputs), lake.manifest(step.path)
        if last and _is_current(project, last, key):
            return last, False
        log.info("%s: %s", step.name, step.stage.name)
        work = Work(project, step, key, [m for m in inputs.values() if m], last)
        start = time.process_time()
        if recruit:
            share_out(work, recruit)
        step.stage.build(work)
        # As it will be read back: with plain numbers, since Dagster cannot store NumPy's.
        manifest = Manifest.model_validate_json(work.manifest().model_dump_json())
        same = last if last and last.fingerprint == manifest.fingerprint else None
        manifest.seconds = same.seconds if same else round(time.process_time() - start, 2)
        manifest.blocked = objection(manifest)
        lock.confirm()
        lake.commit(manifest)
        # The last generation stays, for a run that is reading it just now.
        keep = {*manifest.paths(), *(last.paths() if last else ()), f"{step.path}/manifest.json"}
        for name in lake.files(step.path):
            if f"{step.path}/{name}" not in keep:
                lake.remove(f"{step.path}/{name}")
        return manifest, True


def help_with(project: Project, step: Step) -> None:
    """Do some jobs of a step that another worker is building."""
    if is_being_built(project, step):
        inputs = [stored(project, need.path) for need in step.needs]
        take_part(Work(project, step, "", inputs, project.lake.manifest(step.path)))


def stored(project: Project, path: str) -> Manifest:
    if (manifest := project.lake.manifest(path)) is None:
        raise SnasaError(f"{path} has not been built yet. Use `snasa run` first.")
    return manifest


def out_of_date(project: Project, steps: Collection[Step]) -> dict[str, str]:
    """Which of `steps`, given in order, need building: by path, each with the key it would get.

    A step is out of date if its key changed, a file of it is gone, or it follows one that is out
    of date. Steps that are not given are taken as they are; one that is blocked, or was never
    built, rules out those that need it.
    """
    paths = {step.path for step in steps} | {need.path for step in steps for need in step.needs}
    stored = {path: project.lake.manifest(path) for path in paths}
    stale: dict[str, str] = {}
    for step in steps:
        available = [need.path in stale or _is_usable(stored[need.path]) for need in step.needs]
        if step.needs and not (any if step.stage.partial else all)(available):
            continue
        key, manifest = step.key(project, stored), stored[step.path]
        follows = any(need.path in stale for need in step.needs)
        if follows or manifest is None or not _is_current(project, manifest, key):
            stale[step.path] = key
    return stale


def _is_usable(manifest: Manifest | None) -> bool:
    return manifest is not None and not manifest.blocked


def _is_current(project: Project, manifest: Manifest, key: str) -> bool:
    return manifest.key == key and not manifest.blocked and project.lake.has_all(manifest.paths())
