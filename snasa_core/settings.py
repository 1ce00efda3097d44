"""The base of every table in `snasa.toml`, and the settings that models are trained with."""

import difflib
from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator


def choices(found: str, valid: Collection[str]) -> str:
    """A sentence, without its full stop, that helps with a mistyped name."""
    close = difflib.get_close_matches(found, valid, n=1)
    listed = f"The choices are: {', '.join(valid)}" if valid else "There are none yet"
    return f"Did you mean {close[0]!r}? {listed}" if close else listed


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {choices(key, cls.model_fields)}")
        return values


class TrainingSettings(Settings):
    epochs: int = Field(default=30, ge=1)
    patience: int = Field(default=4, ge=1)
    # Outputs pass a ReLU, so no cosine is negative, and a margin of 0 collapses the network.
    margin: float = Field(default=0.3, gt=0, lt=1)
    device: Literal["auto", "cpu", "cuda"] = "auto"
