"""Every post, scored."""

from typing import Any

from assets.base import Stored, View
from assets.metadata import chart, figures, records
from snasa_core.reports.charts import trend_chart


def posts_are_in_scope(stored: Stored) -> str | None:
    """At most a quarter of the unlabelled posts are unlike the text that the model learned on."""
    for row in stored.read("drift").to_pylist()[1:]:
        if row["out_of_scope"] > 0.25:
            return (
                f"Model {stored.step.name}, {row['posts']}: {row['out_of_scope']:.0%} are out of "
                "scope. Label some of them, or narrow the corpus with --lang."
            )
    return None


def _metadata(stored: Stored) -> dict[str, Any]:
    trend = trend_chart(stored.read("trend").to_pylist())
    drift = {"drift": records(stored.read("drift"))}
    return figures(stored.facts) | drift | ({"trend": chart(trend)} if trend else {})


VIEWS = {
    "predictions": View(
        "One row per post of the target corpora: label, confidence, version, time and the "
        "user's other columns. Scoring never triggers a fit.",
        "posts",
        _metadata,
        warnings=[posts_are_in_scope],
    )
}
