"""The settings that a model is trained with: the keys of `[models.NAME]` that need no project.

docs/configuration.md describes each key.
"""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from snasa_core.base.errors import choices, require_extra, require_gensim, require_parser
from snasa_core.settings.kinds import (
    DEFAULT_ENCODER,
    DEFAULT_KIND,
    KINDS,
    MULTILINGUAL_BERT,
    VECTOR_METHODS,
)
from snasa_core.settings.table import Settings

GENSIM_METHODS = ("word2vec", "fasttext")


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
    # By default a GPU tunes all the layers, and a CPU the top third.
    tuned_layers: int | None = Field(default=None, ge=0)
    tuning_minutes: float = Field(default=20, ge=0, allow_inf_nan=False)


class VectorSettings(Settings):
    file: str | None = Field(default=None, min_length=1)  # in place of learning them
    dimensions: int | None = Field(default=None, ge=2, le=1000)  # by default, the kind's


def _kind(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"there is no kind {kind!r}. {choices(kind, KINDS)}")
    return kind


class ModelSettings(Settings):
    kind: Annotated[str, AfterValidator(_kind)] = DEFAULT_KIND
    seed: int = Field(default=0, ge=0, lt=2**32)
    lexicons: list[str] = ["bundled"]  # and files of the user's own
    strict_cleaning: bool = False
    segmentation: SegmentationSettings = SegmentationSettings()
    emoji: EmojiSettings = EmojiSettings()
    encoder: EncoderSettings = EncoderSettings()
    training: TrainingSettings = TrainingSettings()
    # Only the papers' baselines use the rest.
    representation: str | None = None  # by default, the kind's first
    vectors: VectorSettings = VectorSettings()
    parser: str = "en_core_web_sm"  # a spaCy pipeline's name, or its folder
    grid: dict[str, Annotated[list[PositiveFloat], Field(min_length=1)]] = {}

    @property
    def reads(self) -> str:
        """The representation in use, such as "glove". It is empty for a kind that has no choice."""
        return self.representation or next(iter(KINDS[self.kind].representations), "")

    @property
    def whole_grid(self) -> dict[str, list[float]]:
        """The kind's grid of hyperparameters, with the user's values in place of its own."""
        return KINDS[self.kind].grid | self.grid

    @property
    def vector_method(self) -> str | None:
        """How the model's word vectors are learned, or None if it reads none."""
        return next((method for method in VECTOR_METHODS if self.reads.endswith(method)), None)

    @property
    def vector_width(self) -> int:
        return self.vectors.dimensions or KINDS[self.kind].dimensions

    @property
    def takes_encoder(self) -> bool:
        return self.kind in ("blend", "encoder") or self.reads == "bert"

    @property
    def stages(self) -> tuple[str, ...]:
        """The names of the stages between `dataset` and `trained`."""
        named = KINDS[self.kind].stages
        return (*named, "vectors") if self.vector_method else named

    @property
    def encoder_name(self) -> str | None:
        """The pretrained encoder to load, or None if the model uses none."""
        named = self.encoder.model
        if named and named != "default":
            return named
        if self.reads == "bert":
            return MULTILINGUAL_BERT
        if named == "default" or self.kind == "encoder":
            return DEFAULT_ENCODER
        return None

    def require_extras(self) -> None:
        """Fail at once if training would need a package that is not installed."""
        if self.encoder_name:
            require_extra("transformers", "encoder")
        if self.vector_method in GENSIM_METHODS and not self.vectors.file:
            require_gensim()
        if self.kind == "mv-rnn":
            require_parser(self.parser)

    @model_validator(mode="after")
    def _kind_can_use_them(self) -> Self:
        kind = KINDS[self.kind]
        name = f"kind {self.kind!r}"
        if self.representation and self.representation not in kind.representations:
            known = choices(self.representation, kind.representations)
            fix = known if kind.representations else "Remove that key"
            raise ValueError(f"{name} has no representation {self.representation!r}. {fix}")
        if self.encoder.model and not self.takes_encoder:
            raise ValueError(f"{name} takes no encoder. Use kind blend or encoder")
        if self.vectors.file and not self.vector_method:
            fix = "Use a kind such as asv, or a representation such as glove"
            raise ValueError(f"{name} reads no word vectors here, but a file is named. {fix}")
        for key in self.grid:
            if key not in kind.grid:
                fix = choices(key, kind.grid) if kind.grid else "Remove it"
                raise ValueError(f"the grid of {name} has no {key!r}. {fix}")
        return self
