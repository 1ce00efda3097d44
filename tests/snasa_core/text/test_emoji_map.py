import emoji
import numpy as np
import pyarrow as pa
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.readers.emoji_file import read_map
from snasa_core.text import emoji_map
from snasa_core.text.tokens import tokenize
from snasa_core.text.words import Words

CLASSES = ["negative", "positive"]


def words(*texts):
    return Words.split(pa.array(texts, pa.string()))


def test_an_emoji_needs_enough_rows_and_enough_agreement():
    rows = [("😍", 1)] * 4 + [
        ("😍 😍 😂", 0),
        ("😂", 1),
        ("😂", 0),
        ("😂", 1),
        ("😡 😡 😡 😡", 0),
        ("© ©", 0),
    ] * 1
    found = emoji_map.only_emoji(words(*(text for text, _ in rows)))
    labels = np.array([label for _, label in rows])
    assert emoji_map.learn_map(found, labels, CLASSES, 3, 0.8) == {"😍": "positive"}
    assert emoji_map.learn_map(found, labels, CLASSES, 1, 0.9) == {"😡": "negative"}


def test_a_text_is_labelled_only_if_its_known_emoji_agree():
    found = emoji_map.only_emoji(words("a 😊 😁", "b 😊 😡", "c 🚗 😡", "d 🚗", "e"))
    guessed = emoji_map.label_by_emoji(found, emoji_map.PAPER_MAP).to_pydict()
    assert guessed["label"] == ["positive", None, "negative", None, None]
    assert guessed["emoji"] == ["😊", None, "😡", None, None]


def test_texts_without_any_emoji_get_no_label():
    found = emoji_map.only_emoji(words("a", "b"))
    assert emoji_map.label_by_emoji(found, emoji_map.PAPER_MAP)["label"].null_count == 2


def test_hiding_takes_out_emoji_and_emoticons_only():
    hidden = emoji_map.hide_emoji(words("so <long> good 😍 :) <long> not !", "xd"))
    assert hidden.join().to_pylist() == ["so <long> good not !", ""]


def test_the_vectorized_test_misses_no_emoji():
    tokens = tokenize(pa.array(list(emoji.EMOJI_DATA))).distinct
    real = pa.chunked_array([sorted(filter(emoji_map.is_emoji, tokens))])
    assert len(real) > 1500
    assert real.filter(pa.compute.invert(emoji_map.may_have_emoji(real))).to_pylist() == []


def test_only_unanimous_emoji_count_in_a_users_file(tmp_path):
    path = tmp_path / "map.csv"
    path.write_text(
        "emoji,first,second,third\n❤️,positive,POS,Positive\n😂,positive,negative,positive\n"
        "👎🏽,negative,neg,negative\n🤔,negative,,negative\n",
        "utf-8",
    )
    assert read_map(path, CLASSES) == {"❤": "positive", "👎": "negative"}
    path.write_text("emoji,first\nhappy,positive\n", "utf-8")
    with pytest.raises(SnasaError, match="line 2: 'happy' is not one emoji"):
        read_map(path, CLASSES)


def test_a_map_may_use_the_users_own_classes(tmp_path):
    (path := tmp_path / "map.csv").write_text("emoji,a\n😡,very angry\n😐,neutral\n", "utf-8")
    found = read_map(path, ["Joy", "Very Angry", "neutral"])
    assert found == {"😡": "Very Angry", "😐": "neutral"}
