"""The base of every table in `snasa.toml`, and the settings that models are trained with."""

import difflib
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from snasa_core.models.protocol import DEFAULT_ENCODER, DEFAULT_KIND, KINDS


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
    patience: int = Field(default=2, ge=1)
    # Outputs pass a ReLU, so no cosine is negative, and a margin of 0 collapses the network.
    margin: float = Field(default=0.3, gt=0, lt=1)
    device: Literal["auto", "cpu", "cuda"] = "auto"


class SegmentationSettings(Settings):
    words: int = Field(default=5000, ge=0)
    indic_resources: str | None = None


class EmojiSettings(Settings):
    map: str = "learned"  # or "paper", or a file
    min_count: int = Field(default=5, ge=1)
    min_agreement: float = Field(default=0.7, gt=0.5, le=1)
    overwrite: bool = False


class EncoderSettings(Settings):
    model: str | None = Field(default=None, min_length=1)  # a Hugging Face name, or a folder
    tuned_layers: int | None = Field(default=None, ge=0)  # by default, all on a GPU and else none


def _kind(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"there is no kind {kind!r}. {choices(kind, KINDS)}")
    return kind


class ModelSettings(Settings):
    kind: Annotated[str, AfterValidator(_kind)] = DEFAULT_KIND
    seed: int = Field(default=0, ge=0, lt=2**32)
    lexicons: list[str] = ["bundled"]  # and files of the user's own
    segmentation: SegmentationSettings = SegmentationSettings()
    emoji: EmojiSettings = EmojiSettings()
    encoder: EncoderSettings = EncoderSettings()
    training: TrainingSettings = TrainingSettings()

    @property
    def encoder_name(self) -> str | None:
        name = self.encoder.model or ("default" if self.kind == "encoder" else None)
        return DEFAULT_ENCODER if name == "default" else name

    @model_validator(mode="after")
    def _kind_can_use_the_encoder(self) -> Self:
        if self.encoder.model and self.kind not in ("blend", "encoder"):
            raise ValueError(f"kind {self.kind!r} takes no encoder. Use kind blend or encoder")
        return self
