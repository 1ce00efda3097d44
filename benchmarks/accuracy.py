"""Test scores on public corpora, helped by English tweets, with the time and memory of each run.

python benchmarks/accuracy.py [--from DIR] [--kind snasa] [--seeds 3] [CORPUS ...]
"""

import json

import numpy as np
from harness import parser, scratch
from sklearn.metrics import f1_score

CORPORA = ["sentimix_hinglish", "actsa", "umsab_spanish", "iitp_product_midas", "cmtet"]
ENGLISH = "semeval2017_4a"


def measure(mirror, corpus, kind, seed):
    """One whole run, in a new project."""
    with scratch(mirror) as made:
        made.fetch(ENGLISH, "--no-model")
        made.fetch(corpus, "--with", ENGLISH, "--kind", kind)
        made.set("models", corpus, seed=seed)
        run, result = made.snasa("run"), made.results()[corpus]

        test = made.table(f"models/{corpus}/dataset", "test")
        output = made.snasa(
            "predict", made.save("test", test.select(["text"])), "--model", corpus
        ).output
        guesses = [json.loads(line)["label"] for line in output.splitlines()]
        again = f1_score(test["label"].to_pylist(), guesses, average="weighted")
        if abs(again - result["weighted_f1"]) > 1e-9:
            raise SystemExit(f"predict gives {again}, but the report says {result['weighted_f1']}")

        recalls = made.table(f"models/{corpus}/evaluation", "per_class")["recall"].to_pylist()
        linear = result["baselines"]["linear"]
        shares = {
            name: result[name] for name in ("weighted_f1", "weighted_f1_low", "weighted_f1_high")
        }
        shares |= {
            name: result[name] or np.nan for name in ("macro_f1", "accuracy", "pair_accuracy")
        }
        shares |= {"least_recall": min(recalls), "linear_weighted_f1": linear["weighted_f1"]}
        figures = {name: 100 * share for name, share in shares.items()}
        return figures | {"n": result["n"], "seconds": run.seconds, "GB": run.gigabytes}, linear[
            "verdict"
        ]


def show(title, figures):
    print(title, " ".join(f"{name}={value:.2f}" for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("corpora", nargs="*", default=CORPORA)
    options.add_argument("--kind", default="snasa")
    options.add_argument("--seeds", type=int, default=3)
    given = options.parse_args()
    for corpus in given.corpora:
        runs = []
        for seed in range(given.seeds):
            figures, verdict = measure(given.mirror, corpus, given.kind, seed)
            show(f"{corpus} {given.kind} seed {seed} ({verdict}):", figures)
            runs.append(figures)
        show(f"{corpus} {given.kind} mean:", {k: np.mean([r[k] for r in runs]) for k in runs[0]})
