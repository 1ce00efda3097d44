"""How often `snasa trend` marks a change where there is none, and how well it finds a real one.

python benchmarks/changes.py [--from DIR] [--cache DIR] [--streams 20] [--seed 1]

Streams are drawn from real posts that a model never saw, with the scores that it gave them. For
each corpus there are two models: `linear` from 300 labels, and the ready model. The settings were
chosen with `--seed 0`.
"""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import parser
from tasks import Task, load_task

import snasa_core
from snasa_core.evaluation.history import History
from snasa_core.evaluation.periods import periods_of
from snasa_core.evaluation.trends import trend
from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.inputs import TrainingData
from snasa_core.settings.model import ModelSettings
from snasa_core.text.lexicon import Lexicon

CORPORA = ["sentimix_hinglish", "actsa", "cmtet", "iitp_product_midas"]
CLASSES = ["negative", "neutral", "positive"]
LABELS, POOL = 300, 4000
START = date(2024, 1, 1)

type Curve = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def level(share: float) -> Curve:
    return lambda days, rng: np.full(len(days), share)


def raised(before: float, after: float, first: int, stop: int = 10**6) -> Curve:
    return lambda days, rng: np.where((first <= days) & (days < stop), after, before)


def moods(memory: float) -> Curve:
    """The share varies around 30% by 5 points, and keeps `memory` of that from day to day."""

    def curve(days: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mood = rng.normal(size=len(days))
        for day in days[1:]:
            mood[day] = memory * mood[day - 1] + np.sqrt(1 - memory**2) * mood[day]
        return 0.3 + 0.05 * mood

    return curve


@dataclass(frozen=True)
class Stream:
    posts: float  # a day, in each group
    negative: Curve = field(default_factory=lambda: level(0.3))
    days: int = 90
    groups: int = 1
    retweets: bool = False
    labelled_days: int = 0
    change: int | None = None  # its first day


STREAMS = {
    "4 posts a day": Stream(4),
    "44 a day": Stream(44),
    "44 a day, for 10 days": Stream(44, days=10),
    "10 a day, for two years": Stream(10, days=730),
    "44 a day, 3% negative": Stream(44, level(0.03)),
    "20 groups of 10 a day": Stream(10, groups=20),
    "44 a day, with retweets": Stream(44, retweets=True),
    "44 a day, the first month labelled": Stream(44, labelled_days=30),
    "300 a day, each with its own mood": Stream(300, moods(0), days=60),
    "300 a day, weekends 10 points up": Stream(
        300, lambda days, rng: np.where(days % 7 > 4, 0.4, 0.3), days=60
    ),
    "300 a day, moods that linger": Stream(300, moods(0.5), days=60),
    "15% to 55%, 44 a day": Stream(44, raised(0.15, 0.55, 50), change=50),
    "15% to 55%, 4 a day": Stream(4, raised(0.15, 0.55, 50), change=50),
    "25% to 40%, 44 a day": Stream(44, raised(0.25, 0.4, 50), change=50),
    "25% to 70% for 3 days, 44 a day": Stream(44, raised(0.25, 0.7, 50, 53), change=50),
    "25% to 70% on the last day, 300 a day": Stream(300, raised(0.25, 0.7, 29), 30, change=29),
}


@dataclass(frozen=True)
class Scored:
    """Rows with a `given_label` and `p_` columns. The ready model has no held-out ones."""

    pool: pa.Table
    held_out: pa.Table


def scored_pools(task: Task) -> dict[str, Scored]:
    shuffled = task.train.sample(frac=1, random_state=0)
    labelled, pool = shuffled[:LABELS], shuffled[LABELS : LABELS + POOL]
    rows = examples(labelled.text, labelled.label, task.language)
    linear = fit_model(rows, rows[:0], CLASSES, [task.language], ModelSettings(kind="linear"))
    folds = TrainingData.of(CLASSES, rows, rows[:0], 0, Lexicon.of([], linear.cleaner.spelling))
    held_out = pa.table(
        {"given_label": pa.array(CLASSES).take(folds.truth)}
        | {f"p_{name}": column for name, column in zip(CLASSES, linear.held_out.T, strict=True)}
    )

    def scored(model: object) -> pa.Table:
        scores = model.predict_table(pool.text.tolist())
        return scores.append_column("given_label", pa.array(pool.label.tolist()))

    ready = snasa_core.ready(task.language)
    return {
        "linear": Scored(scored(linear), held_out),
        "ready": Scored(scored(ready), held_out[:0]),
    }


def draw(stream: Stream, pool: pa.Table, rng: np.random.Generator) -> pa.Table:
    """Posts as the pipeline stores them, and the `truth` of each."""
    days = np.arange(stream.days)
    day = np.repeat(days, rng.poisson(stream.posts * stream.groups, stream.days))
    is_negative = rng.random(len(day)) < stream.negative(days, rng)[day]
    classes = np.where(is_negative, 0, rng.integers(1, 3, len(day)))
    rows = np.zeros(len(day), int)
    for position, name in enumerate(CLASSES):
        own = np.flatnonzero(pool["given_label"].to_numpy() == name)
        rows[classes == position] = rng.choice(own, (classes == position).sum())
    text = np.arange(len(day))
    if stream.retweets:
        text = np.repeat(text, np.minimum(rng.zipf(2, len(day)), 1000))
    day = day[text]
    posts = pool.take(rows[text]).rename_columns({"given_label": "truth"})
    label = posts["truth"].take(pa.array(np.arange(len(day)), mask=day >= stream.labelled_days))
    columns = {
        "time": pa.array(
            np.datetime64(START, "us") + day.astype("m8[D]"), pa.timestamp("us", "UTC")
        ),
        "text_key": text,
        "brand": rng.integers(stream.groups, size=len(day)),
        "given_label": label,
        "file_label": label,
        "label_source": pa.nulls(len(day), pa.string()),
    }
    return pa.table(dict(zip(posts.column_names, posts.columns, strict=True)) | columns)


def estimate(posts: pa.Table, model: Scored, periods: pa.Array, groups: np.ndarray) -> pa.Table:
    posts = posts.append_column("period", periods).append_column("group", pa.array(groups))
    return trend(posts, CLASSES, model.held_out, model.held_out[:0])


def trial(stream: Stream, model: Scored, rng: np.random.Generator) -> dict[str, float]:
    posts = draw(stream, model.pool, rng)
    history = History(posts, partial(estimate, posts, model), {"brand": posts["brand"]})
    changes = [change for own in history.changes.values() for change in own]
    found = {"marked": 100.0 * bool(changes)}
    if stream.change is None or not changes:
        return found
    day = START + timedelta(days=stream.change)
    nearest = min(changes, key=lambda change: abs(change.after.first - day))
    true_size = np.ptp(stream.negative(np.arange(stream.days), rng))
    found |= {
        "days off": abs(nearest.after.first - day).days,
        "date in range": 100.0 * (nearest.earliest <= day <= nearest.latest),
        "size, % of true": 100 * nearest.moved("negative") / true_size,
    }
    return found | dict(errors_of_shares(posts, model, history, stream))


def errors_of_shares(
    posts: pa.Table, model: Scored, history: History, stream: Stream
) -> Iterator[tuple[str, float]]:
    """The mean error of a period's negative share, with and without regard to the changes."""
    every = "week" if stream.posts < 25 else "day"
    periods = periods_of(posts["time"].combine_chunks().cast(pa.date32()), every)
    is_negative = posts["truth"].to_numpy() == "negative"
    frame = pa.table({"period": periods, "negative": is_negative}).to_pandas()
    truth = frame[posts["in_scope"].to_numpy()].groupby("period").negative.mean()
    plain = estimate(posts, model, periods, np.zeros(len(posts), int))
    for name, table in {"error without": plain, "error": history.table(every)}.items():
        shares = table.to_pandas().query("`class` == 'negative'").set_index("period").share
        yield name, 100 * (shares - truth).abs().mean()


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--cache", type=Path, default=Path(".trends_cache"))
    arguments.add_argument("--streams", type=int, default=20, help="for each model and corpus")
    arguments.add_argument("--seed", type=int, default=1)
    options = arguments.parse_args()
    rng = np.random.default_rng(options.seed)
    rows = []
    for corpus in CORPORA:
        file = options.cache / f"changes.{corpus}.pickle"
        if not file.exists():
            task = load_task(corpus, options.mirror, None, options.cache)
            file.write_bytes(pickle.dumps(scored_pools(task)))
        for kind, model in pickle.loads(file.read_bytes()).items():
            for name, stream in STREAMS.items():
                case = {"stream": name, "model": kind, "changed": stream.change is not None}
                rows += [case | trial(stream, model, rng) for _ in range(options.streams)]
    results = pd.DataFrame(rows)
    for changed, by in ((False, ["stream"]), (True, ["stream", "model"])):
        own = results[results.changed == changed].drop(columns="changed")
        table = own.groupby(by, sort=False).mean(numeric_only=True).dropna(axis=1, how="all")
        print(table.reset_index().to_markdown(index=False, floatfmt=".1f"), end="\n\n")


if __name__ == "__main__":
    main()
