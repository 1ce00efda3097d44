import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import snasa_core
from snasa_core import SentimentClassifier


@pytest.fixture(scope="module")
def rows(starter):
    return pd.DataFrame(starter("hinglish")).sample(frac=1, random_state=0)


@pytest.mark.slow
def test_the_default_is_a_blend_that_saves_and_pickles(rows, starter, tmp_path):
    english = pd.DataFrame(starter("english")[:45])
    train, test = rows[:100], rows[100:]
    fitted = SentimentClassifier("hi-en").fit(
        train.text, train.label, (english.text, english.label)
    )
    assert fitted.model_.kind == "blend" and fitted.score(test.text, test.label) > 0.7
    assert [row["aid"] for row in fitted.model_.about.stages["aids"]["gains"]] == ["en"]
    fitted.save(tmp_path)
    for same in (snasa_core.load(tmp_path), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(
            same.predict_proba(test.text), fitted.predict_proba(test.text)
        )
    with pytest.raises(snasa_core.SnasaError, match="already exists"):
        fitted.save(tmp_path)


@pytest.mark.slow
def test_cross_validation_and_labels_of_any_type(rows):
    estimator = SentimentClassifier("hi-en", kind="linear")
    assert is_classifier(estimator) and clone(estimator).get_params() == estimator.get_params()
    stars = rows.label.map({"negative": 2, "neutral": 5, "positive": 10})
    assert cross_val_score(estimator, rows.text, stars, cv=3, scoring="f1_macro").min() > 0.7
    fitted = estimator.fit(list(rows.text), list(stars))
    assert fitted.classes_.tolist() == [2, 5, 10]
    assert fitted.predict(["bahut bekaar", "ekdum mast"]).tolist() == [2, 10]


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"language": "Hindi!"}, "ab" * 10, "not a language code"),
        ({"kind": "blnd"}, "ab" * 10, "Did you mean 'blend'"),
        ({"kind": "linear", "encoder": "default"}, "ab" * 10, "takes no encoder"),
        ({}, "a" * 20, "two classes"),
        ({}, "a" * 19 + "b", "Class b has 1 distinct"),
        ({}, "ab" * 9, "inconsistent numbers"),
        ({}, [*"ab" * 9, "a", None], "labels are missing"),
        ({}, [*"ab" * 8, *[float("nan")] * 4], "labels are missing"),
    ],
)
def test_mistakes_are_explained(options, labels, message, rows):
    with pytest.raises(ValueError, match=message):
        SentimentClassifier(**options).fit(rows.text[:20], list(labels))


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        SentimentClassifier().predict(["mast"])
