"""Several workers on one step. Each takes files that no other has, and notes the parts it made.

The step then builds as it would alone, and finds those parts made. So a helper that dies, or never
comes, costs only time.
"""

import json
import logging
from collections.abc import Callable
from contextlib import suppress

from snasa_core.errors import SnasaError
from snasa_core.lake import Part
from snasa_core.stages.work import Jobs, Work

MOST_HELPERS = 32
Recruit = Callable[[str, int], None]  # asks so many workers to call `help_with` on a step's path
log = logging.getLogger(__name__)


def share_out(work: Work, recruit: Recruit) -> None:
    if len(jobs := _left_to_do(work)) < 2:
        return
    recruit(work.step.path, min(len(jobs) - 1, MOST_HELPERS))
    own = take_part(work, jobs)
    for source in jobs:
        with work.project.lock(_note(work, source), quiet=True):  # whoever has it is done, or dead
            if work.lake.exists(_note(work, source)):
                noted = json.loads(work.lake.content(_note(work, source)))
                work.shared[source] = {n: [Part(**p) for p in some] for n, some in noted.items()}
    others = len(work.shared) - own
    log.info("%s: other workers made %d of %d parts", work.step.path, others, len(jobs))


def take_part(work: Work, jobs: Jobs | None = None) -> int:
    """Gives how many of the jobs it did."""
    done = 0
    for source, make in (jobs or _left_to_do(work)).items():
        if lock := work.project.locks.take(note := _note(work, source), wait=False):
            try:
                with suppress(SnasaError):  # the step itself will meet that, and report it
                    if not work.lake.exists(note) and not _finished_meanwhile(work):
                        parts = {n: [p.model_dump() for p in some] for n, some in make().items()}
                        work.lake.write(note, json.dumps(parts).encode())
                        done += 1
            finally:
                lock.release()
    return done


def _left_to_do(work: Work) -> Jobs:
    return {
        source: job for source, job in work.step.stage.jobs(work).items() if not work.kept(source)
    }


def _finished_meanwhile(work: Work) -> bool:
    return work.lake.manifest(work.step.path) != work.last


def _note(work: Work, source: str) -> str:
    return f"{work.step.path}/made-{source}.json"
