"""A model's train, dev and test rows."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from assets.base import Stored, View
from assets.metadata import records


def train_shares_no_text_with_dev_or_test(stored: Stored) -> str | None:
    """No training row is a duplicate or near-duplicate of a dev or test row."""
    held = pa.concat_tables(stored.read(name, ["near_key"]) for name in ("dev", "test"))
    train = stored.read("train", ["id", "near_key"])
    ids = train["id"].filter(pc.is_in(train["near_key"], held["near_key"].combine_chunks()))
    if not len(ids):
        return None
    shown = ids[:10].to_pylist()
    return f"{len(ids):,} training rows of {stored.step.name} are also in dev or test: {shown}."


def review_answers_are_used(stored: Stored) -> str | None:
    """Every answer on a review sheet labels a training row, or drops one."""
    if not (unused := stored.facts["unused_answers"]):
        return None
    return (
        f"Model {stored.step.name} does not use {len(unused):,} review answers, such as "
        f"{'; '.join(unused[:3])}. Either copies of one sheet disagree (remove the older copy), or "
        "the text is now audited, held out, or gone."
    )


def _metadata(stored: Stored) -> dict[str, Any]:
    facts = stored.facts
    splits = [
        {"split": s} | counts for s, counts in facts["balance"].items() if any(counts.values())
    ]
    return {
        "class balance": records(splits),
        "labels from reviews": facts["reviewed"],
        "left out": records([{"reason": why, "rows": n} for why, n in facts["left_out"].items()]),
        "input files": records(facts["inputs"]),
        "conflicting labels": records(stored.read("conflicts"), 20),
    }


VIEWS = {
    "dataset": View(
        "One row per distinct training text; dev and test are tables beside it. Duplicates are "
        "collapsed, and conflicting labels settled by majority.",
        "train",
        _metadata,
        blocking=[train_shares_no_text_with_dev_or_test],
        warnings=[review_answers_are_used],
    )
}
