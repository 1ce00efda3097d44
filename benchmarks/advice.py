"""Whether the report's advice comes true: its thresholds, and what it says of more labels.

python benchmarks/advice.py [--from DIR] [--store DIR] [--dev]

A `linear` model is trained on a draw of labels, which is then doubled again and again. Choices are
made with --dev, which scores dev rows in place of test rows.
"""

import itertools
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import STORE, parser
from sklearn.metrics import f1_score
from tasks import CORPORA, load_task

from snasa_core.evaluation.learning_curve import learning_curve
from snasa_core.evaluation.thresholds import TARGETS, Answers, lowest_threshold
from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.inputs import TrainingData
from snasa_core.models.ready.weights import CLASSES
from snasa_core.reports.next_steps import outlook
from snasa_core.settings.model import ModelSettings

LABELS = (100, 200, 400, 800, 1600)
DRAWS = 2


def answers(model, probabilities, labels):
    right = model.classes_[model.decide(probabilities)] == np.array(labels, object)
    return Answers(np.arange(len(right)), right, model.confidence(probabilities))


def measured(task, labelled, unseen):
    """The report's advice for a model of these labels, and how that model does on unseen rows."""
    rows = examples(labelled.text, list(labelled.label), task.language)
    model = fit_model(rows, rows[:0], CLASSES, [task.language], ModelSettings(kind="linear"))
    start = time.process_time()
    data = TrainingData.of(CLASSES, rows, rows[:0], 0, model.classifier.lexicon)
    curve = learning_curve(data, model.prior)
    seconds = time.process_time() - start
    probabilities = model.predict_proba(unseen.text)
    guesses = model.classes_[model.decide(probabilities)]
    return {
        "labels": len(labelled),
        "curve": curve,
        "seconds": seconds,
        "macro_f1": 100 * f1_score(unseen.label, guesses, average="macro"),
        "held_out": answers(model, model.held_out, pa.array(CLASSES).take(data.truth).to_pylist()),
        "unseen": answers(model, probabilities, unseen.label),
    }


def show_thresholds(runs):
    rows = []
    for run, target in itertools.product(runs, TARGETS):
        threshold = lowest_threshold(run["held_out"], target)
        row = {"target": target, "given": threshold is not None}
        if threshold is not None:
            kept = run["unseen"].confidence >= threshold
            accuracy = run["unseen"].right[kept].mean()
            row |= {"kept": kept.mean(), "accuracy": accuracy, "reached": float(accuracy >= target)}
            row["within 5"] = float(accuracy >= target - 0.05)
        rows.append(row)
    print((100 * pd.DataFrame(rows).groupby("target").mean()).round(1))


def show_curves(runs):
    rows = pd.DataFrame(
        {
            "labels": run["labels"],
            "outlook": outlook(run["curve"]),
            "gain by doubling": doubled["macro_f1"] - run["macro_f1"],
            "seconds": run["seconds"],
        }
        for run, doubled in itertools.pairwise(runs)
        if doubled["labels"] == 2 * run["labels"]
    )
    print(rows.groupby("outlook")["gain by doubling"].agg(["size", "mean", "min"]).round(1))
    print(pd.crosstab(rows.labels, rows.outlook), rows.groupby("labels").seconds.mean(), sep="\n")


def main():
    options = parser(__doc__)
    options.add_argument("--store", type=Path, default=STORE)
    options.add_argument("--dev", action="store_true")
    arguments = options.parse_args()
    runs = []
    for name, seed in itertools.product(CORPORA, range(DRAWS)):
        task = load_task(name, arguments.mirror, None, arguments.store)
        shuffled = task.train.sample(frac=1, random_state=seed)
        unseen = task.dev if arguments.dev else task.test
        runs += [measured(task, shuffled[:labels], unseen) for labels in LABELS]
    show_thresholds(runs)
    show_curves(runs)


if __name__ == "__main__":
    main()
