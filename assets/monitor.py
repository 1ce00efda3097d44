"""What Dagster shows of predictions, doubtful labels and audits."""

from typing import Any

from assets.base import Unknown, View
from assets.metadata import chart, records
from snasa_core.engine.work import Output
from snasa_core.reports.charts import trend_chart
from snasa_core.stages.corpus.clean import CLEAN
from snasa_core.stages.corpus.raw import RAW
from snasa_core.stages.monitor.audit import AUDIT
from snasa_core.stages.monitor.doubts import DOUBTS
from snasa_core.stages.monitor.predictions import PREDICTIONS


def posts_are_in_scope(output: Output) -> str | None:
    """At most a quarter of the unlabelled posts are unlike the text that the model learned on."""
    for row in output.read("drift").to_pylist()[1:]:
        if row["out_of_scope"] > 0.25:
            return (
                f"Model {output.name}, {row['posts']}: {row['out_of_scope']:.0%} are out of "
                "scope. Label some of them, or narrow the corpus with --lang."
            )
    return None


def model_still_works(output: Output) -> str | None:
    """Each corpus is audited, and its last month's accuracy is not measurably below held-out."""
    latest = {row["corpus"]: row for row in output.read("months").to_pylist()}
    then = AUDIT.facts_in(output.manifest.facts).held_out_accuracy
    worse = [
        f"Model {output.name} got {row['accuracy']:.0%} of {row['n']} audited posts of "
        f"{row['corpus']} from {row['month']} right, against "
        f"{then:.0%} when it was trained. Label recent texts: "
        f"snasa review {output.name} --corpus {row['corpus']} -o review.xlsx"
        for row in latest.values()
        if row["verdict"] == "worse"
    ]
    if worse:
        return "\n".join(worse)
    corpora = output.project.model(output.name).corpora
    if unaudited := [corpus for corpus in corpora if corpus not in latest]:
        clean = next(one for one in output.inputs if one.step == CLEAN.path(unaudited[0]))
        has_new_posts = RAW.facts_in(clean.facts).unlabelled > 0
        how = "Make one" if has_new_posts else "Add unlabelled posts, and then make one"
        return Unknown(
            f"Model {output.name} has no audit on {', '.join(unaudited)}, so nothing shows "
            f"that it still works. {how}: snasa review {output.name} "
            f"--corpus {unaudited[0]} --audit 200 -o audit.xlsx"
        )
    return None


def _predictions(output: Output) -> dict[str, Any]:
    trend = trend_chart(output.read("trend").to_pylist())
    return {"drift": records(output.read("drift"))} | ({"trend": chart(trend)} if trend else {})


def _doubts(output: Output) -> dict[str, Any]:
    return {"conflicting labels": records(output.read("conflicts"), 20)}


VIEWS = {
    PREDICTIONS.name: View(_predictions, [posts_are_in_scope]),
    DOUBTS.name: View(_doubts),
    AUDIT.name: View(warnings=[model_still_works]),
}
