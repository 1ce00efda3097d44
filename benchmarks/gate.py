"""What the gate decides, beside what a large test set shows afterwards.

python benchmarks/gate.py [--from DIR]

Each trial builds a project on a random draw of English tweets, with the default model. Then its
data changes in one of three ways, and the gate judges the new candidate. The screen for doubtful
files is overruled, so that every change reaches the gate.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Scratch, distinct, parser, public_rows, scratch
from sklearn.metrics import f1_score

from snasa_core.engine.build import materialize
from snasa_core.project.registry import Registry
from snasa_core.stages.graph import needed_for, steps

TRIALS = {100: 10, 300: 6}  # by the number of labels
TESTED_ON = 5000
CLASSES = ["negative", "neutral", "positive"]
SWAP = {"negative": "positive", "neutral": "neutral", "positive": "negative"}


def changes(old: pa.Table, new: pa.Table, seed: int) -> Iterator[tuple[str, str, pa.Table]]:
    """What happens, the file that it writes, and that file's rows."""
    yield "A fifth more labels", "new", new[: len(old) // 5]
    random = np.random.default_rng(seed).choice(CLASSES, len(new))
    yield "As many again, labelled at random", "new", new.set_column(1, "label", [random])
    swapped = [SWAP[label] for label in old["label"].to_pylist()]
    yield "Positive and negative swapped", "old", old.set_column(1, "label", [swapped])


def candidate(made: Scratch, test: pa.Table) -> tuple[bool, float]:
    """Train. Gives whether the gate promoted the candidate, and its macro-F1 on `test`."""
    for step in needed_for(steps(made.project.config), {"models/en/promoted"}):
        manifest, _ = materialize(made.project, step)
        files = made.project.lake.read(manifest, "files") if step.stage.name == "raw" else None
        if files and "held" in files["status"].to_pylist():
            made.snasa("accept", "en", "--all")
            materialize(made.project, step)
    registry = Registry(made.project, "en")
    newest = registry.read().versions[-1].id
    labels = registry.load(newest).predict(test["text"])
    score = 100 * f1_score(test["label"].to_pylist(), labels, average="macro")
    return registry.resolve() == newest, score


def trial(rows: pa.Table, size: int, seed: int) -> Iterator[tuple[str, bool, float]]:
    test, rest = rows[:TESTED_ON], rows[TESTED_ON:]
    drawn = rest.take(np.random.default_rng(seed).choice(len(rest), 2 * size, replace=False))
    old, new = drawn[:size], drawn[size:]
    with scratch() as first:
        first.set("retrain", settle_seconds=0)
        first.snasa("add", "en", first.save("old", old), "--language", "en")
        _, before = candidate(first, test)
        for change, file, content in changes(old, new, seed):
            with scratch() as made:
                shutil.copytree(first.root, made.root, dirs_exist_ok=True)
                pq.write_table(content, made.root / f"data_lake/inbox/en/{file}.parquet")
                promoted, after = candidate(made, test)
            yield change, promoted, after - before


def main() -> None:
    rows = distinct(public_rows("semeval2017_4a", parser(__doc__).parse_args().mirror, "train"))
    rows = rows.take(np.random.default_rng(0).permutation(len(rows)))
    print("| Labels | Change | Mean gain in macro-F1 | Promoted | Lowest gain promoted |")
    for size, count in TRIALS.items():
        results = defaultdict(list)
        for seed in range(count):
            for change, promoted, gain in trial(rows, size, seed):
                results[change].append((promoted, gain))
        for change, found in results.items():
            mean = np.mean([gain for _, gain in found])
            passed = [gain for promoted, gain in found if promoted]
            lowest = f"{min(passed):+.1f}" if passed else ""
            cells = [f"{size:,}", change, f"{mean:+.1f}", f"{len(passed)} of {count}", lowest]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
