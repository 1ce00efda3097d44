"""Several workers on one step. Each takes files that no other has, and notes the parts it made.

The step then builds as it would alone, and finds those parts made. So a helper that dies, or never
comes, costs only time.
"""

import json
import logging
import random
from collections.abc import Callable
from contextlib import ExitStack, suppress

from snasa_core.base.errors import SnasaError
from snasa_core.engine.work import Jobs, Work
from snasa_core.project import Project
from snasa_core.project.lake import Part

MOST_HELPERS = 32
Recruit = Callable[[str, int], None]  # asks so many workers to call `help_with` on a step's path
log = logging.getLogger(__name__)


def share_out(work: Work, recruit: Recruit) -> None:
    if len(jobs := _left_to_do(work)) < 2:
        return
    recruit(work.path, min(len(jobs) - 1, MOST_HELPERS))
    own = take_part(work)
    for source in jobs:
        with work.project.lock(_note(work, source), quiet=True):  # whoever has it is done, or dead
            if work.lake.exists(_note(work, source)):
                noted = json.loads(work.lake.content(_note(work, source)))
                work.shared[source] = {n: [Part(**p) for p in some] for n, some in noted.items()}
    others = len(work.shared) - own
    log.info("%s: other workers made %d of %d parts", work.path, others, len(jobs))


def take_part(work: Work) -> int:
    """Gives how many of the jobs it did. Each worker has its own order, so they seldom meet."""
    done, noted = 0, {f"{work.path}/{name}" for name in work.lake.files(work.path)}
    jobs = [job for job in _left_to_do(work).items() if _note(work, job[0]) not in noted]
    for source, make in random.Random().sample(jobs, len(jobs)):
        if work.lake.exists(note := _note(work, source)):
            continue
        if not is_being_built(work.project, work.path):
            break
        if lock := work.project.locks.take(note, wait=False):
            # An error in a file is left for the step itself to meet, and to report.
            with ExitStack() as stack, suppress(SnasaError):
                stack.callback(lock.release)
                if not work.lake.exists(note):
                    parts = {n: [p.model_dump() for p in some] for n, some in make().items()}
                    work.lake.write(note, json.dumps(parts).encode())
                    done += 1
    return done


def is_being_built(project: Project, path: str) -> bool:
    if lock := project.locks.take(path, wait=False):
        lock.release()
    return lock is None


def _left_to_do(work: Work) -> Jobs:
    return {source: job for source, job in work.jobs.items() if not work.kept(source)}


def _note(work: Work, source: str) -> str:
    return f"{work.path}/made-{source}.json"
