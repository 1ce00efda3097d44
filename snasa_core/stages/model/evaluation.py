"""evaluation: the promoted version on each target corpus, beside two baselines.

A few drawn test rows say little, so a small corpus is also scored on the rows of its folds.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.posts import class_counts
from snasa_core.data.splits import supplied_splits
from snasa_core.engine.work import Stage, Work
from snasa_core.evaluation import diagnosis
from snasa_core.models.explaining import read_examples
from snasa_core.models.model import Model
from snasa_core.models.protocol import Matcher
from snasa_core.models.storage import load_model
from snasa_core.project import Project
from snasa_core.project.judging import CROSS_VALIDATION, TEST_ROWS, Judge, method_of
from snasa_core.project.registry import Registry
from snasa_core.readers.labels import ordered
from snasa_core.stages.dataset.rows import rows_fingerprint
from snasa_core.stages.dataset.sufficiency import FEWEST_JUDGED
from snasa_core.stages.model.trained import HISTORY
from snasa_core.stats import metrics
from snasa_core.stats.calibration import calibration_error

ENOUGH_TEST_ROWS = 150
PLOTTED = 250  # texts of each corpus
_MEASURES = ("accuracy", "precision", "recall", "macro_f1", "weighted_f1", "difference")
SCORES = pa.schema(
    dict.fromkeys(["corpus", "language", "system"], pa.string())
    | {"n": pa.int64()}
    | {name + end: pa.float64() for name in _MEASURES for end in ("", "_low", "_high")}
    | dict.fromkeys(["pair_accuracy", "calibration_error", "calibration_floor"], pa.float64())
    | {"rows": pa.string(), "left_out": pa.int64(), "stands_in": pa.bool_()}
    | {"method": pa.string()}  # "test rows" or "cross-validation"
)


_READ = ["corpus", "id", "text", "clean", "mixing", "label", "text_key", "near_key"]


def settings(project: Project, name: str) -> object:
    model = project.model(name)
    return {corpus: project.corpus(corpus).language for corpus in model.corpora + model.helpers}


def build(work: Work) -> None:
    dataset, promoted, *baseline = work.inputs
    registry, version = Registry(work.project, work.name), promoted.facts["promoted"]["version"]
    judge, systems = registry.judge(version), {}
    model = judge.model
    if baseline and (folder := baseline[0].facts["baseline"].get("folder")):
        with work.lake.local(folder, folder=True) as copy:
            systems["linear"] = Judge.read(work.lake, folder, load_model(copy))
    test = work.read("test")
    known = pa.concat_tables(work.read(name, ["corpus", "label"]) for name in ("train", "dev"))

    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    answers = []
    borrowed = work.found("dataset")["borrowed_from"]
    for corpus in work.project.model(work.name).corpora + borrowed:
        every = test.filter(pc.field("corpus") == corpus)
        # Only a version from before a change of the splits can have trained on a test row.
        unseen = every.filter(~judge.seen.includes(every))
        folds = _fold_rows(judge, corpus, unseen)
        if len(every) + len(folds) < FEWEST_JUDGED and borrowed:
            continue  # A target that borrows its labels may have none to be tested on.
        rows = pa.concat_tables([unseen.select(_READ), folds])
        if not len(rows):
            raise SnasaError(
                f"Corpus {corpus} has no test row that is new to version {version} of {work.name}. "
                f"Add some with `snasa add {corpus} --test FILE`, or promote a newer version "
                f"(`snasa models {work.name}` lists them)."
            )
        answered = judge.probabilities(rows)[1]
        guesses = {"model": _labels(model, answered)}
        for name, other in systems.items():
            fair, probabilities = other.probabilities(rows)
            if fair.all():
                guesses[name] = _labels(other.model, probabilities)
        counts = class_counts(known.filter(pc.field("corpus").isin([corpus, *borrowed]))["label"])
        guesses["majority"] = pa.repeat(max(counts, key=counts.__getitem__), len(rows))
        folded = bool(len(folds))
        common = {
            "stands_in": corpus in borrowed,
            "language": work.project.corpus(corpus).language,
            "n": len(rows),
            "rows": rows_fingerprint(rows),
            "left_out": len(every) - len(unseen),
            "method": CROSS_VALIDATION if folded else TEST_ROWS,
        }
        classes = ordered([*model.classes_, *dataset.facts["dataset"]["classes"]])
        found = _measure(rows["label"], guesses, classes, folded)
        found["scores"] = [row | common for row in found["scores"]]
        right = pc.equal(rows["label"], guesses["model"]).to_numpy()
        confidence = model.confidence(answered)
        error, floor = calibration_error(right, confidence)
        found["scores"][0] |= {
            "pair_accuracy": _pair_accuracy(model, unseen),
            "calibration_error": error,
            "calibration_floor": floor,
        }
        found["reliability"] = diagnosis.reliability(right, confidence, cross_validated=folded)
        found["coverage"] = diagnosis.coverage(right, confidence, cross_validated=folded)
        found["slices"] = diagnosis.slices(rows, right, cross_validated=folded)
        for name, some in found.items():
            tables[name] += [{"corpus": corpus} | row for row in some]
        shown = rows.select(["corpus", "id", "text", "label"])
        shown = shown.append_column("predicted", guesses["model"])
        answers.append(shown.append_column("confidence", pa.array(confidence.round(4))))

    for name, records in tables.items():
        work.write(name, pa.Table.from_pylist(records, SCORES if name == "scores" else None))
    work.write("history", pa.Table.from_pylist(model.about["history"], HISTORY))
    work.write("test_predictions", pa.concat_tables(answers))
    work.write("space", _space(work.project, model, test.filter(~judge.seen.includes(test))))
    inputs = [
        {"used for": "training", **file, "test": 0}
        for file in model.about["inputs"]
        if file["train"] + file["dev"]
    ] + [
        {"used for": "testing", **file, "train": 0, "dev": 0}
        for file in dataset.facts["dataset"]["inputs"]
        if file["test"]
    ]
    work.write("inputs", pa.Table.from_pylist(inputs))
    shown = ("version", "seed", "code", "config", "stages", "members", "tried")
    lineage = {name: model.about[name] for name in shown}
    work.facts |= {"model": work.name, "kind": model.kind, **lineage, **promoted.facts["promoted"]}


def _fold_rows(judge: Judge, corpus: str, test: pa.Table) -> pa.Table:
    """The version's out-of-fold rows of a corpus, if its test rows are too few to stand alone."""
    official = len(test) >= FEWEST_JUDGED and (supplied_splits(test) == "test").all()
    # A teacher has trained on its student's folds, and may have passed their labels on.
    taught = "teacher_labeled" in judge.model.about["stages"]
    enough = official or len(test) >= ENOUGH_TEST_ROWS
    if enough or taught or method_of(judge.held_out) != CROSS_VALIDATION:
        return test.select(_READ)[:0]
    rows = judge.held_out.filter((pc.field("corpus") == corpus) & pc.field("in_fold"))
    return rows.filter(~np.isin(rows["text_key"], test["text_key"])).select(_READ)


def _labels(model: Model, probabilities: np.ndarray) -> pa.Array:
    return pa.array(model.classes_[model.decide(probabilities)])


def _measure(
    labels: pa.ChunkedArray, guesses: dict[str, pa.Array], classes: list[str], folded: bool
) -> dict[str, list[dict[str, Any]]]:
    truth = metrics.positions(labels, classes)
    given = {system: metrics.positions(found, classes) for system, found in guesses.items()}
    matrices = {s: metrics.confusion(truth, found, len(classes)) for s, found in given.items()}
    scores = []
    for system, matrix in matrices.items():
        row: dict[str, Any] = {"system": system}
        row |= metrics.scores_with_intervals(
            matrix, cross_validated=folded, constant=system == "majority"
        )
        if system != "model":
            row |= metrics.paired_difference(
                truth, given["model"], given[system], len(classes), cross_validated=folded
            )
        scores.append(row)
    matrix = matrices["model"]
    each = metrics.per_class(matrix)
    return {
        "scores": scores,
        "per_class": [
            {"label": label, "n": matrix[i].sum()} | {name: each[name][i] for name in each}
            for i, label in enumerate(classes)
        ],
        "confusion": [
            {"label": classes[i], "predicted": classes[j], "n": count}
            for (i, j), count in np.ndenumerate(matrix)
        ],
    }


def _space(project: Project, model: Model, test: pa.Table) -> pa.Table:
    """A sample of each corpus: its test rows, or for a helper the model's examples."""
    rows, rng = test.select(["text", "label", "corpus"]), np.random.default_rng(0)
    if known := read_examples(model):
        others = set(project.config.corpora) - set(rows["corpus"].to_pylist())
        rows = pa.concat_tables(
            [rows, known[0].filter(pc.field("corpus").isin(pa.array(others, "string")))]
        )
    corpora = rows["corpus"].to_numpy()
    sampled = [
        rng.permutation(np.flatnonzero(corpora == one))[:PLOTTED] for one in dict.fromkeys(corpora)
    ]
    rows = rows.take(np.concatenate(sampled))
    x, y = diagnosis.flattened(model.embed(rows["text"])).round(3).T
    languages = [project.corpus(name).language for name in rows["corpus"].to_pylist()]
    return pa.table({"x": x, "y": y, "label": rows["label"], "language": languages})


def _pair_accuracy(model: Model, rows: pa.Table) -> float | None:
    """Each test text with each reference sentence; same and different pairs count equally."""
    if not isinstance(model.classifier, Matcher) or not len(rows):
        return None
    batches = model.in_batches(rows["text"], model.classifier.matches)
    matches = np.concatenate([found for found, _ in batches])
    same = metrics.positions(rows["label"], list(model.classes_))[:, None] == batches[0][1]
    return float((matches[same].mean() + (~matches[~same]).mean()) / 2) if same.any() else None


EVALUATION = Stage("evaluation", 3, build, settings)
