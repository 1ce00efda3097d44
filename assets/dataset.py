"""What Dagster shows of a model's train, dev and test rows."""

from typing import Any

from assets.base import View
from assets.metadata import records
from snasa_core.engine.work import Output
from snasa_core.stages.dataset.rows import DATASET


def review_answers_are_used(output: Output) -> str | None:
    """Every answer on a review sheet labels a training row, or drops one."""
    unused = DATASET.facts_in(output.manifest.facts).unused_answers
    if not unused:
        return None
    return (
        f"Model {output.name} does not use {len(unused):,} review answers, such as "
        f"{'; '.join(unused[:3])}. Either copies of one sheet disagree (remove the older copy), or "
        "the text is now audited, held out, or gone."
    )


def _dataset(output: Output) -> dict[str, Any]:
    facts = DATASET.facts_in(output.manifest.facts)
    splits = [{"split": name} | counts for name, counts in facts.balance.items() if counts]
    return {
        "class balance": records(splits),
        "labels from reviews": facts.reviewed,
        "weak labels": facts.weak_labels,
        "left out": records([{"reason": why, "rows": n} for why, n in facts.left_out.items()]),
        "input files": records([file.model_dump() for file in facts.inputs]),
        "conflicting labels": records(output.read("conflicts"), 20),
    }


VIEWS = {DATASET.name: View(_dataset, [review_answers_are_used])}
