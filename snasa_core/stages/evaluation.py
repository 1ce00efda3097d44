"""evaluation: the promoted version on each target corpus's test rows, beside two baselines."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core import load
from snasa_core.corpus.labels import ordered
from snasa_core.corpus.posts import class_counts
from snasa_core.errors import SnasaError
from snasa_core.evaluation import diagnosis, metrics
from snasa_core.evaluation.calibration import calibration_error
from snasa_core.models.explaining import read_examples
from snasa_core.models.model import Model
from snasa_core.models.protocol import Matcher
from snasa_core.project import Project
from snasa_core.registry import Registry
from snasa_core.stages.dataset import rows_fingerprint
from snasa_core.stages.sufficiency import FEWEST
from snasa_core.stages.trained import HISTORY
from snasa_core.stages.work import Stage, Work

PLOTTED = 250  # texts of each corpus
_MEASURES = ("accuracy", "precision", "recall", "macro_f1", "weighted_f1", "difference")
SCORES = pa.schema(
    dict.fromkeys(["corpus", "language", "system"], pa.string())
    | {"n": pa.int64()}
    | {name + end: pa.float64() for name in _MEASURES for end in ("", "_low", "_high")}
    | dict.fromkeys(["pair_accuracy", "calibration_error", "calibration_floor"], pa.float64())
    | {"rows": pa.string(), "left_out": pa.int64(), "stands_in": pa.bool_()}
)


def settings(project: Project, name: str) -> object:
    model = project.model(name)
    return {corpus: project.corpus(corpus).language for corpus in model.corpora + model.helpers}


def build(work: Work) -> None:
    dataset, promoted, *baseline = work.inputs
    registry, version = Registry(work.project, work.name), promoted.facts["promoted"]["version"]
    model, systems = registry.load(version, scoring=True), {}
    if baseline and baseline[0].facts["baseline"]:
        with work.lake.local(baseline[0].facts["baseline"]["folder"], folder=True) as folder:
            systems["linear"] = load(folder)
    test, train = work.read("test"), work.read("train", ["corpus", "label"])

    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    answers = []
    targets, borrowed = (
        work.project.model(work.name).corpora,
        work.found("dataset")["borrowed_from"],
    )
    for corpus in targets + borrowed:
        every = test.filter(pc.field("corpus") == corpus)
        if len(every) < FEWEST:  # a target that borrows its labels may have none to be tested on
            continue
        # Only a version from before a change of the splits can have trained on a test row.
        rows = every.filter(~np.isin(every["near_key"].to_numpy(), registry.seen(version)))
        if not len(rows):
            raise SnasaError(
                f"Version {version} of {work.name} trained on every present test row of {corpus}. "
                f"Promote a newer one (`snasa models {work.name}` lists them)."
            )
        counts = class_counts(train.filter(pc.field("corpus").isin([corpus, *borrowed]))["label"])
        counts = counts or class_counts(work.read("dev", ["label"])["label"])
        answered = model.predict_proba(rows["text"])
        confidence = model.confidence(answered)
        guesses = {"model": pa.array(model.classes_[model.decide(answered)])}
        guesses |= {name: pa.array(other.predict(rows["text"])) for name, other in systems.items()}
        guesses["majority"] = pa.repeat(max(counts, key=counts.__getitem__), len(rows))
        common = {
            "stands_in": corpus in borrowed,
            "language": work.project.corpus(corpus).language,
            "n": len(rows),
            "rows": rows_fingerprint(rows),
            "left_out": len(every) - len(rows),
        }
        classes = ordered([*model.classes_, *dataset.facts["dataset"]["classes"]])
        found = _measure(rows["label"], guesses, classes)
        found["scores"] = [row | common for row in found["scores"]]
        right = pc.equal(rows["label"], guesses["model"]).to_numpy()
        error, floor = calibration_error(right, confidence)
        found["scores"][0] |= {
            "pair_accuracy": _pair_accuracy(model, rows),
            "calibration_error": error,
            "calibration_floor": floor,
        }
        found["reliability"] = diagnosis.reliability(right, confidence)
        found["coverage"] = diagnosis.coverage(right, confidence)
        found["slices"] = diagnosis.slices(rows, right)
        for name, some in found.items():
            tables[name] += [{"corpus": corpus} | row for row in some]
        shown = rows.select(["corpus", "id", "text", "label"])
        shown = shown.append_column("predicted", guesses["model"])
        answers.append(shown.append_column("confidence", pa.array(confidence.round(4))))

    for name, records in tables.items():
        work.write(name, pa.Table.from_pylist(records, SCORES if name == "scores" else None))
    work.write("history", pa.Table.from_pylist(model.about["history"], HISTORY))
    work.write("test_predictions", answered_rows := pa.concat_tables(answers))
    work.write("space", _space(work.project, model, answered_rows))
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


def _measure(
    labels: pa.ChunkedArray, guesses: dict[str, pa.Array], classes: list[str]
) -> dict[str, list[dict[str, Any]]]:
    truth = metrics.positions(labels, classes)
    given = {system: metrics.positions(found, classes) for system, found in guesses.items()}
    matrices = {s: metrics.confusion(truth, found, len(classes)) for s, found in given.items()}
    scores = [
        {"system": system, **metrics.scores_with_intervals(matrix)}
        | (
            {}
            if system == "model"
            else metrics.paired_difference(truth, given["model"], given[system], len(classes))
        )
        for system, matrix in matrices.items()
    ]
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
    if not isinstance(model.classifier, Matcher):
        return None
    batches = model.in_batches(rows["text"], model.classifier.matches)
    matches = np.concatenate([found for found, _ in batches])
    same = metrics.positions(rows["label"], list(model.classes_))[:, None] == batches[0][1]
    return float((matches[same].mean() + (~matches[~same]).mean()) / 2) if same.any() else None


EVALUATION = Stage("evaluation", 2, build, settings)
