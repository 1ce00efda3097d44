"""A model's word vectors."""

from assets.base import Stored, View
from assets.metadata import figures


def dev_words_have_vectors(stored: Stored) -> str | None:
    """At least half of the running words have a vector: of the dev rows, or if none, of train."""
    split = "train" if stored.facts["dev_coverage"] is None else "dev"
    if (coverage := stored.facts[f"{split}_coverage"]) >= 0.5:
        return None
    return (
        f"Only {coverage:.0%} of the {split} words of {stored.step.name} have a vector. Add "
        "unlabelled texts, or a file of vectors in this language and script."
    )


VIEWS = {
    "vectors": View(
        "One row per word, or fastText subword, with its vector: learned from the labelled and "
        "unlabelled training texts, or read from a file.",
        "vectors",
        lambda stored: figures(stored.facts),
        warnings=[dev_words_have_vectors],
    )
}
