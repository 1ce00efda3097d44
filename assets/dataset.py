"""What Dagster shows of a model's train, dev and test rows."""

from typing import Any

import dagster as dg

from assets.metadata import input_files, records
from assets.views import View
from snasa_core.engine.work import Output
from snasa_core.stages.dataset.rows import DATASET

EXAMPLE_COLUMNS = ("text", "label", "label_source", "corpus")


def conflicts(output: Output) -> dg.MetadataValue:
    return records(output.read("conflicts", ["text", "label", "outcome", "file", "line"]), 20)


def _dataset(output: Output) -> dict[str, Any]:
    facts = DATASET.facts_in(output.manifest.facts)
    splits = [{"split": name} | counts for name, counts in facts.balance.items() if counts]
    return {
        "class balance": records(splits),
        "labels from reviews": facts.reviewed,
        "weak labels": facts.weak_labels,
        "left out": records([{"reason": why, "rows": n} for why, n in facts.left_out.items()]),
        "input files": input_files([file.model_dump() for file in facts.inputs]),
        "conflicting labels": conflicts(output),
    }


VIEWS = {DATASET.name: View(details=_dataset, columns=EXAMPLE_COLUMNS)}
