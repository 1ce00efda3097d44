"""How well wrong labels are found, against cleanlab; and picking texts to label, against chance.

python benchmarks/labels.py [--from DIR] [noise] [picking]
"""

from pathlib import Path

import numpy as np
from harness import STORE, parser
from peers import tfidf_pipeline
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from tasks import load_task

from snasa_core.fitting.doubts import doubtful, second_opinion
from snasa_core.fitting.examples import cleaner_of, examples
from snasa_core.fitting.picking import most_useful
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.inputs import TrainingData
from snasa_core.settings.model import ModelSettings
from snasa_core.text.lexicon import Lexicon, lexicon_files

CLASSES = ["negative", "neutral", "positive"]
START, ROUND, ROUNDS, SEEDS = 200, 200, 10, 5


def noise(load):
    """The precision of as many top rows as were flipped. cleanlab gets its best setting."""
    from cleanlab.rank import get_label_quality_scores

    task, found = load("cmtet"), {}
    truth = np.searchsorted(CLASSES, task.train.label.to_numpy(str))
    features, classifier = tfidf_pipeline().named_steps.values()
    matrix = features.fit_transform(task.train.text)
    files = lexicon_files(["bundled"], [task.language], Path())
    lexicon = Lexicon.of(files, cleaner_of(task.language).spelling)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        flipped = rng.permutation(len(truth)) < (count := len(truth) // 10)
        labels = (truth + flipped * rng.integers(1, 3, len(truth))) % 3
        rows = examples(task.train.text, np.array(CLASSES)[labels], task.language)
        data = TrainingData.of(CLASSES, rows, rows[:0], 0, lexicon)
        orders = {"snasa": doubtful(labels, second_opinion(data))}
        for strength in (0.5, 2):
            classifier.set_params(C=strength, class_weight=None, solver="newton-cg")
            guesses = cross_val_predict(classifier, matrix, labels, method="predict_proba")
            for method in ("self_confidence", "normalized_margin"):
                quality = get_label_quality_scores(labels, guesses, method=method)
                orders[f"cleanlab, {method}, C = {strength}"] = np.argsort(quality)
        for name, order in orders.items():
            found.setdefault(name, []).append(100 * flipped[order[:count]].sum() / count)
    print(f"{count:,} of {len(truth):,} flipped")
    for name, each in found.items():
        print(
            f"| {name} | {np.mean(each):.1f} | {', '.join(f'{x:.1f}' for x in each)} |", flush=True
        )


def curve(task, seed, picked):
    """Test macro-F1 of `linear` after each round. Dev is the same 500 rows throughout."""
    pool = examples(task.train.text, task.train.label, task.language)
    dev = examples(task.dev.text, task.dev.label, task.language)[:500]
    order = np.random.default_rng(seed).permutation(len(pool))
    known, rest = order[:START], order[START:]
    for _ in range(ROUNDS):
        model = fit_model(
            pool.take(known), dev, CLASSES, [task.language], ModelSettings(kind="linear")
        )
        yield 100 * f1_score(task.test.label, model.predict(task.test.text), average="macro")
        new = most_useful(model, pool["text"].take(rest), ROUND) if picked else np.arange(ROUND)
        known, rest = np.append(known, rest[new]), np.delete(rest, new)


def picking(load):
    print("| Labels |", " | ".join(str(START + ROUND * i) for i in range(ROUNDS)), "|")
    for task in map(load, ("sentimix_hinglish", "cmtet")):
        chance, ours = (
            np.array([list(curve(task, seed, picked)) for seed in range(SEEDS)])
            for picked in (False, True)
        )
        error = (ours - chance).std(axis=0, ddof=1) / SEEDS**0.5
        for name, row in (("random", chance.mean(0)), ("picked", ours.mean(0)), ("error", error)):
            print(f"| {task.name}, {name} |", " | ".join(f"{x:.1f}" for x in row), "|", flush=True)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=["noise", "picking"])
    options.add_argument("--store", type=Path, default=STORE, help="where the splits are kept")
    given = options.parse_args()
    for part in given.parts:
        {"noise": noise, "picking": picking}[part](
            lambda name: load_task(name, given.mirror, None, given.store)
        )
