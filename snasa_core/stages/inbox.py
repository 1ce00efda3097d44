"""inbox: which files a corpus has, by fingerprint. They are never changed or deleted."""

import time

import pyarrow as pa

from snasa_core.corpus.reading import is_litter
from snasa_core.lake import sha256
from snasa_core.project import Project
from snasa_core.stages.step import Stage, Work

FILES = pa.schema({"file": pa.string(), "sha256": pa.string(), "bytes": pa.int64()})


def listing(project: Project, name: str) -> dict[str, list[float]]:
    """Each file's size and times. A copy can keep an old modification time, but not the other."""
    return {
        file: [details["size"], details.get("mtime", 0), details.get("created", 0)]
        for file, details in project.lake.files(f"inbox/{name}").items()
        if not is_litter(file.split("/"))
    }


def build(work: Work) -> None:
    project, last = work.project, work.last.memo if work.last else {}
    before = listing(project, work.name)
    now = time.time()
    newest = max((t for _, *times in before.values() for t in times if t <= now), default=0)
    time.sleep(max(0, newest + project.config.retrain.settle_seconds - now))
    for file, state in listing(project, work.name).items():
        known = last.get(file)
        if state == before.get(file) and not (known and known["state"] == state):
            with work.lake.open(f"inbox/{work.name}/{file}") as content:
                known = {"state": state, "sha256": sha256(content)}
        if known:  # a file that is still growing counts as it was, or not yet
            work.memo[file] = known
    rows = [
        {"file": file, "sha256": known["sha256"], "bytes": known["state"][0]}
        for file, known in work.memo.items()
    ]
    work.write("files", pa.Table.from_pylist(rows, FILES))
    work.facts["files"] = len(rows)


INBOX = Stage("inbox", 1, build, listing)
