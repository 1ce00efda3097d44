"""Sentiment models for languages with few labels.

>>> model = snasa_core.load("exported-model")
>>> model.predict(["kya mast gaana hai"])
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from snasa_core.base.errors import SnasaError

if TYPE_CHECKING:
    from snasa_core.estimator import SentimentClassifier
    from snasa_core.models.model import Model

__all__ = ["SentimentClassifier", "SnasaError", "load"]


def load(folder: str | Path, device: Literal["cpu", "cuda", "auto"] = "cpu") -> "Model":
    """Open a model folder, as `snasa export` writes it."""
    from snasa_core.models.storage import load_model

    return load_model(Path(folder)).to(device)


def __getattr__(name: str) -> Any:
    if name != "SentimentClassifier":  # imported on use: scikit-learn takes a second
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from snasa_core.estimator import SentimentClassifier

    return SentimentClassifier
