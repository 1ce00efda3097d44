"""Building a step, and telling which steps are out of date."""

import logging
import time
from collections.abc import Collection, Iterable

from pydantic import BaseModel

from snasa_core.base.errors import DamagedError, SnasaError
from snasa_core.engine.fanout import Recruit, is_being_built, share_out, take_part
from snasa_core.engine.stage import Step
from snasa_core.engine.work import Output, Work
from snasa_core.project import Project
from snasa_core.project.failures import noting_failure
from snasa_core.project.forgotten import require_no_erasure
from snasa_core.project.lake import Lake, Manifest

log = logging.getLogger(__name__)


def materialize(
    project: Project, step: Step, recruit: Recruit | None = None
) -> tuple[Manifest, bool]:
    """The step's manifest, and whether it had to be built. A failure changes nothing.

    An output that fails a blocking check is stored, to be looked at, but no later step may use it.
    """
    lake = project.lake
    with project.lock(step.path) as lock:
        require_no_erasure(lake)
        stored = _manifests(lake, step.needs)
        _require_usable(step, stored)
        key = step.key(project, stored)
        last = lake.manifest(step.path)
        if last and _is_current(project, last, key):
            return last, False

        # This marks the damaged files, so that the build takes none of them for done.
        faults = lake.examine(lake.suspects(last)) if last else {}
        log.info("%s: %s", step.name, step.stage.name)
        work = _work(project, step, step.inputs(stored), last)
        start = time.process_time()
        if recruit:
            share_out(work, recruit)
        with noting_failure(project, step.path, key):
            manifest = work.manifest(key, step.stage.name, _build(step, work))
        manifest.seconds = round(time.process_time() - start, 2)
        if last and last.fingerprint == manifest.fingerprint:
            manifest.seconds = last.seconds

        output = Output(project, step.name, manifest, work.inputs)
        problems = (check(output) for check in step.stage.blocking)
        manifest.blocked = next(filter(None, problems), None)
        lock.confirm()
        lake.commit(manifest)
        _sweep(lake, manifest, last)
        _note_rebuilt(lake, manifest, faults)
        return manifest, True


def inputs_of(project: Project, step: Step) -> list[Manifest]:
    """What the step would read if it were built now."""
    return step.inputs(_manifests(project.lake, step.needs))


def help_with(project: Project, step: Step) -> None:
    """Do some jobs of a step that another worker is building."""
    if is_being_built(project, step.path):
        last = project.lake.manifest(step.path)
        take_part(_work(project, step, inputs_of(project, step), last))


def out_of_date(project: Project, steps: Collection[Step]) -> dict[str, str]:
    """Which of `steps`, given in order, may need building: by path, each with its present key.

    A step is out of date if its key changed, a file of it is gone or damaged, or it follows one
    that is out of date. Steps that are not given are taken as they are. One of those that is
    blocked, or was never built, rules out the steps that need it.
    """
    stored = _manifests(project.lake, {*steps, *(need for step in steps for need in step.needs)})
    stale: dict[str, str] = {}
    for step in steps:
        available = {one for one in step.needs if one.path in stale or _is_usable(stored[one.path])}
        has_no_input = step.needs and not available
        if has_no_input or not available.issuperset(step.required):
            continue
        key = step.key(project, stored)
        manifest = stored[step.path]
        follows = any(need.path in stale for need in step.needs)
        if follows or manifest is None or not _is_current(project, manifest, key):
            stale[step.path] = key
    return stale


def damage(project: Project, steps: Iterable[Step]) -> list[str]:
    """The files of these steps that are gone or seem damaged, by their paths in the lake."""
    stored = filter(None, _manifests(project.lake, steps).values())
    return list(dict.fromkeys(path for one in stored for path in project.lake.suspects(one)))


def _build(step: Step, work: Work) -> BaseModel:
    try:
        return step.stage.build(work)
    except DamagedError:
        raise
    except Exception:
        # A table is checked as it is read, but a model's files are read by many libraries.
        work.lake.refuse_damaged(path for one in work.inputs for path in one.files)
        raise


def _note_rebuilt(lake: Lake, manifest: Manifest, faults: dict[str, str]) -> None:
    rebuilt = [path for path in manifest.paths() if path in faults]
    if rebuilt:
        first = rebuilt[0]
        more = f" So have {len(rebuilt) - 1:,} more files." if len(rebuilt) > 1 else ""
        log.warning("%s was %s, and has been rebuilt.%s", lake.locate(first), faults[first], more)


def _manifests(lake: Lake, steps: Iterable[Step]) -> dict[str, Manifest | None]:
    return {step.path: lake.manifest(step.path) for step in steps}


def _work(project: Project, step: Step, inputs: list[Manifest], last: Manifest | None) -> Work:
    return Work(
        project=project,
        name=step.name,
        path=step.path,
        rules=step.rules(project),
        inputs=inputs,
        last=last,
        schemas=step.stage.tables,
        find_jobs=step.stage.jobs,
    )


def _require_usable(step: Step, stored: dict[str, Manifest | None]) -> None:
    required = {need.path for need in step.required}
    for path, manifest in stored.items():
        if manifest is None and path in required:
            raise SnasaError(
                f"{step.path} needs {path}, which has not been built. Materialize the "
                "earlier assets too, or use `snasa run`."
            )
        if manifest and manifest.blocked:
            raise SnasaError(manifest.blocked)


def _sweep(lake: Lake, manifest: Manifest, last: Manifest | None) -> None:
    """Remove older parts. The last ones stay, for a run that is reading them just now."""
    keep = {*manifest.paths(), f"{manifest.step}/manifest.json"}
    if last:
        keep.update(last.paths())
    for name in lake.files(manifest.step):
        if f"{manifest.step}/{name}" not in keep:
            lake.remove(f"{manifest.step}/{name}")


def _is_usable(manifest: Manifest | None) -> bool:
    return manifest is not None and not manifest.blocked


def _is_current(project: Project, manifest: Manifest, key: str) -> bool:
    return manifest.key == key and not manifest.blocked and not project.lake.suspects(manifest)
