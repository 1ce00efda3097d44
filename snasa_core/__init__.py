"""Sentiment models for languages with few labels.

>>> model = snasa_core.ready()  # or snasa_core.load("exported-model")
>>> model.predict(["kya mast gaana hai"])
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from snasa_core.base.errors import SnasaError

if TYPE_CHECKING:
    from snasa_core.estimator import SentimentClassifier
    from snasa_core.models.model import Model

__all__ = ["SentimentClassifier", "SnasaError", "load", "ready"]


def load(folder: str | Path, device: Literal["cpu", "cuda", "auto"] = "cpu") -> "Model":
    """Open a trained model.

    Args:
        folder: A model folder, as `snasa export` or `SentimentClassifier.save` writes it.
        device: Where its networks, if it has any, score texts. "auto" takes a GPU if there is one.

    Returns:
        A model with `predict`, `predict_proba`, `predict_table`, `explain` and `embed`.

    Raises:
        SnasaError: The folder holds no model, or a damaged one.

    Example:
        >>> model = snasa_core.load("exported-model")
        >>> model.predict_table(["kya mast gaana hai"]).to_pylist()
    """
    from snasa_core.models.storage import load_model

    return load_model(Path(folder)).to(device)


def ready(language: str | None = None) -> "Model":
    """Open the ready model, which needs no labels, project or download.

    Args:
        language: A code such as "te" or "hi-en". With none, each text's language is found.

    Returns:
        A model with the methods of a loaded one. Its classes are negative, neutral and positive,
        and its `predict_table` also has a `language` column.

    Raises:
        SnasaError: There are no word lists for that language.

    Example:
        >>> snasa_core.ready().predict(["kya mast gaana hai", "el servicio fue horrible"])
        array(['positive', 'negative'], dtype=object)
    """
    from snasa_core.models.ready.model import ready_model

    return ready_model(language)


def __getattr__(name: str) -> Any:
    if name != "SentimentClassifier":  # imported on use: scikit-learn takes a second
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from snasa_core.estimator import SentimentClassifier

    return SentimentClassifier
