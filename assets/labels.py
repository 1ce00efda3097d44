"""Doubtful training labels, and the audit of a model in use."""

from assets.base import Stored, View
from assets.metadata import figures, records


def model_still_works(stored: Stored) -> str | None:
    """In each corpus's last audited month, accuracy is not measurably below the held-out one."""
    latest = {row["corpus"]: row for row in stored.read("months").to_pylist()}
    worse = [
        f"Model {stored.step.name} got {row['accuracy']:.0%} of {row['n']} audited posts of "
        f"{row['month']} right, against {stored.facts['held_out_accuracy']:.0%} when it was "
        f"trained. Label recent texts: snasa review {stored.step.name} -o review.xlsx"
        for row in latest.values()
        if row["verdict"] == "worse"
    ]
    return "\n".join(worse) or None


VIEWS = {
    "doubts": View(
        "One row per training text whose label is probably wrong, the likeliest first, with a "
        "suggested label. Duplicates whose labels conflict are among them, and in a table beside.",
        "doubts",
        lambda stored: (
            figures(stored.facts) | {"conflicting labels": records(stored.read("conflicts"), 20)}
        ),
    ),
    "audit": View(
        "One row per month with audited posts: how often the promoted version is right on them.",
        "months",
        lambda stored: figures(stored.facts),
        warnings=[model_still_works],
    ),
}
