import pandas as pd
import pytest

from snasa_core.data.posts import majority
from snasa_core.data.rejections import RowCounts, must_set_aside


@pytest.mark.parametrize(
    ("file", "corpus", "expected"),
    [
        (RowCounts(5, 10), None, False),
        (RowCounts(6, 10), None, True),
        (RowCounts(4, 10), RowCounts(0, 0), False),
        (RowCounts(4, 10), RowCounts(0, 1000), False),
        (RowCounts(4, 10), RowCounts(0, 50), True),
        (RowCounts(5, 100), RowCounts(40, 100), False),
    ],
)
def test_a_file_is_set_aside_if_mostly_unusable_or_too_bad_for_its_corpus(file, corpus, expected):
    assert must_set_aside(file, corpus, max_rejected=0.05) is expected


def test_the_first_vote_for_the_commonest_label_wins_and_a_tie_has_no_winner():
    votes = pd.DataFrame({"key": [1, 1, 1, 2, 2, 3], "label": list("abbabc")})
    assert majority(votes, "key").index.tolist() == [1, 5]
