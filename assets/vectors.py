"""A model's word vectors."""

from assets.base import Stored, View
from assets.metadata import figures


def dev_words_have_vectors(stored: Stored) -> str | None:
    """At least half of the running words of the dev rows have a vector."""
    if (coverage := stored.facts["dev_coverage"]) >= 0.5:
        return None
    return (
        f"Only {coverage:.0%} of the dev words of {stored.step.name} have a vector. Add unlabelled "
        "texts, or a file of vectors in this language and script."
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
