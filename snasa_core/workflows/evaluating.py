"""`snasa evaluate`: score models on a labelled file, beside each other, and change nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.keys import text_keys
from snasa_core.data.posts import class_counts
from snasa_core.data.sheets import ANSWER, TICKET
from snasa_core.evaluation.measuring import measure
from snasa_core.models.model import Model
from snasa_core.models.routing import Router
from snasa_core.project.judging import TEST_ROWS, Seen
from snasa_core.readers.labels import ordered
from snasa_core.readers.options import ReadOptions, Source
from snasa_core.readers.reading import Reading, read
from snasa_core.stages.dataset.rows import rows_fingerprint
from snasa_core.stages.publish.results import Row, completed, nested
from snasa_core.stats.calibration import calibration_error
from snasa_core.stats.metrics import against_guessing
from snasa_core.workflows.file_rows import free_name, understood

MAJORITY = "majority"


@dataclass(frozen=True)
class Candidate:
    name: str
    model: Model | Router
    seen: list[Seen]  # what it learned from; only a project's versions can say


@dataclass(frozen=True)
class Evaluation:
    results: list[Row]  # one for each model, with the keys of `snasa report --json`
    per_class: list[Row]  # one for each model and class
    errors: pa.Table  # each model's, the most confident first
    notices: list[str]  # what a reader must know of these scores


def read_labelled(path: Path, options: ReadOptions) -> Reading:
    """A sheet of `snasa review` has its labels under `your_label`."""
    reading = read(Source(path, options))
    answers = [name for name in reading.extra_columns if name.casefold() == ANSWER]
    if answers and not options.label_column:
        return read(Source(path, options.model_copy(update={"label_column": answers[0]})))
    return reading


def evaluate(candidates: list[Candidate], readings: dict[Path, Reading], title: str) -> Evaluation:
    """All are scored on the same rows: those whose labels none of them has learned."""
    labelled = _labelled(readings, title)
    learned = np.zeros(len(labelled), bool)
    for seen in (one for candidate in candidates for one in candidate.seen):
        learned |= seen.includes_labels_of(labelled)
    rows = labelled.filter(~learned)
    if not len(rows):
        raise SnasaError(
            f"All {len(labelled):,} labelled rows of {title} were in training, so they would "
            "flatter the model. Use other rows, or see its held-out score in `snasa report`."
        )
    scored = {one.name: one.model.predict_table(rows["text"]) for one in candidates}
    described = {"corpus": title, "n": len(rows), "rows": rows_fingerprint(rows)}
    described |= {"left_out": int(learned.sum()), "method": TEST_ROWS, "stands_in": False}
    results = []
    per_class = []
    notices = []
    if learned.any():
        notices.append(
            f"{learned.sum():,} rows are left out, since they or near-duplicates were in training."
        )
    for one in candidates:
        result, classes = _result(one, rows, scored)
        results.append(result | described)
        per_class += [{"model": one.name} | row for row in classes]
        notices += _notices(one, rows, scored[one.name])
    carried = dict.fromkeys(name for one in readings.values() for name in one.extra_columns)
    errors = [_errors(name, rows, found, carried) for name, found in scored.items()]
    return Evaluation(results, per_class, pa.concat_tables(errors), notices)


def _labelled(readings: dict[Path, Reading], title: str) -> pa.Table:
    rows = pa.concat_tables(understood(readings, carry=True))
    rows = rows.filter(rows["label"].is_valid())
    if not len(rows):
        raise SnasaError(f"{title} has no labels. Name their column with --label-column.")
    tickets = pc.map_lookup(rows["extra"], TICKET, "first")
    if pc.any(pc.starts_with(tickets, "review ")).as_py():
        raise SnasaError(
            f"The rows of {title} were picked for being hard, so they cannot measure a model. "
            "Draw random ones: snasa review NAME --audit 200 -o audit.xlsx"
        )
    text_key, near_key = text_keys(rows["text"].combine_chunks())
    return rows.append_column("text_key", [text_key]).append_column("near_key", [near_key])


def _notices(candidate: Candidate, rows: pa.Table, scored: pa.Table) -> Iterator[str]:
    name = candidate.name
    taught = np.zeros(len(rows), bool)
    for seen in candidate.seen:
        taught |= seen.includes(rows)
    if taught.any():
        yield (
            f"{taught.sum():,} of the rows were in the training of {name}, unlabelled or with weak "
            "labels. If this file has those same weak labels, its score is flattered."
        )
    for label, count in class_counts(rows["label"]).items():
        if label not in candidate.model.classes_:
            yield (
                f"{name} has no class {label!r}, so {count:,} rows count as errors. If it stands "
                "for one of the model's classes, say which with --label-map."
            )
    if out_of_scope := scored["in_scope"].combine_chunks().false_count:
        yield f"{out_of_scope:,} of the rows are out of the scope of {name}. They are scored too."


def _result(
    candidate: Candidate, rows: pa.Table, scored: dict[str, pa.Table]
) -> tuple[Row, list[Row]]:
    """Its scores, and those by class. The baselines are the others and the commonest class."""
    own = scored[candidate.name]
    counts = class_counts(rows["label"])
    others = {name: found["label"] for name, found in scored.items() if found is not own}
    # The others are numbered here, since a user's model may itself be called `model`.
    guesses = {"model": own["label"]}
    guesses |= {str(number): labels for number, labels in enumerate(others.values())}
    guesses[MAJORITY] = pa.repeat(max(counts, key=counts.__getitem__), len(rows))
    predicted = (label for found in guesses.values() for label in class_counts(found))
    classes = ordered([*counts, *predicted])
    found = measure(rows["label"], guesses, classes, folded=False)

    matrix = np.reshape([cell["n"] for cell in found["confusion"]], (len(classes), -1))
    right = pc.equal(rows["label"], own["label"]).to_numpy()
    error, floor = calibration_error(right, own["confidence"].to_numpy())
    guessing, beats_guessing = against_guessing(matrix)
    (result,) = nested([completed(row) for row in found["scores"]])
    majority = result["baselines"].pop(MAJORITY)
    baselines = {MAJORITY: majority} | dict(zip(others, result["baselines"].values(), strict=True))
    result |= {
        "model": candidate.name,
        "kind": getattr(candidate.model, "kind", "several"),
        "version": candidate.model.about.version,
        "calibration_error": error,
        "calibration_floor": floor,
        "guessing_macro_f1": guessing,
        "beats_guessing": beats_guessing,
        "baselines": baselines,
        "audit": [],
    }
    return result, found["per_class"]


def _errors(name: str, rows: pa.Table, scored: pa.Table, carried: Iterable[str]) -> pa.Table:
    """Each says where it is in its file, and has the user's other columns."""
    columns = {column: rows[column] for column in ("id", "text", "label")}
    columns |= {"predicted": scored["label"], "confidence": scored["confidence"]}
    columns |= {"in_scope": scored["in_scope"], "model": pa.repeat(name, len(rows))}
    columns |= {"file": rows["file"], "line": rows["line"]}
    for column in carried:
        if column != TICKET:  # With it, the errors would be taken for a sheet to learn from.
            columns[free_name(column, columns)] = pc.map_lookup(rows["extra"], column, "first")
    wrong = pa.table(columns).filter(pc.field("label") != pc.field("predicted"))
    return wrong.sort_by([("confidence", "descending")])
