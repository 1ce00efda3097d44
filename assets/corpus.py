"""What Dagster shows of a corpus's stages."""

from typing import Any

from assets.metadata import balance, records
from assets.views import Metadata, Outcome, View
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.corpus.inbox import INBOX
from snasa_core.stages.corpus.raw import RAW, UNUSED

_FILES_SHOWN = 20


def _is_new(outcome: Outcome, file: str) -> bool:
    """Whether this run has taken in the file, or another version of it. The memo has each hash."""
    before = outcome.earlier.memo.get(file, {}) if outcome.earlier else {}
    now = outcome.manifest.memo.get(file)
    return now is not None and now["sha256"] != before.get("sha256")


def _inbox(outcome: Outcome) -> Metadata:
    files = [
        {"file": row["file"], "bytes": row["bytes"], "new": _is_new(outcome, row["file"])}
        for row in outcome.read("files").to_pylist()
    ]
    return {"preview": records(sorted(files, key=lambda row: not row["new"]), _FILES_SHOWN)}


def _files(outcome: Outcome) -> Metadata:
    """Every file that is not used, and then as many others as fit, the new ones first."""
    unused: list[dict[str, Any]] = []
    new: list[dict[str, Any]] = []
    others: list[dict[str, Any]] = []
    for row in outcome.read("files", ["file", "status", "rows", "rejected", "reason"]).to_pylist():
        if row["status"] in UNUSED:
            unused.append(row)
        elif _is_new(outcome, row["file"]):
            new.append(row | {"status": f"{row['status']} (new)"})
        else:
            others.append(row)
    return {"files": records([*unused, *new, *others], len(unused) + _FILES_SHOWN)}


def _class_balance(outcome: Outcome) -> Metadata:
    return {"class balance": balance(RAW.facts_in(outcome.manifest.facts).classes)}


def _raw(outcome: Outcome) -> Metadata:
    rejected = outcome.read("rejected", ["file", "line", "reason", "text"])
    return _class_balance(outcome) | {"rejected rows": records(rejected, 20)}


VIEWS = {
    INBOX.name: View(_inbox),
    RAW.name: View(_files, _raw, columns=("text", "label", "file")),
    CLEAN.name: View(details=_class_balance, columns=("text", "clean", "mixing")),
}
