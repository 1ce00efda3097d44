"""segmented: the morphs of a model's training words."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.base.errors import SnasaError
from snasa_core.fitting.preparation import Preparation, Setup, Tables
from snasa_core.models.inputs import FEW_ROWS
from snasa_core.text.segmentation import Segmenter, learn_morphs, read_morphs
from snasa_core.text.words import Words

WORDS = pa.schema({"word": pa.string(), "morphs": pa.list_(pa.string()), "count": pa.int64()})
MORPHS = pa.schema({"morph": pa.string(), "cost": pa.float64()})


class SegmentedFacts(BaseModel):
    words: int
    morphs: int
    morphs_per_word: float
    indic_resources: list[str]


def segment(tables: Tables, setup: Setup) -> tuple[Tables, SegmentedFacts]:
    train, settings = tables["train"], setup.settings
    own = Words.split(train.filter(~pc.field("helper"))["clean"])
    helping = Words.split(train.filter(pc.field("helper"))["clean"])
    supplied = _supplied_morphs(setup)

    # The target's words come first, and a helper's only fill what is left of the cap.
    ranks = {word: 1 - 1 / (count + 1) for word, count in helping.counted().items()} | own.counted()
    # A word whose first letter also starts a supplied morph is in a script that those cover.
    covered = {morph[0] for morph in supplied}
    ranks = {word: rank for word, rank in ranks.items() if word[0] not in covered}
    epochs = 1 if len(own) <= FEW_ROWS else 3
    costs = learn_morphs(ranks, settings.segmentation.words, settings.seed, epochs) | supplied

    morphs = Segmenter.of(costs)(own.pieces).lists()
    words = pa.table([own.table, morphs, own.frequencies], schema=WORDS)
    made = {
        "words": words.sort_by([("count", "descending")]),
        "morphs": pa.table([list(costs), list(costs.values())], schema=MORPHS),
    }
    return made, SegmentedFacts(
        words=len(words),
        morphs=len(costs),
        morphs_per_word=round(sum(map(len, morphs)) / max(len(words), 1), 2),
        indic_resources=[file.name for file in _resource_files(setup)],
    )


def _supplied_morphs(setup: Setup) -> dict[str, float]:
    """Those of indic_nlp_resources. Latin script is always learned, as their models lack it."""
    folder, files = setup.settings.segmentation.indic_resources, _resource_files(setup)
    if folder and not files:
        raise SnasaError(
            f"indic_resources: {folder} has no morph/morfessor/<language>.model for this model's "
            "languages. Point it at the top folder of indic_nlp_resources, or remove the key."
        )
    costs = {morph: cost for file in files for morph, cost in read_morphs(file).items()}
    return {morph: cost for morph, cost in costs.items() if not morph.isascii()}


def _resource_files(setup: Setup) -> list[Path]:
    folder = setup.settings.segmentation.indic_resources
    if not folder:
        return []
    codes = {code for language in setup.languages for code in language.split("-")}
    files = [setup.path(folder) / "morph" / "morfessor" / f"{code}.model" for code in sorted(codes)]
    return [file for file in files if file.is_file()]


def morphs_join_back_to_their_word(tables: Tables) -> str | None:
    """Segmentation loses nothing, and never cuts before a combining mark."""
    table = tables["words"]
    lost = pc.not_equal(pc.binary_join(table["morphs"], ""), table["word"])
    cut = pc.match_substring_regex(pc.binary_join(table["morphs"], " "), r" \pM")
    words = table["word"].filter(pc.or_(lost, cut))
    if not len(words):
        return None
    return f"{len(words):,} words are cut wrongly: {words[:10].to_pylist()}."


SEGMENTED = Preparation(
    name="segmented",
    version=2,
    description="One row per distinct training word, with its morphs, as Morfessor learned them.",
    run=segment,
    reads=["train"],
    settings=lambda setup: setup.settings.model_dump(include={"segmentation", "seed"}),
    files=_resource_files,
    tables={"words": WORDS, "morphs": MORPHS},
    for_training=["morphs"],
    facts=SegmentedFacts,
    blocking=[morphs_join_back_to_their_word],
)
