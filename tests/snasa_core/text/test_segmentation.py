import random
import unicodedata
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snasa_core.text.pieces import Pieces
from snasa_core.text.segmentation import Segmenter, learn_morphs

STEMS = ["khel", "dekh", "samajh", "pahunch", "nikal", "పుస్తకం", "సినిమా", "ఇల్లు", "लड़क", "किताब"]
ENDINGS = ["", "enge", "wala", "kar", "లో", "తో", "వాలా", "वाला", "ों"]
WORDS = Counter(stem + ending for stem in STEMS for ending in ENDINGS)
MORPHS = learn_morphs(WORDS, 1000, seed=0)


def segment(word, morphs=MORPHS):
    return Segmenter.of(morphs)(Pieces.whole(pa.array(["x", word, "y"]))).lists()[1]


@pytest.mark.parametrize("morphs", [["samajh", "enge"], ["సినిమా", "లో"], ["किताब", "वाला"]])
def test_native_and_romanized_words_are_cut_into_stem_and_ending(morphs):
    assert segment("".join(morphs)) == morphs


def test_an_unknown_stem_stays_in_one_piece():
    assert segment("zyxvuwala") == ["zyxvu", "wala"]


@given(
    st.text(min_size=1)
    | st.lists(st.sampled_from(STEMS + ENDINGS[1:] + ["्", "ి"]), min_size=1).map("".join)
)
def test_segments_join_back_and_never_start_with_a_combining_mark(word):
    morphs = segment(word, MORPHS | {"ों": 0.1, "ి": 0.1})
    assert "".join(morphs) == word
    assert not any(unicodedata.category(morph[0]).startswith("M") for morph in morphs[1:])


def test_learning_is_seeded_capped_and_leaves_the_global_generator_alone():
    random.seed(5)
    before = random.getstate()
    assert learn_morphs(WORDS, 1000, seed=0) == MORPHS
    assert random.getstate() == before
    assert set(learn_morphs({"abc": 9, "def": 8, "xyz": 1}, 2, seed=0)) <= {"abc", "def"}


def test_trigrams_mark_the_ends_of_each_morph():
    morphs = Segmenter.of({"hai": 1.0})(Pieces.whole(pa.array(["hain"])))
    assert morphs.ngrams(3, 3).lists() == [[" ha", "hai", "ai ", " n "]]
