"""How often the 95% intervals cover the true score, by simulation."""

from collections import defaultdict
from itertools import product

import numpy as np
from tabulate import tabulate

from snasa_core.stats import metrics

SIZES = (10, 30, 100, 200)
MIXES = ([0.5, 0.5], [0.9, 0.1], [1 / 3] * 3, [0.6, 0.3, 0.1], [0.8, 0.17, 0.03], [0.2] * 5)
SKILLS = (0.1, 0.6, 0.93)  # the share of the rows that a model knows; on the others it guesses
SAMPLES = 200


def population(mix: np.ndarray, skill: float) -> np.ndarray:
    """The chance of each (true class, our label, a rival's). The rival copies 70% of our labels."""
    same = np.eye(len(mix))
    ours = mix[:, None] * (skill * same + (1 - skill) * mix)
    return ours[:, :, None] * (0.7 * same + 0.3 * mix)


def coverage(chances: np.ndarray, n: int, rng: np.random.Generator) -> dict[str, float]:
    classes = len(chances)
    true = metrics.scores(chances.sum(axis=2))
    true["difference"] = true["macro_f1"] - metrics.scores(chances.sum(axis=1))["macro_f1"]
    for name, values in metrics.per_class(chances.sum(axis=2)).items():
        true[f"rarest class's {name}"] = values[-1]
    covered = defaultdict(list)
    for _ in range(SAMPLES):
        cells = rng.choice(chances.size, n, p=chances.ravel())
        truth, ours, theirs = np.unravel_index(cells, chances.shape)
        matrix = metrics.confusion(truth, ours, classes)
        found = metrics.scores_with_intervals(matrix)
        found |= metrics.paired_difference(truth, ours, theirs, classes)
        for name, value in metrics.class_with_intervals(matrix, -1).items():
            found[f"rarest class's {name}"] = value
        for name, value in true.items():
            covered[name].append(found[f"{name}_low"] <= value <= found[f"{name}_high"])
    return {name: 100 * np.mean(each) for name, each in covered.items()}


def main() -> None:
    rng, table = np.random.default_rng(0), defaultdict(list)
    populations = [population(np.array(mix), skill) for mix, skill in product(MIXES, SKILLS)]
    for n in SIZES:
        found = [coverage(chances, n, rng) for chances in populations]
        for name in found[0]:
            each = [one[name] for one in found]
            table[name].append(f"{np.mean(each):.0f} ({min(each):.0f})")
    rows = [[name, *cells] for name, cells in table.items()]
    print(tabulate(rows, ["Mean (lowest)", *(f"{n} rows" for n in SIZES)], "github"))


if __name__ == "__main__":
    main()
