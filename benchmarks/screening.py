"""How often honest, swapped and shuffled labels are held, by a model of few labels or many.

python benchmarks/screening.py [--from DIR]
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import STORE, parser
from tasks import load_task

from snasa_core.data.screening import suspects
from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.metrics import confusion, positions

CORPORA = ("sentimix_hinglish", "actsa", "cmtet", "umsab_spanish")
CLASSES = ["negative", "neutral", "positive"]
BATCHES = ((1, 100), (1, 500), (15, 99))  # files, and rows in each
SEEDS, DRAWS, NEW_ROWS = 3, 30, 2500


def trials(whole, budget, seed):
    """The share of files that are held, for each batch of rows that the model has not seen."""
    task, rng = whole.within(budget, seed), np.random.default_rng(seed)
    train, dev = (examples(rows.text, rows.label, task.language) for rows in (task.train, task.dev))
    model = fit_model(train, dev, CLASSES, [task.language], ModelSettings(kind="linear"))
    expected = np.array(model.about.held_out.confusion)
    new = whole.train.drop(task.train.index).sample(frac=1, random_state=seed)[:NEW_ROWS]
    truth = positions(pa.array(new.label.tolist()), CLASSES)
    guesses = positions(pa.array(model.predict(new.text.tolist())), CLASSES)
    for files, size in BATCHES * DRAWS:
        rows = rng.choice(len(new), (files, size), replace=files * size > len(new))
        honest = truth[rows]
        cases = {"honest": honest, "swapped": 2 - honest, "shuffled": rng.permuted(honest)}
        for case, labels in cases.items():
            matrices = {n: confusion(labels[n], guesses[rows[n]], 3) for n in range(files)}
            held = len(suspects(matrices, expected, CLASSES)) / files
            yield {"labels": budget, "batch": f"{files} x {size}", "case": case, "held": 100 * held}


def main():
    options = parser(__doc__)
    options.add_argument("--store", type=Path, default=STORE, help="where the splits are kept")
    given, found = options.parse_args(), []
    for name in CORPORA:
        task = load_task(name, given.mirror, None, given.store)
        for budget in (100, 1000):
            for seed in range(SEEDS):
                found += trials(task, budget, seed)
    print(pd.DataFrame(found).pivot_table("held", ["labels", "batch"], "case").round(1))


if __name__ == "__main__":
    main()
