"""Why some rows of the SS-LSTM paper's Table 3 come out over 2 points from the paper's.

python benchmarks/paper_gaps.py [--from DIR]

Each line changes something that the paper leaves open. Nothing is chosen on these figures.
"""

from itertools import count
from unittest.mock import patch

from harness import STORE, parser
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from tasks import load_task

from snasa_core.fitting.examples import examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.readers.labels import THREE_CLASSES
from snasa_core.settings.model import ModelSettings


def show(what, model):
    score = f1_score(task.test.label, model.predict(task.test.text), average="weighted")
    print(f"| {what} | {100 * score:.1f} |", flush=True)


def ours(kind, reads, **changes):
    train, dev = (examples(rows.text, rows.label, task.language) for rows in (task.train, task.dev))
    settings = ModelSettings(kind=kind, representation=reads, strict_cleaning=True, **changes)
    model = fit_model(train, dev, list(THREE_CLASSES), [task.language], settings)
    show(f"{kind}, {reads}, {changes}", model)


if __name__ == "__main__":
    task = load_task("sentimix_hinglish", parser(__doc__).parse_args().mirror, None, STORE)
    for kind, strength in (("svm", 1), ("ovr-lr", 10)):
        for reads in ("tfidf", "tfidf+glove"):
            ours(kind, reads, grid={"C": [strength]})
    forest = make_pipeline(TfidfVectorizer(), RandomForestClassifier(random_state=0))
    show("scikit-learn's forest on raw text", forest.fit(task.train.text, task.train.label))
    for reads in ("fasttext", "weighted-fasttext"):
        ours("mlp", reads)
    ever_better = count(0, -1)  # so that the last epoch is kept
    with patch("snasa_core.models.neural.loop.balanced_log_loss", lambda *_: next(ever_better)):
        for reads in ("word2vec", "fasttext"):
            ours("lstm", reads, grid={"layers": [1], "rate": [1e-3]}, training={"epochs": 10})
