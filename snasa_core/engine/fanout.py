"""Several workers on one step. Each takes files that no other has, and notes the parts it made.

The step then builds as it would alone, and finds those parts made. So a helper that dies, or never
comes, costs only time.
"""

import logging
import random
from collections.abc import Callable
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from snasa_core.base.errors import SnasaError
from snasa_core.engine.work import Jobs, Parts, Work
from snasa_core.project import Project

MOST_HELPERS = 32
Recruit = Callable[[str, int], None]  # asks so many workers to call `help_with` on a step's path
_PARTS: TypeAdapter[Parts] = TypeAdapter(Parts)
log = logging.getLogger(__name__)


def share_out(work: Work, recruit: Recruit) -> None:
    if len(jobs := _left_to_do(work)) < 2:
        return
    recruit(work.path, min(len(jobs) - 1, MOST_HELPERS))
    own = take_part(work)
    for source in jobs:
        with work.project.lock(_note(work, source), quiet=True):  # whoever has it is done, or dead
            if work.lake.exists(_note(work, source)):
                # If the note is damaged, the step makes those parts itself.
                with suppress(ValidationError):
                    noted = work.lake.content(_note(work, source))
                    work.shared[source] = _PARTS.validate_json(noted)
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
        # An error in a file is left for the step itself to meet, and to report.
        with work.project.lock_if_free(note) as locked, suppress(SnasaError):
            if locked and not work.lake.exists(note):
                work.lake.write(note, _PARTS.dump_json(make()))
                done += 1
    return done


def is_being_built(project: Project, path: str) -> bool:
    with project.lock_if_free(path) as locked:
        return not locked


def _left_to_do(work: Work) -> Jobs:
    return {source: job for source, job in work.jobs.items() if not work.kept(source)}


def _note(work: Work, source: str) -> str:
    return f"{work.path}/made-{source}.json"
