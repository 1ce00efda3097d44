"""The gate, and the version that it lets through."""

from assets.base import Stored, View
from assets.metadata import figures


def every_class_is_recognized(stored: Stored) -> str | None:
    """The candidate labels at least one held-out row of each class rightly."""
    lost = ", ".join(stored.facts["never_right"])
    return (
        f"Model {stored.step.name} gets no held-out row of {lost} right. Add labels."
        if lost
        else None
    )


def newest_candidate_is_served(stored: Stored) -> str | None:
    """The newest candidate passed the gate, and no older version is held."""
    facts = stored.facts
    if facts["version"] == facts["candidate"]:
        return None
    return (
        f"Model {stored.step.name} still serves {facts['version']}. The candidate "
        f"{facts['candidate']} was {facts['decision']}. To serve it anyway: "
        f"snasa promote {stored.step.name} {facts['candidate']}"
    )


VIEWS = {
    "validation": View(
        "One row each for the candidate, the promoted version and the best one, on the same "
        "held-out rows: dev rows, or those of cross-validation. The gate decides from these, and "
        "cannot read test rows.",
        "scores",
        lambda stored: figures(stored.facts | stored.facts["scores"]),
        warnings=[every_class_is_recognized],
    ),
    "promoted": View(
        "The version that is served, and the decision on the newest candidate.",
        None,
        lambda stored: figures(stored.facts),
        warnings=[newest_candidate_is_served],
    ),
}
