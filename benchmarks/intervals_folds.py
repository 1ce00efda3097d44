"""How often an interval from cross-validation covers the served model's macro-F1 on test rows."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import STORE, parser
from tasks import Task, load_task

from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.inputs import TrainingData
from snasa_core.readers.labels import ordered
from snasa_core.settings.model import ModelSettings
from snasa_core.stats import metrics
from snasa_core.text.lexicon import Lexicon
from snasa_core.text.spelling import Spelling

# The worth of a row of cross-validation was chosen on other corpora.
CORPORA = ("iitp_product_midas", "roman_urdu", "umsab_french")
SIZES = (60, 200)
SAMPLES = 50


def covered(task: Task, size: int, seed: int) -> list[bool]:
    """Whether it is covered if the rows count as test rows, and if they count as what they are."""
    classes = ordered(task.train["label"].tolist())
    # Every class is given five rows, as the pipeline would refuse to train with too few.
    shuffled = task.train.sample(frac=1, random_state=seed)
    first = shuffled.groupby("label").cumcount() < 5
    sample = shuffled.iloc[np.argsort(~first, kind="stable")[:size]]
    rows = examples(sample["text"].tolist(), sample["label"].tolist(), task.language)
    settings = ModelSettings(kind="linear")
    model = fit_model(rows, rows[:0], classes, [task.language], settings)

    no_lexicon = Lexicon.of([], Spelling.of([]))
    truth = TrainingData.of(classes, rows, rows[:0], settings.seed, no_lexicon).truth
    out_of_fold = metrics.confusion(truth, model.decide(model.held_out), len(classes))

    test = task.test.sample(min(len(task.test), 1500), random_state=0)
    guesses = model.decide(model.predict_proba(test["text"].tolist()))
    labels = metrics.positions(pa.array(test["label"].tolist()), classes)
    true = metrics.scores(metrics.confusion(labels, guesses, len(classes)))["macro_f1"]
    intervals = [
        metrics.scores_with_intervals(out_of_fold, cross_validated=widened)
        for widened in (False, True)
    ]
    return [one["macro_f1_low"] <= true <= one["macro_f1_high"] for one in intervals]


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--store", type=Path, default=STORE)
    given = options.parse_args()
    for name in CORPORA:
        task = load_task(name, given.mirror, None, given.store)
        for size in SIZES:
            plain, ours = np.mean([covered(task, size, seed) for seed in range(SAMPLES)], axis=0)
            print(f"{name}, {size} labels: {ours:.0%}; as test rows, {plain:.0%}", flush=True)
