"""A long post behind a change is cut so that the word for which it was chosen stays."""

import pytest

from snasa_core.evaluation.timeline import Evidence, Word
from snasa_core.reports.trend_words import excerpt

SIDE = Evidence("negative", [Word("refund", 0.01, 0.4), Word("late", 0.01, 0.2)], [])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("no\nrefund", "no refund"),
        ("refund me, or I go elsewhere", "refund me, or I go e…"),
        ("late again, and still no REFUND", "… and still no REFUND"),
        ("waiting and waiting, no refund for a month now", "…iting, no refund for…"),
        ("none of those words is here", "none of those words …"),
    ],
)
def test_an_excerpt_has_the_word(text, shown):
    assert excerpt(text, SIDE, 20) == shown
