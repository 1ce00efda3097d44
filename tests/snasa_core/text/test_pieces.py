"""The compiled loops, against plain Python."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from snasa_core.text.index import Index
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import Ragged
from snasa_core.text.segmentation import Segmenter
from snasa_core.text.trigrams import Featurizer, is_whole_word
from snasa_core.text.words import Words

LISTS = st.lists(st.lists(st.integers(0, 5), max_size=5), min_size=6, max_size=6)


def ragged(lists):
    return Ragged([v for one in lists for v in one], np.cumsum([0, *map(len, lists)]))


def lists(made):
    return [one.tolist() for one in np.split(made.values, made.offsets[1:-1])]


@given(st.lists(st.text(min_size=1, max_size=6)), st.integers(0, 2))
def test_ngrams_are_of_characters(words, skipped):
    def expected(padded):
        sizes = range(min(4, len(padded)), 6)
        starts = range(len(padded))
        return [padded[i : i + n] for i in starts for n in sizes if i + n <= len(padded)]

    pieces = Pieces.whole(pa.array(words, pa.string())[skipped:]).ngrams(4, 5)
    assert pieces.lists() == [expected(f" {word} ") for word in words[skipped:]]


@given(st.lists(st.text(min_size=1, max_size=6)))
def test_an_ngram_has_the_key_of_its_string(words):
    pieces = Pieces.whole(pa.array(words, pa.string())).ngrams(2, 5)
    alone = [Pieces.whole(pa.array([one])).keys()[0] for one in pieces.strings()]
    assert pieces.keys().tolist() == alone


@given(st.lists(st.none() | st.text("ab\0\x1fé\xa0😀 \t\n\v\f\r", max_size=12)), st.integers(0, 2))
def test_texts_are_split_at_ascii_whitespace(texts, skipped):
    words = Words.split(pa.array(texts, pa.string())[skipped:])
    expected = [[w.decode() for w in (text or "").encode().split()] for text in texts[skipped:]]
    assert words.lists().to_pylist() == expected
    assert words.distinct == list(dict.fromkeys(word for text in expected for word in text))


def test_keys_are_fnv_1a_for_good():
    keys = Pieces.whole(pa.array(["a", "foobar"])).keys()
    assert keys.tolist() == [0xAF63DC4C8601EC8C, 0x85944171F73967E8]  # its published test values


def test_an_index_finds_its_keys_and_no_others():
    keys = Pieces.whole(pa.array(np.arange(400_000).astype(str))).keys()
    found = Index(keys[:200_000]).find(keys)
    np.testing.assert_array_equal(
        found, np.where(np.arange(400_000) < 200_000, np.arange(400_000), -1)
    )


@given(LISTS, LISTS)
def test_ragged_lists(first, second):
    one, other = ragged(first), ragged(second)
    assert lists(one.expand(other)) == [[w for v in row for w in second[v]] for row in first]
    assert lists(Ragged.beside([one, other])) == [a + b for a, b in zip(first, second, strict=True)]
    assert lists(one.once(6)) == [list(dict.fromkeys(row)) for row in first]
    used, renumbered = one.renumbered(6)
    assert used[renumbered.values].tolist() == one.values.tolist() and len(set(used)) == len(used)
    matrix, table = one.counts(6).toarray(), np.arange(12).reshape(6, 2)
    np.testing.assert_array_equal(one.sums(table), matrix @ table)
    np.testing.assert_array_equal(one.spread(table, 6), matrix.T @ table)


def test_a_word_is_not_the_morph_or_the_trigram_with_its_letters():
    words, featurizer = Words.split(pa.array(["hai hai"])), Featurizer(Segmenter.of({}), False)
    table = featurizer.vocabulary(words)
    assert table["feature"].to_pylist().count("hai") == 3
    found = featurizer.encode(words, Index(table["key"].to_numpy())).values
    assert sorted(found) == list(range(len(table)))
    assert is_whole_word(table["key"].to_numpy()).sum() == 1
