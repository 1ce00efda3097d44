"""What Dagster shows of the recipe's preparations."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from assets.dataset import EXAMPLE_COLUMNS
from assets.metadata import balance, in_percent, records, with_interval
from assets.views import View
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


def _aids(output: Output) -> dict[str, Any]:
    gains = [
        {name: row[name] for name in ("aid", "rows", "used", "log_loss_gain")}
        | {"macro-F1 gain": with_interval(row, "difference")}
        for row in output.read("gains").to_pylist()
    ]
    return {"gains": records(gains)}


def _vocabulary(output: Output) -> dict[str, Any]:
    corpora = [
        row | {name: in_percent(row[name]) for name in ("dev_coverage", "test_coverage")}
        for row in output.read("corpora").to_pylist()
    ]
    return {"trigrams against words (Table 2)": records(corpora)}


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
    SEGMENTED.name: View(details=_segmented),
    EMOJI_LABELED.name: View(details=_emoji_labeled, columns=EXAMPLE_COLUMNS),
    "aids": View(_aids, columns=("aid", "rows", "used")),
    VOCABULARY.name: View(details=_vocabulary),
    PAIRS.name: View(details=_pairs),
}
