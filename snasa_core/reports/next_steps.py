"""Where a model is weakest, and whether more labels would help, from its evaluation's tables."""

import math
from typing import Any, Literal

type Row = dict[str, Any]
type Outlook = Literal["rising", "slow", "unclear"]

# With fewer labels than this, more of them are worth having even if no curve shows it.
FEW_LABELS = 1000
# These are gains in macro-F1 from four times the labels.
_CLEAR_GAIN = 0.02
_SLOW_GAIN = 0.03
# In standard errors. It is more than usual, because the worst of about ten kinds is picked.
_MEASURABLE_LAG = 2.5
_MIXING = {
    "none": "texts that are not mixed",
    "up to a quarter": "lightly mixed texts",
    "more": "heavily mixed texts",
}


def outlook(curve: list[Row]) -> Outlook:
    """What the gain from a quarter of the labels to all of them says of adding more."""
    if not curve:
        return "unclear"
    last = curve[-1]
    is_real = last["improved"] or last["difference_low"] > 0
    if is_real and last["difference"] >= _CLEAR_GAIN:
        return "rising"
    return "slow" if last["difference_high"] < _SLOW_GAIN else "unclear"


def weakest_class(per_class: list[Row], confusion: list[Row]) -> Row | None:
    """The class with the lowest F1, with the `rival` that it is most often confused with."""
    present = [row for row in per_class if row["n"]]
    weakest, *others = sorted(present, key=lambda row: row["f1"])
    label = weakest["label"]
    confused = {row["label"]: 0 for row in per_class if row["label"] != label}
    for cell in confusion:
        if cell["label"] == label and cell["predicted"] != label:
            confused[cell["predicted"]] += cell["n"]
        elif cell["predicted"] == label and cell["label"] != label:
            confused[cell["label"]] += cell["n"]
    if not others or not any(confused.values()):
        return None
    return weakest | {
        "rival": max(confused, key=confused.__getitem__),
        "is_measurable": weakest["f1_high"] < others[0]["f1"],
    }


def telling_slices(slices: list[Row]) -> list[Row]:
    """Those that have another to be compared with, each with a `name` that stands alone."""
    ways = [row["by"] for row in slices]
    return [row | {"name": _name(row)} for row in slices if ways.count(row["by"]) > 1]


def weakest_slice(slices: list[Row], result: Row) -> Row | None:
    """The kind of text that most surely lags, with the accuracy on the `rest` of the rows."""
    overall = result["accuracy"]
    lagging = []
    for row in slices:
        if row["accuracy"] >= overall:
            continue
        others = result["n"] - row["n"]
        rest = (overall * result["n"] - row["accuracy"] * row["n"]) / others
        standard_error = math.sqrt(overall * (1 - overall) * (1 / row["n"] + 1 / others))
        lag = (rest - row["accuracy"]) / standard_error
        lagging.append(row | {"rest": rest, "lag": lag, "is_measurable": lag > _MEASURABLE_LAG})
    return max(lagging, key=lambda row: row["lag"], default=None)


def _name(row: Row) -> str:
    match row["by"], row["slice"]:
        case "script", "none":
            return "texts without letters"
        case "script", script:
            return f"texts in {script} script"
        case "mixing", degree:
            return _MIXING[degree]
        case "emoji", with_or_without:
            return f"texts {with_or_without} emoji"
    return f"texts of {row['slice']}"
