"""How far a trend's shares are from the truth, beside the raw count and QuaPy's methods.

python benchmarks/trends.py [--from DIR] [--cache DIR] [--seeds 3]

The default model is fitted on 200 and on 1,000 labels, as the pipeline fits it. Posts whose labels
it never saw are then drawn into cells, and every method gets the same probabilities of that one
model. The estimator's settings were tuned on other rows: dev, and the even rows of train.
"""

import pickle
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import parser
from quapy.method.aggregative import EMQ, PACC, KDEyML
from sklearn.base import BaseEstimator, ClassifierMixin
from tasks import Task, load_task

from snasa_core.evaluation.shares import Cells, Sample, Shares, estimate_shares
from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.inputs import TrainingData
from snasa_core.readers.labels import ordered
from snasa_core.settings.model import ModelSettings
from snasa_core.text.lexicon import Lexicon

CORPORA = ["sentimix_hinglish", "actsa", "cmtet", "iitp_product_midas"]
BUDGETS = (200, 1000)
REGIMES = ("like the labels", "varied", "moved", "by topic")
CELLS, POSTS, POOL, AUDITED = 30, 150, 5000, 200
QUAPY = {
    "SLD": (EMQ, {"val_split": None}),
    "SLD+BCTS": (EMQ, {"calib": "bcts", "exact_train_prev": False, "on_calib_error": "backup"}),
    "PACC": (PACC, {}),
} | {f"KDEy {width}": (KDEyML, {"bandwidth": width}) for width in (0.025, 0.05, 0.1)}


@dataclass(frozen=True)
class Version:
    """One fitted model's outputs."""

    held_out: Sample
    pool: Sample
    guesses: np.ndarray  # the labels that it gives the pool
    topics: list[np.ndarray]  # for each of the commonest words, the pool's rows that have it


class Scored(ClassifierMixin, BaseEstimator):
    """Lets QuaPy take probabilities as its inputs."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return X


def fit_version(task: Task, budget: int, seed: int) -> Version:
    classes = ordered(task.train.label)
    labelled = task.train.sample(budget, random_state=seed)
    unused = task.train.drop(labelled.index)
    pool = pd.concat([unused[unused.index % 2 == 1], task.test])
    pool = pool.sample(min(len(pool), POOL), random_state=seed)
    test, train = labelled[: budget // 10], labelled[budget // 10 :]
    rows = examples(train.text, train.label, task.language)
    settings = ModelSettings(seed=seed)
    model = fit_model(rows, rows[:0], classes, [task.language], settings)

    def scored(rows: pd.DataFrame) -> Sample:
        return Sample(model.predict_proba(rows.text), rows.label.map(classes.index).to_numpy())

    folds = TrainingData.of(classes, rows, rows[:0], seed, Lexicon.of([], model.cleaner.spelling))
    tested, posts = scored(test), scored(pool)
    held_out = Sample(
        np.concatenate([model.held_out, tested.probabilities]),
        np.concatenate([folds.truth, tested.labels]),
    )
    words = pool.text.str.lower().str.split().map(set).reset_index(drop=True).explode()
    commonest = words[words.str.len() > 3].sort_values().value_counts().index[:CELLS]
    topics = [words.index[words == word].to_numpy() for word in commonest]
    return Version(held_out, posts, model.decide(posts.probabilities), topics)


def draw(version: Version, regime: str, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The pool's rows in each cell."""
    if regime == "by topic":
        return version.topics
    usual = version.pool.counts / version.pool.counts.sum()
    if regime == "like the labels":
        mixes = np.tile(usual, (CELLS, 1))
    elif regime == "varied":
        mixes = rng.dirichlet(10 * usual, CELLS)
    else:
        mixes = rng.dirichlet(50 * np.r_[0.6, 0.4 * usual[1:] / usual[1:].sum()], CELLS)
    labels = version.pool.labels
    chances = (mixes / version.pool.counts)[:, labels]
    return [rng.choice(len(labels), size, p=chance) for chance in chances]


def shares_of(labels: np.ndarray, cells: list[np.ndarray], classes: int) -> np.ndarray:
    return np.array([np.bincount(labels[rows], minlength=classes) / len(rows) for rows in cells])


def ours(version: Version, cells: list[np.ndarray], audited: np.ndarray) -> Shares:
    """`cells` has the unlabelled rows. Any `audited` ones are further posts of the first cell."""
    pool = version.pool
    audit = Sample(pool.probabilities[audited], pool.labels[audited])
    none = np.zeros((len(cells), len(pool.counts)), int)
    posts = Cells(
        probabilities=pool.probabilities[np.concatenate(cells)],
        cell=np.repeat(np.arange(len(cells)), [len(rows) for rows in cells]),
        given=none,
        audited=np.vstack([audit.counts, none[1:]]),
    )
    return estimate_shares(posts, version.held_out, audit)


def measured(found: Shares, truth: np.ndarray) -> dict[str, float]:
    return {
        "snasa": np.abs(found.share - truth).mean(),
        "covered": np.mean((found.low <= truth) & (truth <= found.high)),
        "width": np.mean(found.high - found.low),
    }


def trial(version: Version, cells: list[np.ndarray], peers: dict) -> dict[str, float]:
    pool, classes = version.pool, len(version.pool.counts)
    truth = shares_of(pool.labels, cells, classes)
    others = {"raw count": shares_of(version.guesses, cells, classes)}
    for name, peer in peers.items():
        others[name] = np.array([peer.predict(pool.probabilities[rows]) for rows in cells])
    errors = {name: np.abs(found - truth).mean() for name, found in others.items()}
    return errors | measured(ours(version, cells, cells[0][:0]), truth)


def audit_trial(version: Version, rows: np.ndarray) -> dict[str, float]:
    """One cell, of which some posts are audited. The shares are among the others."""
    audited, rest = np.split(rows, [AUDITED])
    scores, classes = version.pool.probabilities, len(version.pool.counts)
    labels = np.eye(classes)[version.pool.labels[audited]]
    (truth,) = shares_of(version.pool.labels, [rest], classes)
    # Prediction-powered inference with its tuned weight: PPI++, Angelopoulos et al. 2023.
    covariance = ((labels - labels.mean(axis=0)) * scores[audited]).mean(axis=0)
    weight = covariance / ((1 + AUDITED / len(rest)) * scores[rows].var(axis=0))
    powered = labels.mean(axis=0) + weight * (
        scores[rest].mean(axis=0) - scores[audited].mean(axis=0)
    )
    others = {
        "no audit": ours(version, [rest], audited[:0]).share,
        "audit alone": labels.mean(axis=0),
        "PPI++": powered,
    }
    errors = {name: np.abs(found - truth).mean() for name, found in others.items()}
    return errors | measured(ours(version, [rest], audited), truth)


def quapy_methods(held_out: Sample) -> dict:
    rows = held_out.probabilities, held_out.labels
    scored = Scored().fit(*rows)
    return {
        name: method(scored, fit_classifier=False, **{"val_split": rows} | options).fit(*rows)
        for name, (method, options) in QUAPY.items()
    }


def show(title: str, rows: pd.DataFrame, by: list[str]) -> None:
    table = rows.groupby(by, sort=False)[list(rows.select_dtypes(float))].mean() * 100
    print(f"\n{title}\n{table.reset_index().to_markdown(index=False, floatfmt='.1f')}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--cache", type=Path, default=Path(".trends_cache"))
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    compared, sized, audits = [], [], []
    for budget, corpus, seed in product(BUDGETS, CORPORA, range(options.seeds)):
        file = options.cache / f"trends.{corpus}.{budget}.{seed}.pickle"
        if not file.exists():
            task = load_task(corpus, options.mirror, None, options.cache)
            file.write_bytes(pickle.dumps(fit_version(task, budget, seed)))
        version = pickle.loads(file.read_bytes())
        rng, peers = np.random.default_rng(seed), quapy_methods(version.held_out)
        case = {"labels": f"{budget:,}", "corpus": corpus, "seed": str(seed)}
        for regime in REGIMES:
            cells = draw(version, regime, POSTS, rng)
            compared.append(case | {"regime": regime} | trial(version, cells, peers))
        for size, regime in product((4, 30, 5000), REGIMES[:3]):
            cells = draw(version, regime, size, rng)
            sized.append(case | {"posts": f"{size:,}"} | trial(version, cells, {}))
        audits += [case | audit_trial(version, rows) for rows in draw(version, "moved", 2000, rng)]

    results = pd.DataFrame(compared)
    required = results[results.regime != "by topic"]
    show("Mean error of a share, in points", results, ["labels", "regime"])
    show("Over the first three regimes", required, ["labels"])
    show("By corpus", results, ["labels", "corpus", "regime"])
    show(
        "By version",
        required[["labels", "corpus", "seed", "raw count", "snasa", "covered"]],
        ["labels", "corpus", "seed"],
    )
    show("By the size of a cell", pd.DataFrame(sized), ["labels", "posts"])
    show(f"With {AUDITED} of 2,000 moved posts audited", pd.DataFrame(audits), ["labels"])


if __name__ == "__main__":
    main()
