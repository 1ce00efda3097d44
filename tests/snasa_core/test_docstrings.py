"""The public API's docstrings list their parameters, and their examples give what they show."""

import doctest
import inspect

import pytest

from snasa_core import SentimentClassifier, load, ready
from snasa_core.models.explaining import Explanation
from snasa_core.models.model import Model

METHODS = [
    Model.predict,
    Model.predict_proba,
    Model.predict_table,
    Model.decide,
    Model.confidence,
    Model.balanced,
    Model.embed,
    Model.explain,
    Model.to,
]


def name_of(documented):
    return documented.__qualname__


@pytest.mark.parametrize(
    "documented", [*METHODS, Model, Explanation, SentimentClassifier, ready], ids=name_of
)
def test_the_example_runs(documented):
    (example,) = doctest.DocTestFinder(recurse=False).find(documented)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted > 0
    assert results.failed == 0


def test_the_example_of_load_runs_on_an_export(trained, monkeypatch):
    trained.snasa("export", "en", "exported")
    monkeypatch.chdir(trained.root)
    test_the_example_runs(load)


@pytest.mark.parametrize("method", [*METHODS, load, ready], ids=name_of)
def test_every_parameter_is_listed(method):
    for name in inspect.signature(method).parameters.keys() - {"self"}:
        assert f"\n{name} : " in inspect.getdoc(method)
