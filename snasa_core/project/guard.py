"""Whose locks guard a lake. The lake itself records that, so that two folders cannot clash in it.

The record's first line is the identity of the locks. With PostgreSQL, a second line gives the lake
an id for the locks' keys, since one lake can have many paths.
"""

import uuid
from contextlib import ExitStack
from pathlib import Path

from snasa_core.base.errors import SnasaError
from snasa_core.project.config import OWN_LAKE, DeploymentSettings
from snasa_core.project.lake import Lake
from snasa_core.project.locks import AdvisoryLocks, FileLocks, Locks

GUARD = "locks.txt"


def locks_of(lake: Lake, deployment: DeploymentSettings, folder: Path) -> Locks:
    """The locks that the settings ask for, unless the lake is in use with others."""
    if deployment.postgres:
        return AdvisoryLocks(_claim_for_postgres(lake))
    locks = FileLocks(folder)
    theirs, _ = _record(lake)
    if theirs and theirs != locks.identity():
        raise _refusal(lake, theirs)
    # A project's own lake gets no record, so that the folder can be moved and copied.
    if not theirs and deployment.lake != OWN_LAKE:
        lake.write(GUARD, locks.identity().encode())
    return locks


def _claim_for_postgres(lake: Lake) -> str:
    """The lake's id."""
    of_all_lakes = AdvisoryLocks("")
    ours = of_all_lakes.identity()
    theirs, lake_id = _record(lake)
    if theirs == ours and lake_id:
        return lake_id
    with ExitStack() as stack:
        # Two processes that start together must not give the lake an id each.
        lock = of_all_lakes.take(GUARD, wait=True)
        assert lock is not None
        stack.callback(lock.release)
        theirs, lake_id = _record(lake)
        if theirs == ours and lake_id:
            return lake_id
        # An earlier release recorded only the start of the identity, without the server.
        may_take_over = theirs.startswith("files") or ours.startswith(theirs)
        if not may_take_over:
            raise _refusal(lake, theirs)
        lake_id = uuid.uuid4().hex
        lake.write(GUARD, f"{ours}\n{lake_id}".encode())
        return lake_id


def _record(lake: Lake) -> tuple[str, str]:
    """The identity and the id. Each is empty if the lake has none."""
    content = lake.content(GUARD) if lake.exists(GUARD) else b""
    identity, _, lake_id = content.decode(errors="replace").partition("\n")
    return identity, lake_id


def _refusal(lake: Lake, theirs: str) -> SnasaError:
    return SnasaError(
        f"The lake {lake.locate('')} is in use with other locks ({theirs}). To share it, set "
        "postgres = true everywhere, with one database. If this project or its database has only "
        f"moved, or that record is damaged, delete {lake.locate(GUARD)}."
    )
