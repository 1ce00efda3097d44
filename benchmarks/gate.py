"""How often the gate refuses an equal model, or accepts a worse one.

python benchmarks/gate.py [--from DIR]

`snasa` models are trained on 4,000 English tweets: equal ones on the same rows with other seeds,
worse ones with some labels made random. 30,000 other tweets give each model's true macro-F1, and
dev sets are drawn from them. The promoted model of each trial is one of the equal ones, and the
best versions are chosen on that dev set, from it and two others.
"""

from collections import defaultdict

import numpy as np
import pyarrow as pa
from harness import distinct, parser, public_rows, scratch

from snasa_core.evaluation.gate import Standing, objections
from snasa_core.registry import Registry

EQUALS, NOISE, TRIALS = 6, (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7), 400
CLASSES = ["negative", "neutral", "positive"]


def train(made, rows):
    """Each model's probabilities for the pool, and the pool's labels."""
    rng = np.random.default_rng(0)
    rows = rows.take(rng.permutation(len(rows)))
    train, dev, pool = rows[:4000], made.save("dev", rows[4000:4600]), rows[4700:34_700]
    splits = ["--dev", dev, "--test", made.save("test", rows[4600:4700])]
    for seed, noise in enumerate([0] * EQUALS + list(NOISE)):
        labels = np.array(train["label"])
        labels = np.where(rng.random(len(labels)) < noise, rng.choice(CLASSES, len(labels)), labels)
        made.add(
            f"m{seed}",
            pa.table({"text": train["text"], "label": labels}),
            "--kind",
            "snasa",
            "--language",
            "en",
            *splits,
        )
        made.set("models", f"m{seed}", seed=seed)
    made.snasa("run")
    models = (Registry(made.project, name).load() for name in made.project.config.models)
    found = [model.balanced(model.predict_proba(pool["text"])) for model in models]
    return found, np.array(pool["label"])


def simulate(probabilities, labels, size):
    rng, accepted = np.random.default_rng(size), defaultdict(list)
    true = [100 * Standing.of(list(labels), p, CLASSES).macro_f1 for p in probabilities]
    for _ in range(TRIALS):
        dev = rng.choice(len(labels), size, replace=False)
        standings = [Standing.of(list(labels[dev]), p[dev], CLASSES) for p in probabilities]
        equal, promoted, *earlier = (standings[i] for i in rng.permutation(EQUALS)[:4])
        others = {
            "promoted": promoted,
            "best": max(promoted, *earlier, key=lambda one: one.macro_f1),
            "lowest loss": min(promoted, *earlier, key=lambda one: one.log_loss),
        }
        accepted["equal"].append(not objections(equal, others, size))
        for standing, score in zip(standings[EQUALS:], true[EQUALS:], strict=True):
            loss = np.mean(true[:EQUALS]) - score
            accepted[f"{loss:.1f} points worse"].append(not objections(standing, others, size))
    print(f"{size} dev rows; equals score {min(true[:EQUALS]):.1f} to {max(true[:EQUALS]):.1f}")
    for name, verdicts in accepted.items():
        print(f"  {name}: {np.mean(verdicts):.1%} accepted")


if __name__ == "__main__":
    with scratch(parser(__doc__).parse_args().mirror) as made:
        found = train(made, distinct(public_rows("semeval2017_4a", made.mirror, "train")))
    for size in (150, 3000):
        simulate(*found, size)
