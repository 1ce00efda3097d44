"""Is a model good enough? The answer in words, for pages, cards, the terminal and Dagster.

A grade rests on the low ends of the intervals, so a few lucky rows cannot earn one.
"""

from dataclasses import dataclass
from typing import Any, Literal

from snasa_core.reports.pages import percent, scored_rows

type Grade = Literal["posts", "sorting", "trends", "weak", "guessing"]

# The accuracy and the macro-F1 that each of the two best grades needs.
_NEEDED: dict[Grade, tuple[float, float]] = {"posts": (0.85, 0.8), "sorting": (0.7, 0.65)}
# For trends, macro-F1 must have come this share of the way from guessing to perfect.
_LEAST_WAY_FOR_TRENDS = 0.2
_HEADLINES: dict[Grade, str] = {
    "posts": "Fit for labelling single posts, and for trends",
    "sorting": "Fit for trends, and for sorting posts that a person then reads",
    "trends": "Fit for trends over many posts, but not for single posts",
    "weak": "Not fit for use yet: only a little better than guessing",
    "guessing": "Not fit for use: not measurably better than guessing",
}
_TOO_FEW_ROWS = "Not yet shown to be fit for use: better than guessing, but perhaps not by enough"


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    headline: str
    sentences: list[str]

    def __str__(self) -> str:
        return " ".join([f"{self.headline}.", *self.sentences])


def verdict_of(result: dict[str, Any]) -> Verdict:
    """From a row as `snasa report --json` gives it. It may lack `baselines` and `audit`."""
    sentences = [
        f"It was right on {_accuracy(result)} of {scored_rows(result)}.",
        *_guessing(result),
    ]
    judged = result
    for month in result.get("audit", [])[-1:]:
        sentences.append(
            f"In the audit of {month['month']} it was right on {_accuracy(month)} of "
            f"{month['n']:,} posts: {month['verdict']} than when it was trained."
        )
        if month["verdict"] == "worse":
            judged = result | month
            sentences.append("So the audit decides what it is fit for.")
    if result["beats_guessing"] is False:
        return Verdict("guessing", _HEADLINES["guessing"], sentences)

    guessing = result["guessing_macro_f1"]
    grade = _grade(judged["accuracy_low"], judged["macro_f1_low"], guessing)
    likeliest = _grade(judged["accuracy"], judged["macro_f1"], guessing)
    if grade == likeliest:
        return Verdict(grade, _HEADLINES[grade], sentences)
    if grade == "weak":
        return Verdict(grade, _TOO_FEW_ROWS, sentences)
    sentences.append(f"It may be fit for more, but {judged['n']:,} rows are too few to show that.")
    return Verdict(grade, _HEADLINES[grade], sentences)


def _grade(accuracy: float, macro_f1: float, guessing_macro_f1: float) -> Grade:
    if macro_f1 - guessing_macro_f1 < _LEAST_WAY_FOR_TRENDS * (1 - guessing_macro_f1):
        return "weak"
    for grade, (least_accuracy, least_macro_f1) in _NEEDED.items():
        if accuracy >= least_accuracy and macro_f1 >= least_macro_f1:
            return grade
    return "trends"


def _accuracy(row: dict[str, Any]) -> str:
    low = percent(row["accuracy_low"])
    high = percent(row["accuracy_high"])
    return f"{percent(row['accuracy'])}% ({low} to {high})"


def _guessing(result: dict[str, Any]) -> list[str]:
    majority = result.get("baselines", {}).get("majority")
    if not majority:
        return []
    sentence = (
        f"Always guessing the commonest class would be right on {percent(majority['accuracy'])}%"
    )
    if result["beats_guessing"] and majority["accuracy"] >= result["accuracy_low"]:
        return [f"{sentence}, but would never find another class."]
    return [f"{sentence}."]
