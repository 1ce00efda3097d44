import gzip
import math

import numpy as np
import pyarrow as pa
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.fitting.examples import cleaner_of
from snasa_core.models.vectors import files, glove
from snasa_core.models.vectors.learning import learn_vectors
from snasa_core.models.vectors.table import Vectors
from snasa_core.settings.model import ModelSettings
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

TOPICS = [["cricket", "wicket", "bowler", "innings"], ["biryani", "samosa", "paneer", "chutney"]]
LINES = "Good 1 2 3\ngood 9 9 9\nज़रा 0.5 -1e-2 0\n. . . 7 7 7\nnew_york 4 4 4\nbad -1 -2 -3\n"
EXPECTED = {"good": [1, 2, 3], "जरा": [0.5, -0.01, 0], "bad": [-1, -2, -3]}


def words(*texts):
    return Words.split(pa.array(texts))


def topical():
    rng = np.random.default_rng(0)
    filler = [f"w{i}" for i in range(300)]
    return [[*rng.choice(TOPICS[i % 2], 3), *rng.choice(filler[i % 2 :: 2], 4)] for i in range(600)]


def read(file, texts="good bad"):
    table = files.read_vectors(file, cleaner_of("hi-en"), words(texts))
    return {row["word"]: row["vector"] for row in table.to_pylist()}


@pytest.mark.parametrize(
    "method",
    [
        pytest.param("word2vec", marks=pytest.mark.gensim),
        pytest.param("fasttext", marks=pytest.mark.gensim),
        "glove",
    ],
)
def test_learned_vectors_are_seeded_and_put_a_topics_words_together(method):
    texts = words(*map(" ".join, topical()))
    settings = ModelSettings(kind="asv", representation=method, vectors={"dimensions": 12})
    table = learn_vectors(texts, settings)
    assert table == learn_vectors(texts, settings)
    found = Vectors.of(table)(words(" ".join([*TOPICS[0], *TOPICS[1], "crickets"])).pieces)
    unit = found / (np.linalg.norm(found, axis=1, keepdims=True) + 1e-9)
    cosines = unit @ unit.T
    assert min(cosines[:4, :4].min(), cosines[4:8, 4:8].min()) > cosines[:4, 4:8].max()
    assert cosines[8, 0] > 0.8 if method == "fasttext" else not found[8].any()


def test_gloves_counts_and_loss_worked_by_hand():
    counts = glove.cooccurrences(Ragged(np.array([0, 1, 2, 2, 1]), np.array([0, 3, 5])), 3)
    np.testing.assert_allclose(counts.toarray(), [[0, 1, 0.5], [1, 0, 2], [0.5, 2, 0]])
    table = np.array([[1, 2, 0.5], [3, -1, 0.25]], np.float32)
    pair = np.array([0], np.int32), np.array([1], np.int32), np.array([5], np.float32)
    error, weight = 3 - 2 + 0.75 - math.log(5), 0.5**0.75
    assert glove.descend(table, np.ones(2, np.float32), *pair) == pytest.approx(
        weight * error**2, 1e-5
    )
    np.testing.assert_allclose(
        table[0], [1, 2, 0.5] - 0.05 * weight * error * np.array([3, -1, 1]), 1e-5
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", LINES.encode()),
        ("fasttext.vec", ("6 3\n" + LINES.replace("\n", " \n")).encode()),
        ("windows.txt", LINES.replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n"),
        ("tabs.tsv", LINES.replace(" ", "\t").encode()),
        ("cc.vec.gz", gzip.compress(f"6 3\n{LINES}".encode(), mtime=0)),
    ],
)
def test_a_text_file_of_any_of_the_tools_is_read_and_its_words_cleaned(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    found = read(tmp_path / name)
    assert {word: pytest.approx(found[word]) for word in EXPECTED} == EXPECTED
    assert "." not in found


def test_past_the_commonest_words_only_those_of_the_texts_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_WORDS", 1)
    (tmp_path / "glove.txt").write_text(LINES, "utf-8")
    assert list(read(tmp_path / "glove.txt", "bad")) == ["good", "bad"]


@pytest.mark.gensim
def test_binary_files_are_read_and_fasttexts_subwords_are_kept(tmp_path):
    from gensim.models import FastText, KeyedVectors
    from gensim.models.fasttext import save_facebook_model

    model = FastText(topical(), vector_size=8, bucket=1000, epochs=1, workers=1)
    save_facebook_model(model, str(tmp_path / "fasttext.bin"))
    KeyedVectors.save_word2vec_format(model.wv, str(tmp_path / "word2vec.bin.gz"), binary=True)
    for name in ("word2vec.bin.gz", "fasttext.bin"):
        found = read(tmp_path / name, "cricket samosas")
        np.testing.assert_allclose(found["paneer"], model.wv["paneer"], atol=1e-6)
    parts = Words.split(pa.array(["samosas"])).pieces.ngrams(3, 6).strings()
    np.testing.assert_allclose(
        np.mean([found[p] for p in parts], 0), model.wv["samosas"], atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.txt", b"", "cannot be read as word vectors"),
        ("latin.txt", "good 1 2\nniño 1 2\ncafé 1 2".encode("cp1252"), "2 of its words are not"),
        ("cut.txt", b"good 1 2 3\nbad 1", "line 2 has fewer than 3"),
        ("prose.txt", b"good film that\nbad film too", "cannot be read"),
        ("nan.txt", b"good nan 1\n", "finite"),
        pytest.param(
            "noise.bin", bytes(range(128, 256)), "cannot be read", marks=pytest.mark.gensim
        ),
        ("other.txt", b"gut 1 2\n", "none of the training words"),
    ],
)
def test_a_file_that_is_no_use_is_refused(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SnasaError, match=message):
        read(tmp_path / name)
