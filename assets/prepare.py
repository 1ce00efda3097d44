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
from snasa_core.fitting.vectors import VECTORS
from snasa_core.fitting.vocabulary import VOCABULARY
from snasa_core.stages.prepare import stage_of


def emoji_agree_with_given_labels(output: Output) -> str | None:
    """Out of fold, the emoji map agrees with at least 60% of the given labels that it covers."""
    agreement = stage_of(EMOJI_LABELED).facts_in(output.manifest.facts).agreement
    if agreement is None or agreement >= 0.6:
        return None
    return (
        f"The emoji map of {output.name} agrees with only {agreement:.0%} of given labels. "
        'Raise emoji.min_agreement, use map = "learned", or use the kind snasa.'
    )


def dev_trigrams_are_known(output: Output) -> str | None:
    """The vocabulary covers at least half of the trigrams in a corpus's dev rows, if it has any."""
    poor = [
        f"Only {one.dev_coverage:.0%} of the dev trigrams of {one.corpus} occur in training."
        for one in stage_of(VOCABULARY).facts_in(output.manifest.facts).corpora
        if one.dev_coverage is not None and one.dev_coverage < 0.5
    ]
    return " ".join(poor) or None


def dev_words_have_vectors(output: Output) -> str | None:
    """At least half of the running words have a vector: of the dev rows, or if none, of train."""
    facts = stage_of(VECTORS).facts_in(output.manifest.facts)
    split, coverage = "dev", facts.dev_coverage
    if coverage is None:
        split, coverage = "train", facts.train_coverage
    if coverage is None or coverage >= 0.5:
        return None
    return (
        f"Only {coverage:.0%} of the {split} words of {output.name} have a vector. Add "
        "unlabelled texts, or a file of vectors in this language and script."
    )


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
    EMOJI_LABELED.name: View(_emoji_labeled, [emoji_agree_with_given_labels]),
    "aids": View(lambda output: {"gains": records(output.read("gains"))}),
    VOCABULARY.name: View(_vocabulary, [dev_trigrams_are_known]),
    PAIRS.name: View(_pairs),
    VECTORS.name: View(warnings=[dev_words_have_vectors]),
}
