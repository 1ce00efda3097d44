"""evaluation: the promoted version on each target corpus, beside two baselines.

A few drawn test rows say little, so a small corpus is also scored on the rows of its folds.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.base.errors import SnasaError
from snasa_core.data.posts import class_counts
from snasa_core.data.splits import supplied_splits
from snasa_core.engine.needs import facts_of, output_of
from snasa_core.engine.stage import Stage
from snasa_core.engine.work import Work
from snasa_core.evaluation import diagnosis
from snasa_core.evaluation.measuring import Records, measure, pair_accuracy
from snasa_core.fitting.sufficiency import FEWEST_JUDGED
from snasa_core.models.about import InputFile, Member
from snasa_core.models.explaining import read_examples
from snasa_core.models.model import Model
from snasa_core.models.storage import load_model
from snasa_core.project import Project
from snasa_core.project.judging import CROSS_VALIDATION, SEEN, TEST_ROWS, Judge, method_of
from snasa_core.project.registry import STARTING, Registry
from snasa_core.readers.labels import ordered
from snasa_core.stages.dataset.rows import DATASET, corpora_of, rows_fingerprint
from snasa_core.stages.model import prospects
from snasa_core.stages.model.baseline import BASELINE
from snasa_core.stages.model.evaluation_tables import TABLES
from snasa_core.stages.model.promoted import PROMOTED
from snasa_core.stages.model.teaching import teacher_in
from snasa_core.stages.prepare import model_libraries
from snasa_core.stats.calibration import calibration_error

ENOUGH_TEST_ROWS = 150
FEWEST_TO_MEASURE_A_START = 20  # test rows, for a version that has no held-out rows
PLOTTED = 250  # texts of each corpus
_READ = ["corpus", "id", "text", "clean", "mixing", "label", "text_key", "near_key"]


class EvaluationFacts(BaseModel):
    """The promoted version, and what the report says of how it was made."""

    model: str
    kind: str
    version: str
    seed: int | None
    code: str | None
    config: dict[str, Any]
    stages: dict[str, dict[str, Any]]
    members: list[Member]
    tried: list[dict[str, Any]]
    candidate: str
    decision: str


def settings(project: Project, name: str) -> object:
    return {one: project.corpus(one).language for one in corpora_of(project.config, name)}


def build(work: Work) -> EvaluationFacts:
    dataset, promoted = DATASET.facts_in(work.facts), PROMOTED.facts_in(work.facts)
    judge = Registry(work.project, work.name).judge(promoted.version)
    model, baseline = judge.model, _baseline(work)
    test = work.read("test")

    tables: Records = {name: [] for name in TABLES if name not in ("history", "space", "inputs")}
    for corpus in work.project.model(work.name).corpora:
        rows = test.filter(pc.field("corpus") == corpus)
        for name, records in _evaluate(work, judge, baseline, corpus, rows).items():
            tables[name] += [{"corpus": corpus} | record for record in records]
    for name, records in tables.items():
        work.write(name, records)
    work.write("history", model.about.history)
    work.write(
        "space", _space(work.project, model, test.filter(~judge.seen.includes_labels_of(test)))
    )
    work.write("inputs", _inputs(model.about.inputs, dataset.inputs))
    lineage = model.about.model_dump() | promoted.model_dump()
    return EvaluationFacts(
        model=work.name, kind=model.kind if model.about.measured else STARTING, **lineage
    )


def _baseline(work: Work) -> Judge | None:
    """One that release 0.1.0 stored cannot say which rows it learned, so it is not compared."""
    stored = work.inputs_from(BASELINE.name).get(work.name)
    folder = BASELINE.facts_in(stored.facts).folder if stored else None
    if not stored or not folder or f"{folder}/{SEEN}" not in stored.files:
        return None
    with work.lake.local(folder, folder=True) as copy:
        return Judge.read(work.lake, folder, load_model(copy))


def _evaluate(
    work: Work, judge: Judge, baseline: Judge | None, corpus: str, test: pa.Table
) -> Records:
    model, dataset = judge.model, DATASET.facts_in(work.facts)
    # Only a version from before a change of the splits can have trained on a test row.
    unseen = test.filter(~judge.seen.includes_labels_of(test))
    folds = _fold_rows(judge, corpus, unseen)
    if not _can_be_scored(work, judge, corpus, test, folds):
        return {}
    rows = pa.concat_tables([unseen.select(_READ), folds])
    if not len(rows):
        raise SnasaError(
            f"Corpus {corpus} has no test row that is new to version {model.about.version} of "
            f"{work.name}. Add some with `snasa add {corpus} --test FILE`, or promote a newer "
            f"version (`snasa models {work.name}` lists them)."
        )

    _, probabilities = judge.probabilities(rows)
    guesses = {"model": _labels(model, probabilities)}
    if baseline:
        fair, theirs = baseline.probabilities(rows)
        if fair.all():
            guesses["linear"] = _labels(baseline.model, theirs)
    guesses["majority"] = pa.repeat(_majority(work, corpus, rows), len(rows))

    folded = bool(len(folds))
    found = measure(rows["label"], guesses, ordered([*model.classes_, *dataset.classes]), folded)
    for record in found["scores"]:
        record |= {
            "stands_in": False,
            "language": work.project.corpus(corpus).language,
            "n": len(rows),
            "rows": rows_fingerprint(rows),
            "left_out": len(test) - len(unseen),
            "method": CROSS_VALIDATION if folded else TEST_ROWS,
        }
    right = pc.equal(rows["label"], guesses["model"]).to_numpy()
    confidence = model.confidence(probabilities)
    error, floor = calibration_error(right, confidence)
    found["scores"][0] |= {
        "pair_accuracy": pair_accuracy(model, unseen),
        "calibration_error": error,
        "calibration_floor": floor,
    }
    answers = rows.select(["id", "text", "label"]).append_column("predicted", guesses["model"])
    return found | {
        "reliability": diagnosis.reliability(right, confidence, cross_validated=folded),
        "coverage": diagnosis.coverage(right, confidence, cross_validated=folded),
        "thresholds": prospects.thresholds_of(judge, corpus, rows, probabilities),
        "learning_curve": prospects.curve_of(work, model, baseline, corpus),
        "slices": diagnosis.slices(rows, right, cross_validated=folded),
        "test_predictions": answers.append_column("confidence", [confidence.round(4)]).to_pylist(),
    }


def _can_be_scored(work: Work, judge: Judge, corpus: str, test: pa.Table, folds: pa.Table) -> bool:
    if not judge.model.about.measured:
        # A file of complaints alone would give a score, but one that says nothing of the posts.
        has_every_class = set(judge.model.classes_) <= class_counts(test["label"]).keys()
        return has_every_class and len(test) >= FEWEST_TO_MEASURE_A_START
    # Another target may have nearly all of the model's labels.
    labelled = (pc.field("corpus") == corpus) & pc.field("label").is_valid()
    return max(len(test) + len(folds), len(work.read("train").filter(labelled))) >= FEWEST_JUDGED


def _majority(work: Work, corpus: str, scored: pa.Table) -> str:
    """The commonest class in the files. Rows that were picked for a review would skew it."""
    tables = [work.read(name) for name in ("train", "dev")]
    rows = pa.concat_tables(tables).filter(pc.field("corpus") == corpus)
    # The datasets of release 0.1.0 have no `given_label`.
    counts = class_counts(rows["given_label" if "given_label" in rows.column_names else "label"])
    counts = counts or class_counts(scored["label"])
    return max(counts, key=counts.__getitem__)


def _inputs(trained_on: list[InputFile], present: list[InputFile]) -> list[dict[str, Any]]:
    training = [file.model_dump() | {"test": 0} for file in trained_on if file.train or file.dev]
    testing = [file.model_dump() | {"train": 0, "dev": 0} for file in present if file.test]
    return [
        *({"used for": "training"} | file for file in training),
        *({"used for": "testing"} | file for file in testing),
    ]


def _fold_rows(judge: Judge, corpus: str, test: pa.Table) -> pa.Table:
    """The version's held-out rows of a corpus, if its test rows are too few to stand alone."""
    official = len(test) >= FEWEST_JUDGED and (supplied_splits(test) == "test").all()
    # A teacher has trained on its student's folds, so they serve only if nothing else can.
    taught = teacher_in(judge.model.about.stages) is not None
    enough = official or len(test) >= (1 if taught else ENOUGH_TEST_ROWS)
    if enough or method_of(judge.held_out) != CROSS_VALIDATION:
        return test.select(_READ)[:0]
    rows = judge.held_out.filter(pc.field("corpus") == corpus)
    return rows.filter(~np.isin(rows["text_key"], test["text_key"])).select(_READ)


def _labels(model: Model, probabilities: np.ndarray) -> pa.Array:
    return pa.array(model.classes_[model.decide(probabilities)])


def _space(project: Project, model: Model, test: pa.Table) -> pa.Table:
    """A sample of each corpus: its test rows, or for a helper the model's examples."""
    rows, rng = test.select(["text", "label", "corpus"]), np.random.default_rng(0)
    if known := read_examples(model):
        others = set(project.config.corpora) - set(rows["corpus"].to_pylist())
        rows = pa.concat_tables(
            [rows, known[0].filter(pc.field("corpus").isin(pa.array(others, "string")))]
        )
    if len(rows) < FEWEST_JUDGED:
        return TABLES["space"].empty_table()
    corpora = rows["corpus"].to_numpy()
    sampled = [
        rng.permutation(np.flatnonzero(corpora == one))[:PLOTTED] for one in dict.fromkeys(corpora)
    ]
    rows = rows.take(np.concatenate(sampled))
    x, y = diagnosis.flattened(model.embed(rows["text"])).round(3).T
    languages = [project.corpus(name).language for name in rows["corpus"].to_pylist()]
    return pa.table({"x": x, "y": y, "label": rows["label"], "language": languages})


EVALUATION = Stage(
    name="evaluation",
    area="models",
    version=6,
    description=(
        "One row per target corpus and system (the promoted version, the linear baseline, the "
        "majority class): scores with 95% intervals. `method` says whether they are of test "
        "rows or from cross-validation."
    ),
    build=build,
    needs=[output_of(DATASET), facts_of(PROMOTED), facts_of(BASELINE)],
    settings=settings,
    libraries=model_libraries,
    tables=TABLES,
    facts=EvaluationFacts,
)
