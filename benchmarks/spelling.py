"""Whether each language's short forms and spelling variants help. No test row is used.

python benchmarks/spelling.py [--from DIR]

The linear model's macro-F1, by 5-fold cross-validation, with a small and a large training set.
"""

import numpy as np
import pyarrow as pa
from harness import parser, scratch
from sklearn.metrics import f1_score

from snasa_core.models.inputs import TrainingData
from snasa_core.models.model import Model
from snasa_core.readers.labels import ordered
from snasa_core.settings.model import ModelSettings
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.lexicon import Lexicon
from snasa_core.text.spelling import Spelling

CORPORA = {"sentimix_hinglish": "hi-en", "semeval2017_4a": "en"}
FOLDS, MOST = 5, 15_000


def score(rows, spelling, size):
    cleaner, classes, scores = Cleaner(spelling), ordered(rows["label"].to_pylist()), []
    clean = cleaner(rows["text"].combine_chunks()).join()
    rows = rows.drop_columns("clean").append_column("clean", clean)
    for fold in range(FOLDS):
        held = np.arange(len(rows)) % FOLDS == fold
        rest = rows.take(np.random.default_rng(fold).permutation(np.flatnonzero(~held)))
        data = TrainingData.of(classes, rest[500:][:size], rest[:500], fold, Lexicon.of())
        model, test = Model.fit(cleaner, data, ModelSettings(kind="linear")), rows.filter(held)
        scores.append(
            f1_score(np.array(test["label"]), model.predict(test["text"]), average="macro")
        )
    return 100 * np.mean(scores)


if __name__ == "__main__":
    with scratch(parser(__doc__).parse_args().mirror) as made:
        for corpus, language in CORPORA.items():
            made.fetch(corpus, "--kind", "linear")
            made.snasa("run", corpus)
            rows = pa.concat_tables(
                made.table(f"models/{corpus}/dataset", s) for s in ("train", "dev")
            )
            for size in (1000, MOST):
                off, on = (
                    score(rows[:MOST], Spelling.of([language], variants=variants), size)
                    for variants in (False, True)
                )
                print(f"{corpus}, up to {size} rows: {off:.2f} without, {on:.2f} with", flush=True)
