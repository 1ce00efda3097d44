"""Fit the ready model's weights, and measure it on languages that the fitting left out.

python benchmarks/ready.py [--from DIR] [--store DIR] [fit] [dev] [test] [english] [scope] [speed]

`fit` rewrites the package's weights.json. Choices are made with `dev`, and the others only report.
"""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from harness import STORE, parser, public_rows
from sklearn.linear_model import LogisticRegression
from tasks import CORPORA, ENGLISH, OTHER_LANGUAGES, Task, load_task

from snasa_core.models.ready.features import NAMES
from snasa_core.models.ready.lists import WordLists, bundled_languages
from snasa_core.models.ready.model import ReadyModel, bundled_reader, ready_model
from snasa_core.models.ready.reader import Reader
from snasa_core.models.ready.weights import CLASSES, WEIGHTS, Weights, bundled_weights
from snasa_core.stats.calibration import calibration_error
from snasa_core.stats.metrics import confusion, scores_with_intervals

MOST_ROWS = 6000  # of each corpus
ENGLISH_SHARE = 3  # its words turn up in every language, so it counts as this many corpora
NEUTRAL_WEIGHT = 1.1  # it is the hardest class to find, and macro-F1 gains from a few more
PENALTY, ENTRY_SCALE = 1 / 0.3, 0.6


def family(language: str) -> str:
    """Hindi and Urdu are one language when romanized, so they are left out together."""
    code = language.partition("-")[0]
    return "hi" if code == "ur" else code


@dataclass(frozen=True)
class Rows:
    """One corpus's training rows, as the regression takes them."""

    family: str
    features: sp.csr_array
    truth: np.ndarray
    weights: np.ndarray


def sample(task: Task) -> pd.DataFrame:
    rows = pd.concat([task.train, task.dev])
    return rows.sample(min(len(rows), MOST_ROWS), random_state=0)


def positions(rows: pd.DataFrame) -> np.ndarray:
    return rows.label.map(CLASSES.index).to_numpy(int)


def featurized(reader: Reader, rows: pd.DataFrame, language: str, share: float) -> Rows:
    """Each class of a corpus weighs the same, since nothing is known of a user's mix."""
    words = reader.lists.cleaner(pa.array(list(rows.text)))
    found = reader.identifier(words, list(reader.lists.names))
    order, blocks = [], []
    for some, features in reader.features(words, found):
        entries = features.shared.counts(len(reader.shared)) * ENTRY_SCALE
        order.append(some)
        blocks.append(sp.hstack([sp.csr_array(features.dense), entries]))
    truth = positions(rows)[np.concatenate(order)]
    weights = 1000 * share / np.bincount(truth)[truth]
    weights[truth == CLASSES.index("neutral")] *= NEUTRAL_WEIGHT
    return Rows(family(language), sp.vstack(blocks, "csr"), truth, weights)


def training_rows(reader: Reader, tasks: list[Task]) -> list[Rows]:
    """A corpus without neutral rows would teach that nothing is neutral."""
    full = [task for task in tasks if task.train.label.nunique() == len(CLASSES)]
    english = tasks[0].helper.sample(ENGLISH_SHARE * MOST_ROWS, random_state=0)
    return [
        *(featurized(reader, sample(task), task.language, 1) for task in full),
        featurized(reader, english, "en", ENGLISH_SHARE),
    ]


def fit(reader: Reader, corpora: list[Rows]) -> Weights:
    regression = LogisticRegression(
        alpha=PENALTY, fit_intercept=False, solver="newton-cg", tol=1e-5
    ).fit(
        sp.vstack([rows.features for rows in corpora]),
        np.concatenate([rows.truth for rows in corpora]),
        np.concatenate([rows.weights for rows in corpora]),
    )
    dense, entries = np.split(regression.coef_.T, [len(NAMES)])
    entries = (entries * ENTRY_SCALE).round(2)
    return Weights(
        dict(zip(NAMES, dense.round(4).tolist(), strict=True)),
        {
            entry: row.tolist()
            for entry, row in zip(reader.shared, entries, strict=True)
            if row.any()
        },
    )


def write(weights: Weights) -> None:
    """A line for each name, so that a change can be read."""
    parts = []
    for part, rows in asdict(weights).items():
        lines = (f"{json.dumps(name, ensure_ascii=False)}: {row}" for name, row in rows.items())
        parts.append(f'"{part}": {{\n' + ",\n".join(lines) + "\n}")
    Path(str(WEIGHTS)).write_text("{\n" + ",\n".join(parts) + "\n}\n", "utf-8")


def measured(model: ReadyModel, rows: pd.DataFrame, language: str) -> dict[str, float]:
    """All rows count, in scope or not. Without neutral rows, the likelier side is the label."""
    table, truth = model.predict_table(rows.text).to_pandas(), positions(rows)
    present = np.unique(truth)
    probabilities = table[[f"p_{CLASSES[one]}" for one in present]].to_numpy()
    probabilities = probabilities / probabilities.sum(axis=1, keepdims=True)
    truth, guesses = np.searchsorted(present, truth), probabilities.argmax(axis=1)
    scores = scores_with_intervals(confusion(truth, guesses, len(present)))
    named = {family(code) for code in language.split("-")}
    return {
        "macro-F1": scores["macro_f1"],
        "low": scores["macro_f1_low"],
        "high": scores["macro_f1_high"],
        "calibration error": calibration_error(guesses == truth, probabilities.max(axis=1))[0],
        "in scope": table.in_scope.mean(),
        "language found": table.language[table.language != "und"].map(family).isin(named).mean(),
    }


def left_out(reader: Reader, tasks: list[Task], part: str) -> pd.DataFrame:
    """Each corpus, scored with weights that were fitted without any corpus of its language."""
    corpora, weights, found = training_rows(reader, tasks), {}, {}
    for task in tasks:
        own = family(task.language)
        if own not in weights:
            weights[own] = fit(reader, [rows for rows in corpora if rows.family != own])
        rows = task.test if part == "test" else sample(task)
        scores = measured(ReadyModel.of(reader, weights[own]), rows, task.language)
        told = measured(ReadyModel.of(reader, weights[own], task.language), rows, task.language)
        found[task.name] = scores | {"language named": told["macro-F1"]}
    return 100 * pd.DataFrame(found).T


def show_scores(tasks: list[Task], part: str) -> None:
    table = left_out(bundled_reader(), tasks, part)
    if part == "test":
        from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

        vader = SentimentIntensityAnalyzer()
        bare = Reader.of(WordLists.of(bundled_languages(), additions=False))
        table["lexicons alone"] = left_out(bare, tasks, part)["language named"]
        table["as shipped"] = [
            100 * measured(ready_model(), task.test, task.language)["macro-F1"] for task in tasks
        ]
        table["VADER"] = [100 * vader_score(vader, task.test) for task in tasks]
    means = {"mean of five": table.loc[CORPORA].mean(), "mean of all": table.mean()}
    table = pd.concat([table, pd.DataFrame(means).T.drop(columns=["low", "high"])])
    print(table.to_markdown(floatfmt=".1f"))


def vader_score(vader, rows: pd.DataFrame) -> float:
    """With its authors' thresholds, or its sign where a corpus has no neutral rows."""
    compound = np.array([vader.polarity_scores(text)["compound"] for text in rows.text])
    present, truth = np.unique(positions(rows), return_inverse=True)
    if len(present) == len(CLASSES):
        readings = [np.digitize(compound, [-0.05, 0.05])]
    else:  # a score of zero goes to whichever class serves it better
        readings = [np.digitize(compound, [0], right=right) for right in (False, True)]
    matrices = (confusion(truth, guesses, len(present)) for guesses in readings)
    return max(scores_with_intervals(matrix)["macro_f1"] for matrix in matrices)


def show_english(tasks: list[Task], mirror: Path | None) -> None:
    """VADER's own language, with weights that were fitted without any English corpus."""
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    reader, rows = bundled_reader(), public_rows(ENGLISH, mirror, "test").to_pandas()
    others = [corpus for corpus in training_rows(reader, tasks) if corpus.family != "en"]
    scores = measured(ReadyModel.of(reader, fit(reader, others)), rows, "en")
    scores["as shipped"] = measured(ready_model(), rows, "en")["macro-F1"]
    scores["VADER"] = vader_score(SentimentIntensityAnalyzer(), rows)
    print((100 * pd.DataFrame({ENGLISH: scores}).T).to_markdown(floatfmt=".1f"))


def show_scope(tasks: list[Task]) -> None:
    """How many test rows are still in scope once their language's lists are taken away."""
    weights, found = bundled_weights(), {}
    for task in tasks:
        others = [code for code in bundled_languages() if family(code) != family(task.language)]
        model = ReadyModel.of(Reader.of(WordLists.of(others)), weights)
        found[task.name] = 100 * np.mean(model.predict_table(task.test.text)["in_scope"].to_numpy())
    print(pd.Series(found, name="in scope without its lists").to_markdown(floatfmt=".0f"))


def show_speed(tasks: list[Task]) -> None:
    """Processor time on one thread, the least of three turns each, after a first call."""
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    pa.set_cpu_count(1)
    model, vader = ready_model(), SentimentIntensityAnalyzer()
    mixed = pd.concat([task.train for task in tasks]).sample(20_000, random_state=0)
    streams = {ENGLISH: tasks[0].helper, tasks[0].name: tasks[0].train, "all mixed": mixed}
    systems = [model.predict_table, lambda texts: [vader.polarity_scores(one) for one in texts]]
    for name, rows in streams.items():
        texts, seconds = list(rows.text[:20_000]), np.empty((3, len(systems)))
        model.predict_table(texts)
        for turn, system in np.ndindex(seconds.shape):
            start = time.process_time()
            systems[system](texts)
            seconds[turn, system] = time.process_time() - start
        ours, theirs = seconds.min(axis=0)
        print(f"{name}, {len(texts):,} texts: {theirs / ours:.1f} times as fast as VADER")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument(
        "steps", nargs="+", choices=["fit", "dev", "test", "english", "scope", "speed"]
    )
    options.add_argument("--store", type=Path, default=STORE)
    given = options.parse_args()
    loaded = [
        load_task(name, given.mirror, None, given.store) for name in CORPORA + OTHER_LANGUAGES
    ]
    for step in given.steps:
        if step == "fit":
            write(fit(bundled_reader(), training_rows(bundled_reader(), loaded)))
        elif step == "english":
            show_english(loaded, given.mirror)
        elif step == "scope":
            show_scope(loaded)
        elif step == "speed":
            show_speed(loaded)
        else:
            show_scores(loaded, step)
