"""The learning curve from no labels to all of them, and what weak labels add to it.

python benchmarks/curve.py [--from DIR] [--store DIR] [--dev] [--labels N...] [SYSTEM ...]

Each run's predictions are stored, so an interrupted benchmark resumes. Without SYSTEM, all of them
run; `tables` runs none. Choices are made with --dev, which scores dev rows in place of test rows.
"""

import itertools
import json
import time
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import peers
import pyarrow as pa
import ready
from harness import STORE, parser
from sklearn.metrics import f1_score
from tasks import CORPORA, OTHER_LANGUAGES, load_task

from snasa_core.data.keys import text_keys
from snasa_core.fitting.examples import examples, is_wanted, unlabelled_wanted
from snasa_core.fitting.prior.tables import MOST_INTENDED, WEAK, sample_of_posts
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.ready import weights
from snasa_core.models.ready.model import ReadyModel, bundled_reader
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import calibration_error
from snasa_core.text.words import Words

LABELS = (0, 10, 30, 100, 300, 1000)
DRAWS = {0: 1, 10: 2, 30: 2, 100: 5, 300: 2, 1000: 1}


def simulated_teacher(rows, accuracy, seed):
    """Labels whose errors are systematic: each word, and each class, has a bias of its own."""
    rng = np.random.default_rng(seed)
    words = Words.split(rows["clean"])
    distinct = words.texts.once(len(words.table))
    noise = distinct.sums(rng.normal(size=(len(words.table), 3)).astype(np.float32))
    noise /= np.sqrt(np.maximum(distinct.lengths, 1))[:, None]
    noise += 0.4 * rng.normal(size=3) - noise.mean(axis=0)
    truth = ready.positions(rows.select(["label"]).to_pandas())
    for insight in np.arange(0, 10, 0.02):
        labels = (noise + insight * np.eye(3)[truth]).argmax(axis=1)
        if (labels == truth).mean() >= accuracy:
            return pa.array(weights.CLASSES).take(labels)
    raise ValueError(f"No teacher is right {accuracy:.0%} of the time.")


def ours(task, labelled, seed, teacher=None, **settings):
    """As in a project: no dev rows, and the corpus's other posts beside the labelled ones."""
    settings = ModelSettings(seed=seed, **settings)
    rest = task.train.drop(labelled.index)
    rest = rest.iloc[np.argsort(text_keys(pa.array(list(rest.text)))[0])[:MOST_INTENDED]]
    posts = examples(rest.text, [None] * len(rest), task.language)
    tables = {"intended": sample_of_posts(posts)}
    if teacher:
        labels = simulated_teacher(examples(rest.text, rest.label, task.language), teacher, seed)
        columns = {"label": labels, "label_source": pa.repeat(WEAK, len(posts))}
        tables["weak"] = pa.table({name: posts[name] for name in ("clean", "near_key")} | columns)
    own = examples(labelled.text, list(labelled.label), task.language)
    wanted = posts.filter(is_wanted(posts, unlabelled_wanted(settings)))
    train = pa.concat_tables([own, wanted]).sort_by("text_key")
    return fit_model(train, own[:0], weights.CLASSES, [task.language], settings, tables)


def peer(train):
    def fit(task, labelled, seed):
        """A fifth of the labels tune it."""
        dev = labelled[: len(labelled) // 5]
        return train(replace(task, train=labelled.drop(dev.index), dev=dev), seed)

    return fit


def ready_alone(task, labelled, seed):
    return ReadyModel.of(bundled_reader(), weights.bundled_weights(), task.language)


# name: how it is trained, and with how many labels
SYSTEMS = {
    "ready": (ready_alone, [0]),
    "blend": (ours, LABELS),
    "linear": (partial(ours, kind="linear"), LABELS[2:]),
    "weak-60": (partial(ours, teacher=0.6), [0, 100]),
    "weak-75": (partial(ours, teacher=0.75), [0, 100]),
    "encoder": (partial(ours, encoder={"model": "default"}), [0]),
    "tfidf": (peer(lambda task, seed: peers.tfidf(task)), LABELS[2:]),
    "fasttext": (peer(partial(peers.fasttext, characters=True)), LABELS[2:]),
}


def left_out_weights(task, mirror, store):
    """The ready model's weights, fitted without any corpus of this language."""
    file = store / f"weights.{ready.family(task.language)}.json"
    if not file.exists():
        others = [
            one for one in _ready_rows(mirror, store) if one.family != ready.family(task.language)
        ]
        file.write_text(json.dumps(asdict(ready.fit(bundled_reader(), others))))
    return weights.Weights(**json.loads(file.read_text()))


@cache
def _ready_rows(mirror, store):
    tasks = [load_task(name, mirror, None, store) for name in CORPORA + OTHER_LANGUAGES]
    return ready.training_rows(bundled_reader(), tasks)


def run(system, task, labels, seed, scored, file):
    start = time.process_time()
    model = SYSTEMS[system][0](task, task.train.sample(labels, random_state=seed), seed)
    seconds, texts = time.process_time() - start, list(scored.text)
    if callable(model):
        found = pd.DataFrame({"label": list(model(texts))})
    else:
        found = model.predict_table(texts).select(["label", "confidence"]).to_pandas()
    found.assign(truth=list(scored.label)).to_parquet(file)
    print(f"{file.stem}: {seconds:.0f} s", flush=True)


def print_tables(folder):
    rows = []
    for file in sorted(folder.glob("*.parquet")):
        system, corpus, labels, _ = file.stem.split(".")
        found = pd.read_parquet(file)
        row = {"system": system, "corpus": corpus, "labels": int(labels)}
        row["Macro-F1"] = 100 * f1_score(found.truth, found.label, average="macro")
        if "confidence" in found:
            right = (found.truth == found.label).to_numpy()
            row["Calibration error"] = (
                100 * calibration_error(right, found.confidence.to_numpy())[0]
            )
        rows.append(row)
    for measure in ("Macro-F1", "Calibration error"):
        table = pd.DataFrame(rows).pivot_table(measure, ["system", "labels"], "corpus")
        table = table.assign(mean=table.mean(axis=1, skipna=False)).round(1)
        print(f"\n{measure}\n\n{table.reset_index().to_markdown(index=False)}")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("systems", nargs="*", default=list(SYSTEMS), metavar="SYSTEM")
    options.add_argument("--store", type=Path, default=STORE)
    options.add_argument("--dev", action="store_true")
    options.add_argument("--labels", nargs="+", type=int, default=LABELS)
    options.add_argument("--draws", type=int, default=5, help="at most")
    given = options.parse_args()
    folder = given.store / ("curve-dev" if given.dev else "curve")
    folder.mkdir(parents=True, exist_ok=True)
    systems = [name for name in given.systems if name != "tables"]
    for name in CORPORA:
        task = load_task(name, given.mirror, None, given.store)
        fitted = left_out_weights(task, given.mirror, given.store)
        with mock.patch.object(weights, "bundled_weights", return_value=fitted):
            for system, labels in itertools.product(systems, given.labels):
                draws = DRAWS[labels] if labels in SYSTEMS[system][1] else 0
                for seed in range(min(draws, given.draws)):
                    file = folder / f"{system}.{name}.{labels}.{seed}.parquet"
                    if not file.exists():
                        run(system, task, labels, seed, task.dev if given.dev else task.test, file)
    print_tables(folder)
