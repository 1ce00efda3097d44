"""Which files count as collected for one class."""

from itertools import count

import numpy as np
import pyarrow as pa
import pytest

from snasa_core.data.corrections import LABELS
from snasa_core.data.one_class import collected_labels

CLASSES = ["negative", "neutral", "positive"]
SAMPLE = {"random.csv": CLASSES * 20}
COMPLAINTS = {"complaints.csv": ["negative"] * 40}
PRAISE = {"praise.csv": ["positive"] * 40}
NEWS = {"news.csv": ["neutral"] * 40}
FOLDER = {f"negative/{number}.txt": ["negative"] for number in range(40)}


def labels_of(files):
    keys = count()
    rows = [
        {"text_key": next(keys), "label": label, "file": file}
        for file, labels in files.items()
        for label in labels
    ]
    return pa.Table.from_pylist(rows, LABELS)


def collected_files(labels):
    return set(collected_labels(labels)["file"].to_pylist())


@pytest.mark.parametrize(
    ("files", "collected"),
    [
        (SAMPLE | COMPLAINTS, COMPLAINTS),
        (SAMPLE | COMPLAINTS | PRAISE, COMPLAINTS | PRAISE),
        (SAMPLE | FOLDER, FOLDER),
        (SAMPLE | COMPLAINTS | {"a.csv": ["neutral"], "b.csv": ["positive"]}, COMPLAINTS),
        ({"few.csv": ["neutral", "positive"] * 2} | COMPLAINTS, COMPLAINTS),
    ],
    ids=["complaints", "and praise", "a file for each post", "stray labels", "a tiny sample"],
)
def test_files_of_one_class_beside_a_sample_are_collected(files, collected):
    assert collected_files(labels_of(files)) == set(collected)


@pytest.mark.parametrize(
    "files",
    [
        {},
        COMPLAINTS,
        COMPLAINTS | PRAISE,
        COMPLAINTS | PRAISE | {"more.csv": CLASSES},
        COMPLAINTS | PRAISE | NEWS | SAMPLE,
        SAMPLE | {"spam.csv": ["spam"] * 40},
        SAMPLE | {"test/negative.txt": ["negative"] * 40},
        {"monday.csv": ["positive"] * 19 + ["negative"], "tuesday.csv": ["positive"] * 20},
    ],
    ids=[
        "no labels",
        "one class so far",
        "a file for each class",
        "and a few more labels",
        "and a sample",
        "a new class",
        "an official set",
        "a very common class",
    ],
)
def test_these_all_judge(files):
    assert not collected_files(labels_of(files))


def test_a_file_that_corrects_the_sample_leaves_it_whole():
    sample = labels_of(SAMPLE)
    assert not collected_files(pa.concat_tables([sample, labels_of(COMPLAINTS)]))


@pytest.mark.parametrize("rows", [1, 3, 8, 20])
def test_small_random_files_are_hardly_ever_taken_for_collected(rows):
    drawn = np.random.default_rng(0).choice(CLASSES, (300, rows), p=[0.1, 0.2, 0.7])
    files = {f"{number}.csv": labels.tolist() for number, labels in enumerate(drawn)}
    assert len(collected_files(labels_of(files))) <= 3
