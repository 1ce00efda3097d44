"""Sentiment models for languages with few labels.

>>> model = snasa_core.ready()  # or snasa_core.load("exported-model")
>>> model.predict(["kya mast gaana hai"])
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from snasa_core.base.errors import SnasaError, require_full_install

if TYPE_CHECKING:
    from snasa_core.estimator import SentimentClassifier
    from snasa_core.models.model import Model

__all__ = ["SentimentClassifier", "SnasaError", "load", "ready"]


def load(folder: str | Path, device: Literal["cpu", "cuda", "auto"] = "cpu") -> "Model":
    """Open a trained model.

    Parameters
    ----------
    folder : str or Path
        A model folder, as `snasa export` or `SentimentClassifier.save` writes it.
    device : {"cpu", "cuda", "auto"}, default="cpu"
        Where its networks, if it has any, score texts. "auto" takes a GPU if there is one.

    Returns
    -------
    Model
        It has `predict`, `predict_proba`, `predict_table`, `explain` and `embed`.

    Raises
    ------
    SnasaError
        If the folder holds no model, or a damaged one.

    Examples
    --------
    After `snasa export reviews exported`:

    >>> import snasa_core
    >>> snasa_core.load("exported").classes_.tolist()
    ['negative', 'neutral', 'positive']
    """
    from snasa_core.models.storage import load_model

    return load_model(Path(folder)).to(device)


def ready(language: str | None = None) -> "Model":
    """Open the ready model, which needs no labels, project or download.

    Parameters
    ----------
    language : str, optional
        A code such as "te" or "hi-en". With none, each text's language is found.

    Returns
    -------
    Model
        Its classes are negative, neutral and positive. It has the methods of a loaded model, and
        its `predict_table` also has a `language` column.

    Raises
    ------
    SnasaError
        If there are no word lists for that language.

    Examples
    --------
    >>> import snasa_core
    >>> snasa_core.ready().predict(["kya mast gaana hai", "el servicio fue horrible"]).tolist()
    ['positive', 'negative']
    """
    from snasa_core.models.ready.model import ready_model

    return ready_model(language)


def __getattr__(name: str) -> Any:
    if name != "SentimentClassifier":  # imported on use: scikit-learn takes a second
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_full_install("sklearn", "Training with SentimentClassifier")
    from snasa_core.estimator import SentimentClassifier

    return SentimentClassifier
