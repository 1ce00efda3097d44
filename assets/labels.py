"""Doubtful training labels, and the audit of a model in use."""

from assets.base import Stored, Unknown, View
from assets.metadata import figures, records


def model_still_works(stored: Stored) -> str | None:
    """Each corpus is audited, and its last month's accuracy is not measurably below held-out."""
    latest = {row["corpus"]: row for row in stored.read("months").to_pylist()}
    worse = [
        f"Model {stored.step.name} got {row['accuracy']:.0%} of {row['n']} audited posts of "
        f"{row['corpus']} from {row['month']} right, against "
        f"{stored.facts['held_out_accuracy']:.0%} when it was trained. Label recent texts: "
        f"snasa review {stored.step.name} -o review.xlsx"
        for row in latest.values()
        if row["verdict"] == "worse"
    ]
    if worse:
        return "\n".join(worse)
    corpora = stored.project.model(stored.step.name).corpora
    if unaudited := [corpus for corpus in corpora if corpus not in latest]:
        return Unknown(
            f"Model {stored.step.name} has no audit on {', '.join(unaudited)}, so nothing shows "
            f"that it still works. Make one: snasa review {stored.step.name} "
            f"--corpus {unaudited[0]} --audit 200 -o audit.xlsx"
        )
    return None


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
