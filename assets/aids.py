"""Which helper corpora and emoji labels a model uses, and what a teacher adds."""

from assets.base import View
from assets.metadata import balance, figures, records

VIEWS = {
    "aids": View(
        "One row per helper corpus, and one for the emoji labels: what it gained in a trial on a "
        "subsample. Those that gained nothing are left out of the `train` table beside it.",
        "gains",
        lambda stored: {"gains": records(stored.facts["gains"])},
    ),
    "teacher_labeled": View(
        "One row per training text: labelled ones, then the others as the teacher scores them.",
        "train",
        lambda stored: figures(stored.facts) | {"class balance": balance(stored.facts["classes"])},
    ),
}
