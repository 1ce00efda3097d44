"""Whether stated confidence holds for each class, with few labels and with a rare class.

python benchmarks/calibration.py [--from DIR] [--kind KIND] [--draws N] [--mixes MIX ...]

Labels are drawn from each corpus's training rows, at its own mix of classes or with 3% negatives.
Test rows are weighted to the same mix. A cell pools the posts that all the models gave that label.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from harness import STORE, parser
from tasks import CORPORA, load_task

from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.settings.model import ModelSettings

CLASSES = ["negative", "neutral", "positive"]
MIXES, SIZES = ("natural", "rare"), (100, 300, 1000)
RARE = 0.03
FEWEST = 3  # labels of each class: one for each fold
MOST_TESTED = 1000


def shares_of(task, mix):
    shares = task.train.label.value_counts(normalize=True)[CLASSES]
    if mix == "rare":
        shares *= (1 - RARE) / (1 - shares["negative"])
        shares["negative"] = RARE
    return shares


def trained(task, shares, size, kind, seed):
    rng = np.random.default_rng([seed, size])
    counts = rng.multinomial(size, shares)
    while counts.min() < FEWEST:
        counts = rng.multinomial(size, shares)
    drawn = pd.concat(
        task.train[task.train.label == name].sample(frac=1, random_state=seed)[:count]
        for name, count in zip(CLASSES, counts, strict=True)
    )
    rows = examples(drawn.text, drawn.label, task.language)
    return fit_model(rows, rows[:0], CLASSES, [task.language], ModelSettings(kind=kind, seed=seed))


def summary(model, task, shares):
    """For each class, the shares of all posts that were given it, expected right, and right."""
    test = task.test.sample(min(len(task.test), MOST_TESTED), random_state=0)
    found = model.predict_table(test.text).to_pandas()
    weights = test.label.map(shares / test.label.value_counts()).to_numpy(float)
    right = found.label.to_numpy() == test.label.to_numpy()
    columns = {"given": weights, "stated": weights * found.confidence, "right": weights * right}
    return pd.DataFrame(columns).groupby(found.label).sum().reset_index()


def print_table(rows):
    pooled = rows.groupby(["mix", "size", "label"])[["given", "stated", "right"]].sum()
    print("| Mix, labels |", " | ".join(f"{name}: stated, right" for name in CLASSES), "|")
    for (mix, size), own in pooled.groupby(["mix", "size"]):
        percents = 100 * own[["stated", "right"]].div(own.given, axis=0)
        cells = (f"{stated:.0f}, {right:.0f}" for stated, right in percents.to_numpy())
        print(f"| {mix}, {size:,} |", " | ".join(cells), "|")
    gaps = 100 * (rows.stated - rows.right).abs() / rows.given
    for (mix, size), own in rows.assign(gap=gaps).groupby(["mix", "size"]):
        by_class = own.groupby("label").apply(lambda one: np.average(one.gap, weights=one.given))
        print(f"{mix}, {size:,}: one model's mean gap is {by_class.round(1).to_dict()}")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--store", type=Path, default=STORE, help="where the splits are kept")
    options.add_argument("--kind", default="linear")
    options.add_argument("--draws", type=int, default=10)
    options.add_argument("--mixes", nargs="+", choices=MIXES, default=MIXES)
    given, summaries = options.parse_args(), []
    for name in CORPORA:
        task = load_task(name, given.mirror, None, given.store)
        for mix, size, seed in itertools.product(given.mixes, SIZES, range(given.draws)):
            shares = shares_of(task, mix)
            model = trained(task, shares, size, given.kind, seed)
            summaries.append(summary(model, task, shares).assign(mix=mix, size=size))
    print_table(pd.concat(summaries, ignore_index=True))
