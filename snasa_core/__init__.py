"""Sentiment models for languages with few labels.

>>> model = snasa_core.load("exported-model")
>>> model.predict(["kya mast gaana hai"])
"""

from pathlib import Path
from typing import TYPE_CHECKING

from snasa_core.errors import SnasaError

if TYPE_CHECKING:
    from snasa_core.models.model import Model

__all__ = ["SnasaError", "load"]


def load(folder: str | Path) -> "Model":
    """Open a model folder, as `snasa export` writes it."""
    from snasa_core.models.storage import load_model

    return load_model(Path(folder))
