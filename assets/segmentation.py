"""The morphs of a model's training words."""

import pyarrow.compute as pc

from assets.base import Stored, View
from assets.metadata import figures, records


def morphs_join_back_to_their_word(stored: Stored) -> str | None:
    """Segmentation loses nothing, and never cuts before a combining mark."""
    table = stored.read("words")
    lost = pc.not_equal(pc.binary_join(table["morphs"], ""), table["word"])
    cut = pc.match_substring_regex(pc.binary_join(table["morphs"], " "), r" \pM")
    words = table["word"].filter(pc.or_(lost, cut))
    return (
        f"{len(words):,} words are cut wrongly: {words[:10].to_pylist()}." if len(words) else None
    )


def _examples(stored: Stored) -> list[dict[str, str]]:
    table = stored.read("words")
    cut = table.filter(pc.greater(pc.list_value_length(table["morphs"]), 1))[:12]
    return [{"word": row["word"], "morphs": " + ".join(row["morphs"])} for row in cut.to_pylist()]


VIEWS = {
    "segmented": View(
        "One row per distinct training word, with its morphs, as Morfessor learned them.",
        "words",
        lambda stored: figures(stored.facts) | {"examples": records(_examples(stored))},
        blocking=[morphs_join_back_to_their_word],
    )
}
