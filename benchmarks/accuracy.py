"""Test scores of snasa and its peers on the same rows, at several label budgets.

python benchmarks/accuracy.py [--from DIR] [--store DIR] [SYSTEM ...]

Each run's test predictions are stored, so an interrupted benchmark resumes, and several processes
can share the work. Without SYSTEM, all of them run; `tables` runs none.
"""

import itertools
import time
from functools import partial
from pathlib import Path

import pandas as pd
import peers
import pyarrow as pa
from accuracy_tables import print_tables
from harness import STORE, parser
from tasks import CORPORA, OTHER_LANGUAGES, load_task

from snasa_core.fitting.distillation import taught
from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.portable.conversion import made_portable
from snasa_core.readers.labels import ordered
from snasa_core.settings.model import ModelSettings

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TWO = ["umsab_spanish", "iitp_product_midas"]
CURVE, FEW = (1, 0.5, 0.25), (300, 1000)
UMSAB = [name for name in OTHER_LANGUAGES if name.startswith("umsab")]


def ours(task, seed, helped=True, teacher=None, **settings):
    def rows(part, language=task.language, helper=False):
        return examples(part.text, part.label, language, helper).sort_by("text_key")

    train, languages = rows(task.train), [task.language]
    if helped:
        train, languages = (
            pa.concat_tables([train, rows(task.helper, "en", True)]),
            [*languages, "en"],
        )
    if teacher:
        train = taught(pa.concat_tables([train, rows(task.unlabelled)]), teacher)
    settings = ModelSettings(seed=seed, **settings)
    model = fit_model(train, rows(task.dev), ordered(task.train.label), languages, settings)
    return made_portable(model)


minilm = partial(ours, encoder={"model": MINILM})
labse = partial(ours, encoder={"model": "default"})


def remembered(train):
    """Keep the latest model, which may go on to teach."""
    last = {}

    def once(task, seed):
        key = task.name, len(task.train), seed
        if key not in last:
            last.clear()
            last[key] = train(task, seed)
        return last[key]

    return once


def student_of(teacher):
    return lambda task, seed: ours(task, seed, False, teacher(task, seed), kind="linear")


blend = remembered(ours)
blend_minilm = remembered(partial(minilm, helped=False))


def transformer_peer(name):
    def train(task, seed):
        import transformer_peers

        return getattr(transformer_peers, name)(task, seed, MINILM)

    return train


# name: how it is trained, on which corpora, at which budgets, and with how many seeds
SYSTEMS = {
    "tfidf": (lambda task, seed: peers.tfidf(task), CORPORA + OTHER_LANGUAGES, CURVE, 3),
    "tfidf-helped": (lambda task, seed: peers.tfidf_helped(task), CORPORA, [1], 1),
    "fasttext": (partial(peers.fasttext, characters=False), CORPORA, [1], 3),
    "fasttext-characters": (partial(peers.fasttext, characters=True), CORPORA, [1], 3),
    "linear": (partial(ours, helped=False, kind="linear"), CORPORA, CURVE, 3),
    "blend": (blend, CORPORA, CURVE, 3),
    "distilled": (student_of(blend), CORPORA, [0.5], 3),
    "blend-alone": (partial(ours, helped=False), CORPORA + OTHER_LANGUAGES, [1], 1),
    "blend-bare": (partial(ours, helped=False, lexicons=[]), OTHER_LANGUAGES, [1], 1),
    "blend-encoder": (partial(labse, helped=False), CORPORA + UMSAB, [1], 1),
    "encoder-minilm": (partial(minilm, kind="encoder", helped=False), TWO, FEW, 1),
    "blend-minilm": (blend_minilm, TWO, FEW, 1),
    "distilled-minilm": (student_of(blend_minilm), TWO, FEW, 1),
    "setfit": (transformer_peer("setfit"), TWO, FEW, 1),
    "fine-tuned": (transformer_peer("fine_tuned"), TWO, FEW, 1),
    "snasa": (partial(ours, kind="snasa"), CORPORA, [1], 1),
    "snasa-paper": (partial(ours, kind="snasa-paper"), CORPORA, [1], 1),
}


def run(system, task, budget, seed, file):
    start = time.perf_counter()
    model = SYSTEMS[system][0](task.within(budget, seed), seed)
    seconds, texts = time.perf_counter() - start, list(task.test.text)
    if callable(model):
        found = pd.DataFrame({"label": list(model(texts))})
    else:
        found = model.predict_table(texts).select(["label", "confidence"]).to_pandas()
        gains = model.about.stages.get("aids", {}).get("gains", [])
        found["helped"] = any(row["used"] for row in gains)
    found.assign(seconds=seconds).to_parquet(file)
    print(f"{file.stem}: {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("systems", nargs="*", default=list(SYSTEMS), metavar="SYSTEM")
    options.add_argument("--store", type=Path, default=STORE)
    options.add_argument("--corpora", nargs="+", default=CORPORA + OTHER_LANGUAGES)
    options.add_argument("--budgets", nargs="+", type=float, default=CURVE + FEW)
    given = options.parse_args()
    chosen = {name: SYSTEMS[name] for name in given.systems if name != "tables"}
    tasks = {name: load_task(name, given.mirror, None, given.store) for name in given.corpora}
    (given.store / "runs").mkdir(exist_ok=True)
    for name, budget, seed in itertools.product(tasks, given.budgets, range(3)):
        for system, (_, corpora, budgets, seeds) in chosen.items():
            file = given.store / "runs" / f"{system}.{name}.{budget:g}.{seed}.parquet"
            # With all its labels, a model with no randomness is the same for every seed.
            seeds = 1 if budget == 1 and system in ("tfidf", "linear") else seeds
            wanted = name in corpora and budget in (budgets if name in CORPORA else [1])
            if wanted and seed < seeds and not file.exists():
                run(system, tasks[name], budget, seed, file)
    print_tables(tasks, given.store / "runs")
