"""What Dagster shows of the recipe's preparations."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from assets.base import View
from assets.metadata import balance, records
from snasa_core.engine.work import Output
from snasa_core.fitting.emoji_labeled import EMOJI_LABELED
from snasa_core.fitting.pairs import PAIRS
from snasa_core.fitting.segmented import SEGMENTED
from snasa_core.fitting.vocabulary import VOCABULARY
from snasa_core.stages.prepare import stage_of


def _segmented(output: Output) -> dict[str, Any]:
    words = output.read("words")
    cut = words.filter(pc.greater(pc.list_value_length(words["morphs"]), 1))[:12].to_pylist()
    examples = [{"word": row["word"], "morphs": " + ".join(row["morphs"])} for row in cut]
    return {"examples": records(examples)}


def _emoji_labeled(output: Output) -> dict[str, Any]:
    facts = stage_of(EMOJI_LABELED).facts_in(output.manifest.facts)
    return {
        "class distribution (Table 6)": balance(facts.classes),
        "emoji map": records(output.read("emoji_map")),
    }


def _vocabulary(output: Output) -> dict[str, Any]:
    return {"trigrams against words (Table 2)": records(output.read("corpora"))}


def _pairs(output: Output) -> dict[str, Any]:
    pairs = output.read("pairs", ["left", "right", "y"])
    texts = output.read("train", ["text"])["text"]
    if not len(pairs):
        return {}
    some = pairs.take(np.random.default_rng(0).integers(len(pairs), size=8))
    examples = [
        {"y": row["y"], "left": texts[row["left"]].as_py(), "right": texts[row["right"]].as_py()}
        for row in some.to_pylist()
    ]
    return {"examples": records(examples)}


VIEWS = {
    SEGMENTED.name: View(_segmented),
    EMOJI_LABELED.name: View(_emoji_labeled),
    "aids": View(lambda output: {"gains": records(output.read("gains"))}),
    VOCABULARY.name: View(_vocabulary),
    PAIRS.name: View(_pairs),
}
