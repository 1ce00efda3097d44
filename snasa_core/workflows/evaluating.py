"""`snasa evaluate`: score models on a labelled file, beside each other, and change nothing."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.keys import text_keys
from snasa_core.data.posts import class_counts
from snasa_core.evaluation.measuring import measure
from snasa_core.models.model import Model
from snasa_core.models.routing import Router
from snasa_core.project.judging import TEST_ROWS, Seen
from snasa_core.readers.labels import ordered
from snasa_core.readers.reading import Reading
from snasa_core.stages.dataset.rows import rows_fingerprint
from snasa_core.stages.publish.results import Row, completed, nested
from snasa_core.stats.calibration import calibration_error
from snasa_core.stats.metrics import against_guessing
from snasa_core.workflows.file_rows import understood

MAJORITY = "majority"


@dataclass(frozen=True)
class Candidate:
    name: str
    model: Model | Router
    seen: list[Seen]  # what it learned from; only a project's versions can say


@dataclass(frozen=True)
class Evaluation:
    results: list[Row]  # one for each model, with the keys of `snasa report --json`
    errors: pa.Table  # each model's, the most confident first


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
    results = [_result(one, rows, scored) | described for one in candidates]
    errors = [_errors(name, rows, found) for name, found in scored.items()]
    return Evaluation(results, pa.concat_tables(errors))


def _labelled(readings: dict[Path, Reading], title: str) -> pa.Table:
    rows = pa.concat_tables(understood(readings))
    rows = rows.filter(rows["label"].is_valid())
    if not len(rows):
        raise SnasaError(f"{title} has no labels. Name their column with --label-column.")
    text_key, near_key = text_keys(rows["text"].combine_chunks())
    return rows.append_column("text_key", [text_key]).append_column("near_key", [near_key])


def _result(candidate: Candidate, rows: pa.Table, scored: dict[str, pa.Table]) -> Row:
    """Its baselines are the other models, and always giving the file's commonest class."""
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
    return result | {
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


def _errors(name: str, rows: pa.Table, scored: pa.Table) -> pa.Table:
    columns = {column: rows[column] for column in ("id", "text", "label")}
    columns |= {"predicted": scored["label"], "confidence": scored["confidence"]}
    columns |= {"in_scope": scored["in_scope"], "model": pa.repeat(name, len(rows))}
    wrong = pa.table(columns).filter(pc.field("label") != pc.field("predicted"))
    return wrong.sort_by([("confidence", "descending")])
