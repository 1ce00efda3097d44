"""inbox: which files a corpus has, by fingerprint. The pipeline never changes them."""

import time
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from snasa_core.base.errors import SnasaError
from snasa_core.base.files import sha256
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.project import Project
from snasa_core.project.lake import fingerprint
from snasa_core.readers.folders import is_data

FILES = pa.schema({"file": pa.string(), "sha256": pa.string(), "bytes": pa.int64()})


class InboxFacts(BaseModel):
    files: int


def inbox_path(corpus: str, file: str = "") -> str:
    """Where a corpus's inbox, or one of its files, is in the lake."""
    return f"inbox/{corpus}/{file}" if file else f"inbox/{corpus}"


def listing(project: Project, name: str) -> dict[str, list[Any]]:
    """Each file of a corpus's inbox with its state: its size, and values that show a change."""
    return {
        # A name that is not valid text cannot be stored. Under this one, the file is set aside.
        file.encode(errors="replace").decode(): state
        for file, state in project.lake.files(inbox_path(name)).items()
        if is_data(file.split("/"))
    }


def build(work: Work) -> InboxFacts:
    project = work.project
    last = work.last.memo if work.last else {}
    # The lock makes the files of one `snasa add` arrive together.
    with project.lock("adding", quiet=True):
        before = listing(project, work.name)
    _wait_to_settle(before, project.config.retrain.settle_seconds)
    for file, state in listing(project, work.name).items():
        known = last.get(file)
        has_settled = state == before.get(file)
        is_hashed = known and known["state"] == state and known["sha256"]
        if has_settled and not is_hashed:
            known = {"state": state, "sha256": _hash(project, work.name, file)}
        # A file that is still growing counts as it was before, or not yet if it is new.
        if known:
            work.memo[file] = known
    rows = [
        {"file": file, "sha256": known["sha256"], "bytes": known["state"][0]}
        for file, known in work.memo.items()
    ]
    work.write("files", rows)
    return InboxFacts(files=len(rows))


def _wait_to_settle(files: dict[str, list[Any]], seconds: float) -> None:
    """Sleep until the newest file is so many seconds old, since it may still be being written."""
    now = time.time()
    # An object store gives no times here. Its files appear whole, and need not settle.
    times = [value for state in files.values() for value in state[1:] if isinstance(value, float)]
    newest = max((moment for moment in times if moment <= now), default=0)
    time.sleep(max(0, newest + seconds - now))


def hashes(project: Project, name: str) -> dict[str, str]:
    """The SHA-256 of each file as it is now. Only those changed since the last run are read."""
    stored = INBOX.stored(project.lake, name)
    found = {}
    for file, state in listing(project, name).items():
        known = stored.memo.get(file) if stored else None
        if known and known["state"] == state:
            found[file] = known["sha256"]
        else:
            found[file] = _hash(project, name, file)
    return found


def _hash(project: Project, name: str, file: str) -> str:
    """The SHA-256. It is empty for a file that cannot be opened, which must not stop the others."""
    try:
        with project.lake.local(inbox_path(name, file)) as path:
            return sha256(path)
    except (OSError, SnasaError):
        return ""


def changes(project: Project, name: str) -> set[str]:
    """A hash for each file that is new, changed or removed since the inbox was last stored."""
    stored = INBOX.stored(project.lake, name)
    now = listing(project, name)
    then = {file: known["state"] for file, known in stored.memo.items()} if stored else {}
    changed = [file for file in now.keys() | then.keys() if now.get(file) != then.get(file)]
    return {fingerprint([file, now.get(file)]) for file in changed}


def stray_entries(project: Project) -> list[str]:
    """The files and folders at the top of the inbox that belong to no corpus."""
    paths = [file.split("/") for file in project.lake.files("inbox")]
    entries = {path[0] for path in paths if is_data(path)}
    return sorted(entries - project.config.corpora.keys())


def strays(project: Project) -> list[str]:
    """A message for each of them."""
    return [
        f"inbox/{entry} belongs to no corpus, and is not read. Move its data into a "
        "corpus's folder, or use `snasa add`"
        for entry in stray_entries(project)
    ]


INBOX = Stage(
    name="inbox",
    area="corpora",
    version=1,
    description="One row per file in the corpus's inbox, with its SHA-256.",
    build=build,
    settings=listing,
    tables={"files": FILES},
    facts=InboxFacts,
    on_arrival=True,
)
