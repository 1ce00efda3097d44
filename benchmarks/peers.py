"""What users would train instead, tuned on dev. Each gives a function from texts to labels."""

import copy
import itertools
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.utils.class_weight import compute_sample_weight

_TUNED = {}


def dev_score(task, predict):
    return f1_score(task.dev.label, predict(list(task.dev.text)), average="macro")


def tfidf_pipeline():
    features = make_union(
        TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    classifier = LogisticRegression(class_weight="balanced", max_iter=300)
    return make_pipeline(features, classifier)


def tfidf(task, helper_weights=(0,)):
    """With helper rows, their total weight is tuned too, as a multiple of the target's."""
    rows = pd.concat([task.train, task.helper]) if any(helper_weights) else task.train
    own = np.arange(len(rows)) < len(task.train)
    features, classifier = tfidf_pipeline().named_steps.values()
    train, dev = features.fit_transform(rows.text), features.transform(task.dev.text)
    classifier.set_params(warm_start=True, class_weight=None)
    best, strengths = (-1, None), (0.25, 0.5, 1, 2, 4, 8, 16)
    if not own.all():  # with a million features, this solver gets there sooner
        classifier.set_params(solver="newton-cg")
        strengths = (0.5, 2, 8)
    for share, strength in itertools.product(helper_weights, strengths):
        weights = np.ones(len(rows))
        for part, total in ((own, 1), (~own, share)):
            if part.any():
                balanced = compute_sample_weight("balanced", rows.label[part])
                weights[part] = balanced * total * own.sum() / part.sum()
        classifier.set_params(alpha=1 / strength).fit(train, rows.label, weights)
        score = f1_score(task.dev.label, classifier.predict(dev), average="macro")
        if score > best[0]:
            best = (score, copy.deepcopy(classifier))
    return make_pipeline(features, best[1]).predict


def tfidf_helped(task):
    """Like snasa, it may leave the helper out."""
    return max(tfidf(task), tfidf(task, (0.2, 1)), key=lambda predict: dev_score(task, predict))


def lowered(texts):
    return [text.replace("\n", " ").lower() for text in texts]


def as_written(texts):
    """fastText needs nothing but that each text is one line."""
    return [text.replace("\n", " ") for text in texts]


def respaced(texts):
    return [" ".join(text.lower().split()) for text in texts]


def fit_fasttext(rows, seed, prepare, **settings):
    """The settings are those of `train_supervised`. A high rate can raise RuntimeError."""
    import fasttext

    rows = rows.sample(frac=1, random_state=seed)
    lines = (f"__label__{y} {x}\n" for y, x in zip(rows.label, prepare(rows.text), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        path.write_text("".join(lines), "utf-8")
        # With few threads, version 0.9.3 leaves most of its input matrix uninitialized.
        model = fasttext.train_supervised(str(path), seed=seed, thread=12, verbose=0, **settings)
    return lambda texts: [one[0][9:] for one in model.predict(prepare(texts))[0]]


def fasttext(task, seed, characters):
    """Its settings are tuned once, with the first seed that is asked for."""
    fixed = {"dim": 50, "bucket": 1_000_000} | ({"minn": 2, "maxn": 5} if characters else {})
    key = task.name, len(task.train), characters
    # Few rows make short epochs, and need more of them at a high rate.
    many = len(task.train) > 1000
    epochs, rates = ((5, 20), (0.1, 0.3, 1.0)) if many else ((50, 200), (0.5, 1.0))
    best = (-1, None)
    for epoch, rate, words in _TUNED.get(key, itertools.product(epochs, rates, (1, 2))):
        with suppress(RuntimeError):
            predict = fit_fasttext(
                task.train, seed, respaced, epoch=epoch, lr=rate, wordNgrams=words, **fixed
            )
            if (score := dev_score(task, predict)) > best[0]:
                best, _TUNED[key] = (score, predict), [(epoch, rate, words)]
    return best[1]
