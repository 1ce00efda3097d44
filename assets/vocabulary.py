"""A model's trigram vocabulary."""

from assets.base import Stored, View
from assets.metadata import figures, records


def dev_trigrams_are_known(stored: Stored) -> str | None:
    """The vocabulary covers at least half of the trigrams in a corpus's dev rows, if it has any."""
    poor = [
        f"Only {row['dev_coverage']:.0%} of the dev trigrams of {row['corpus']} occur in training."
        for row in stored.facts["corpora"]
        if row["dev_coverage"] is not None and row["dev_coverage"] < 0.5
    ]
    return " ".join(poor) or None


VIEWS = {
    "vocabulary": View(
        "One row per character trigram, or longer feature, of the training rows.",
        "vocabulary",
        lambda stored: (
            figures(stored.facts)
            | {"trigrams against words (Table 2)": records(stored.facts["corpora"])}
        ),
        warnings=[dev_trigrams_are_known],
    )
}
