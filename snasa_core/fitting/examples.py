"""The rows that a model learns from: their columns, which are wanted, and how to make some."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.ingestion import KEYS
from snasa_core.data.keys import text_keys
from snasa_core.models.model import strings
from snasa_core.settings.model import ModelSettings
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.emoji_map import may_have_emoji
from snasa_core.text.spelling import Spelling

type Unlabelled = Literal["none", "with emoji", "all"]

EXAMPLES = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "clean": pa.string(),
        "label": pa.string(),
        "given_label": pa.string(),  # as its file has it; null if it was picked, and not drawn
        "label_source": pa.string(),  # given, review, emoji or teacher; null with no label
        "weight": pa.float32(),
        "corpus": pa.string(),
        "helper": pa.bool_(),
        "file": pa.string(),
        "line": pa.int64(),
        "mixing": pa.float32(),
        "translation": pa.string(),  # only where a teacher reads one
    }
    | dict.fromkeys(KEYS, pa.int64())
)


def unlabelled_wanted(settings: ModelSettings) -> Unlabelled:
    """Which unlabelled texts a model's preparations can learn from."""
    if settings.vector_method and not settings.vectors.file:
        return "all"
    return "with emoji" if "emoji_labeled" in settings.stages else "none"


def is_wanted(rows: pa.Table, unlabelled: Unlabelled) -> pa.ChunkedArray:
    """A mask of the labelled rows, and of these unlabelled ones."""
    if unlabelled == "with emoji":
        return pc.or_(rows["label"].is_valid(), may_have_emoji(rows["clean"]))
    return pc.or_(rows["label"].is_valid(), unlabelled == "all")


def cleaner_of(language: str) -> Cleaner:
    return Cleaner(Spelling.of([language]))


def examples(
    texts: Iterable[str], labels: Iterable[str | None], language: str, helper: bool = False
) -> pa.Table:
    """Rows with those columns of EXAMPLES that training reads."""
    text = strings(texts).cast(pa.string())
    label = pa.array(labels, pa.string(), from_pandas=True)
    text_key, near_key = text_keys(text)
    return pa.table(
        {
            "text": text,
            "clean": cleaner_of(language)(text).join(),
            "label": label,
            "given_label": label,
            "label_source": pc.if_else(label.is_valid(), "given", None),
            "weight": np.ones(len(text), np.float32),
            "corpus": pa.repeat(language, len(text)),
            "helper": pa.repeat(helper, len(text)),
            "text_key": text_key,
            "near_key": near_key,
        }
    )
