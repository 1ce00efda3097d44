"""What Dagster shows of a model's train, dev and test rows."""

from typing import Any

from assets.base import View
from assets.metadata import records
from snasa_core.engine.work import Output
from snasa_core.stages.dataset.rows import DATASET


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


VIEWS = {DATASET.name: View(_dataset)}
