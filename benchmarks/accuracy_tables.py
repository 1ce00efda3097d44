"""The tables of the accuracy benchmark, from its stored predictions."""

import numpy as np
import pandas as pd
from tasks import CORPORA, OTHER_LANGUAGES

from snasa_core.readers.labels import ordered
from snasa_core.stats.calibration import calibration_error
from snasa_core.stats.metrics import RESAMPLES, confusion, scores

PEERS = ["tfidf", "fasttext", "fasttext-characters"]


def measured(tasks, folder):
    """A row per run. `resampled` is macro-F1 on bootstrap samples that all runs share."""
    drawn = {}
    for file in sorted(folder.glob("*.parquet")):
        system, corpus, rest = file.stem.split(".", 2)
        if corpus not in tasks:
            continue
        labels, found = tasks[corpus].test.label, pd.read_parquet(file)
        classes, n = ordered(labels), len(labels)
        truth, guesses = (pd.Index(classes).get_indexer(x) for x in (labels, found.label))
        if corpus not in drawn:
            rng = np.random.default_rng(list(tasks).index(corpus))
            drawn[corpus] = rng.multinomial(n, np.full(n, 1 / n), RESAMPLES).astype(np.float32)
        cells = np.eye(len(classes) ** 2, dtype=np.float32)[truth * len(classes) + guesses]
        resampled = scores((drawn[corpus] @ cells).reshape(RESAMPLES, len(classes), -1))
        row = {k: 100 * v for k, v in scores(confusion(truth, guesses, len(classes))).items()}
        if "confidence" in found:
            row["ece"], row["floor"] = calibration_error(
                truth == guesses, found.confidence.to_numpy()
            )
            row["helped"] = float(found.helped[0])
        yield row | {
            "system": system,
            "corpus": corpus,
            "budget": float(rest.rpartition(".")[0]),
            "seconds": found.seconds[0],
            "resampled": 100 * resampled["macro_f1"],
        }


def show(title, runs, value, corpora, digits=1):
    table = runs.pivot_table(value, ["system", "budget"], "corpus").reindex(columns=corpora)
    table = table.dropna(how="all").assign(mean=lambda found: found.mean(axis=1, skipna=False))
    print(f"\n{title}\n\n{table.round(digits).reset_index().to_markdown(index=False)}")


def leads(runs, corpora):
    """Each system's lead over the best peer of each corpus, which has all the labels."""
    runs = runs[runs.corpus.isin(corpora)]
    peers = runs[runs.system.isin(PEERS) & (runs.budget == 1)]
    best = peers.pivot_table("macro_f1", "system", "corpus").idxmax()
    for (system, budget), own in runs[~runs.system.isin(PEERS)].groupby(["system", "budget"]):
        found = {}
        for corpus, some in own.groupby("corpus"):
            peer = peers[(peers.corpus == corpus) & (peers.system == best[corpus])]
            both = [np.append(x.macro_f1.mean(), np.mean([*x.resampled], 0)) for x in (some, peer)]
            found[corpus] = both[0] - both[1]
        if len(found) == len(corpora):
            found["mean"] = np.mean(list(found.values()), axis=0)
            yield {"system": system, "budget": budget} | {
                name: "{:+.1f} ({:+.1f} to {:+.1f})".format(
                    x[0], *np.percentile(x[1:], [2.5, 97.5])
                )
                for name in [*corpora, "mean"]
                for x in [found[name]]
            }


def print_tables(tasks, folder):
    runs = pd.DataFrame(measured(tasks, folder))
    for corpora in (CORPORA, OTHER_LANGUAGES):
        if corpora := [name for name in corpora if name in set(runs.corpus)]:
            show("Macro-F1", runs, "macro_f1", corpora)
            table = pd.DataFrame(leads(runs, corpora)).to_markdown(index=False)
            print(f"\nLead, with a paired 95% interval\n\n{table}")
    full = runs[runs.budget == 1]
    for title, value, digits in [
        ("Weighted F1", "weighted_f1", 1),
        ("Accuracy", "accuracy", 1),
        ("Expected calibration error", "ece", 3),
        ("Its sampling floor", "floor", 3),
        ("The share of runs whose trial kept the helper", "helped", 2),
    ]:
        if value in full:
            show(title, full, value, CORPORA, digits)
