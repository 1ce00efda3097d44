"""One inbox file on its way into `raw`: parsed if it is new, then used, held or set aside."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.corpus import screening
from snasa_core.corpus.ingestion import ingest, supplied_split
from snasa_core.corpus.options import Source
from snasa_core.corpus.posts import class_counts
from snasa_core.corpus.reading import Reading, read
from snasa_core.errors import SnasaError, WriteError
from snasa_core.evaluation.metrics import confusion, positions
from snasa_core.files import sha256
from snasa_core.labelling.sheets import read_sheet, refuse_damaged_sheet
from snasa_core.lake import Part, fingerprint
from snasa_core.models.model import Model
from snasa_core.project import Project
from snasa_core.registry import Registry
from snasa_core.stages.work import Work

_SCREENED_ROWS = 5000


class FileChanged(SnasaError):
    """Not the file's fault: the next run will see it as it is now."""


@dataclass(frozen=True)
class Parsed:
    """One version of a file."""

    source: str = ""  # the key of its content and options
    sha256: str = ""
    doubt: str | None = None  # why its labels are not trusted
    parts: dict[str, list[Part]] = field(default_factory=dict)

    def rows(self, table: str) -> int:
        return sum(part.rows for part in self.parts.get(table, []))


@contextmanager
def open_file(
    project: Project, name: str, file: str, path: Path | None = None
) -> Iterator[Reading]:
    """An inbox file, or its copy at `path`, read with its own options or else its corpus's."""
    corpus = project.corpus(name)
    own = corpus.file(file)
    with ExitStack() as stack:
        path = path or stack.enter_context(project.lake.local(f"inbox/{name}/{file}"))
        labels = None
        if own.labels:
            labels = stack.enter_context(project.lake.local(f"inbox/{name}/{own.labels}"))
        try:
            yield read(Source(path, own.read or corpus.read, labels), strict_columns=False)
        except (WriteError, FileChanged):
            raise
        except SnasaError as error:  # the name of a passing copy would mean nothing
            raise SnasaError(str(error).removeprefix(f"{path}: ")) from None


def source_of(work: Work, file: str, hashes: dict[str, str]) -> str:
    corpus = work.project.corpus(work.name)
    own = corpus.file(file)
    options = (own.read or corpus.read).model_dump(exclude_defaults=True)
    given = [file, hashes[file], hashes.get(own.labels or ""), options]
    return fingerprint([work.step.stage.version, given])


def take_in(work: Work, file: str, hashes: dict[str, str]) -> dict[str, Any]:
    """Add a file's parts to the output, and give its row of the `files` table."""
    own, source = work.project.corpus(work.name).file(file), source_of(work, file, hashes)

    def trusted(version: Parsed) -> bool:
        return bool(version.parts) and (not version.doubt or own.accepted == version.sha256)

    memo = work.last.memo.get(file) if work.last else None
    used = last = Parsed(**memo, parts=work.kept(memo["source"])) if memo else Parsed()
    try:
        if not last.parts or last.source != source:
            used = _judged(work, file, hashes[file], source)
        status, reason = ("used", None) if trusted(used) else ("held", used.doubt)
    except (WriteError, FileChanged):
        raise
    except SnasaError as error:
        status = "set aside"
        reason = str(error)
    if reason and trusted(last):  # a file that went bad must not shrink the training set
        used, reason = last, f"{reason.rstrip('.')}. Its last good version is still in use"

    if used.parts:
        work.append(used.parts)
        work.memo[file] = {"source": used.source, "sha256": used.sha256, "doubt": used.doubt}
        if not trusted(used):
            work.facts.setdefault("held", []).append(file)
    return {
        "status": status,
        "reason": reason,
        "sha256": used.sha256 if used.parts else hashes[file],
        "rows": sum(map(used.rows, used.parts)),
        "rejected": used.rows("rejected"),
    }


def parse(work: Work, file: str, digest: str, source: str) -> dict[str, list[Part]]:
    if not digest:
        raise SnasaError("it cannot be opened. Check its permissions, its name, or where it links")
    with work.lake.local(f"inbox/{work.name}/{file}") as path:
        try:
            return work.parts(source, _batches(work.project, work.name, file, path, digest))
        finally:
            if not path.is_file() or sha256(path) != digest:
                raise FileChanged(f"inbox/{work.name}/{file} changed while in use. Run again.")


def _judged(work: Work, file: str, digest: str, source: str) -> Parsed:
    parts = work.kept(source) or parse(work, file, digest, source)
    if not parts:
        raise SnasaError("it has no rows")
    _require_mostly_usable(work, Parsed(parts=parts))
    return Parsed(source, digest, _screen(work, parts.get("posts", [])), parts)


def _batches(
    project: Project, name: str, file: str, path: Path, digest: str
) -> Iterator[dict[str, pa.Table]]:
    answers = read_sheet(path, name, project.corpus(name).read, file)
    if answers is None:
        with open_file(project, name, file, path) as reading:
            refuse_damaged_sheet(reading)
            yield from ingest(reading, file, digest)
    elif supplied_split(file) == "train":
        yield {"answers": answers}
    else:
        raise SnasaError("a review sheet is no dev or test set. Move it up, out of that folder")


def _require_mostly_usable(work: Work, file: Parsed) -> None:
    """Refuse a file that is mostly faults, or would stop a corpus that has been running."""
    faults = [
        row
        for part in file.parts.get("rejected", [])
        for row in work.lake.read_part(part, ["line", "reason", "dropped"]).to_pylist()
        if not row["dropped"]
    ]
    faulty, rows = len(faults), len(faults) + file.rows("posts")
    limit = work.project.corpus(work.name).max_rejected
    too_many = faulty > max(limit, 0.5) * rows
    if work.last and not work.last.blocked and faulty > limit * rows:
        before = work.last.facts["raw"]
        too_many |= before["rows"] > 0 and before["faulty"] + faulty > limit * (
            before["rows"] + rows
        )
    if too_many:
        raise SnasaError(
            f"{faulty:,} of its {rows:,} rows are unusable, which is more than max_rejected "
            f"allows; line {faults[0]['line']}, for one: {faults[0]['reason']}"
        )


def _screen(work: Work, posts: list[Part]) -> str | None:
    labelled = [work.lake.read_part(part, ["text", "label"]).drop_null() for part in posts]
    if sum(map(len, labelled)) < screening.SIZEABLE or (model := _judge(work)) is None:
        return None
    rows = pa.concat_tables(labelled)
    rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:_SCREENED_ROWS])
    classes = list(dict.fromkeys([*model.classes_, *class_counts(rows["label"])]))
    guesses = model.decide(model.predict_proba(rows["text"]))
    matrix = confusion(positions(rows["label"], classes), guesses, len(classes))
    return screening.suspicion(matrix, classes)


def _judge(work: Work) -> Model | None:
    """A promoted model that has learned this corpus: as a target, or else as a helper in pairs."""
    models = work.project.config.models
    targeting = [name for name, model in models.items() if work.name in model.corpora]
    helped = [name for name, model in models.items() if work.name in model.helpers]
    for name in targeting + helped:
        try:
            model = Registry(work.project, name).load()
        except SnasaError:  # not trained yet, or it no longer opens
            continue
        learned = any(file["corpus"] == work.name for file in model.about["inputs"])
        errors = np.array(model.about["held_out"]["confusion"])
        learned &= screening.suspicion(errors, list(model.classes_)) is None  # better than chance
        if learned and (name in targeting or "pairs" in model.about["stages"]):
            return model
    return None
