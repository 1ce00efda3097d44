"""The public API's docstrings list their parameters, and their examples give what they show."""

import doctest
import inspect

import pytest

from snasa_core import SentimentClassifier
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
    "documented", [*METHODS, Model, Explanation, SentimentClassifier], ids=name_of
)
def test_the_example_runs(documented):
    (example,) = doctest.DocTestFinder(recurse=False).find(documented)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize("method", METHODS, ids=name_of)
def test_every_parameter_is_listed(method):
    _self, *parameters = inspect.signature(method).parameters
    for name in parameters:
        assert f"\n{name} : " in inspect.getdoc(method)
