"""More text than one Arrow array can hold."""

import os

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snasa_core.data import taking
from snasa_core.data.posts import with_column
from snasa_core.stages.dataset import rows as dataset
from snasa_core.workflows import drawing


@given(st.lists(st.integers(0, 9)))
def test_rows_taken_in_pieces_are_those_that_arrow_takes(positions):
    rows = pa.table({"text": [str(n) * n * 5 for n in range(10)]})
    positions = np.array(positions, np.int64)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(taking, "MOST_BYTES", 30)
        assert taking.take(rows, positions).equals(rows.take(positions))


def test_a_few_rows_are_taken_from_more_than_2_gb():
    chunk = pa.array(["x" * 100_000] * 100)
    rows = pa.table({"text": pa.chunked_array([chunk] * 220), "n": np.arange(22_000)})
    assert rows.nbytes > 2**31
    assert taking.take(rows, np.array([21_999, 3]))["n"].to_pylist() == [21_999, 3]


@pytest.fixture
def huge(trained):
    """22,000 more posts of 100 KB each, which are stored as if they had been cleaned."""
    if not os.environ.get("TEST_HUGE"):
        pytest.skip("needs 16 GB of memory, and TEST_HUGE=1")
    trained.build()
    lake, clean = trained.project.lake, trained.manifest("corpora/en/clean")
    posts = lake.read(clean, "posts").take(np.zeros(1000, int))
    posts = with_column(posts, "text", pa.repeat("good " * 20_000, len(posts)))
    posts = with_column(posts, "label", pa.nulls(len(posts), pa.string()))
    random = np.random.default_rng(0)
    for _ in range(22):
        for key in ("row_key", "text_key", "near_key"):
            keys = random.integers(-(2**63), 2**63, len(posts))
            posts = with_column(posts, key, pa.array(keys))
        clean.tables["posts"].append(lake.write_part("corpora/en/clean/posts", posts))
    lake.commit(clean)
    return trained


@pytest.mark.slow
def test_sheets_are_drawn_from_more_than_2_gb_of_text(huge, monkeypatch):
    monkeypatch.setattr(drawing, "MOST_SCORED", 20)
    assert len(drawing.review_sheet(huge.project, "en", "en", 4).posts) == 4
    assert len(drawing.audit_sheet(huge.project, "en", 4).posts) == 4


@pytest.mark.slow
def test_more_than_2_gb_of_text_is_split(huge, monkeypatch):
    monkeypatch.setattr(dataset, "_wanted", lambda model: "all")
    huge.set("corpora.en", test_share=0.001)
    huge.build(until="dataset")
    train = huge.project.lake.read(huge.manifest("models/en/dataset"), "train")
    assert train["text"].nbytes > 2**31
    assert (np.diff(train["text_key"].to_numpy().astype(object)) > 0).all()
