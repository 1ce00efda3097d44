import re
import tomllib
from importlib.resources import files
from pathlib import Path

import pyarrow as pa
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.fitting.examples import cleaner_of
from snasa_core.text.lexicon import LISTS, Lexicon, lexicon_files

BUNDLED = sorted(file.name[:-5] for file in (files("snasa_core.text") / "lexicons").iterdir())


def tags(lexicon, text, language="und"):
    words = cleaner_of(language)(pa.array([text]))
    return lexicon(words).values.tolist()


def own(tmp_path, content, *others):
    (tmp_path / "mine.toml").write_text(content, "utf-8-sig")
    return Lexicon.of(lexicon_files(["mine.toml", *others], ["es"], tmp_path))


def test_a_word_beats_a_stem_and_a_long_stem_a_short_one(tmp_path):
    lexicon = own(tmp_path, 'positive = "Fantástic* care* ज़बरदस्त"\nnegative = "careless* cared"')
    assert tags(lexicon, "car care careful carelessly cared") == [0, 4, 4, 1, 1]
    assert tags(lexicon, "FANTÁSTICO fantastica जबरदस्त") == [4, 4, 4]


def test_a_users_file_comes_before_the_bundled_lists(tmp_path):
    lexicon = own(tmp_path, 'positive = "malo"', "bundled")
    assert tags(lexicon, "malo horrible awesome sin 😡") == [4, 1, 4, 5, 6]


def test_negation_is_counted_nearby_and_within_a_text(tmp_path):
    lexicon = own(tmp_path, 'positive = "good"\nnegation = "not"')
    texts = ["not a b good", "not a b c good", "good a not", "good"]
    words = cleaner_of("und")(pa.array(texts))
    found = lexicon.tallies(words)
    assert found[:, [3, 4, 12, 16]].tolist() == [
        [1, 1, 1, 0],
        [1, 1, 0, 0],
        [1, 1, 0, 1],
        [1, 0, 0, 0],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('positiv = "a"', "Did you mean 'positive'"),
        ("positive = 1", "string of words"),
        ("a b", "TOML"),
    ],
)
def test_a_faulty_file_is_explained(content, message, tmp_path):
    with pytest.raises(SnasaError, match=message):
        own(tmp_path, content)


@pytest.mark.parametrize("code", BUNDLED)
def test_most_entries_of_a_bundled_list_are_found_as_they_are_written(code):
    file, *_ = found = lexicon_files(["bundled"], [code], Path())
    lexicon = Lexicon.of(found, cleaner_of(code).spelling)
    lists = tomllib.loads(file.read_text("utf-8"))
    for tag, name in enumerate(LISTS[:4], 6 if code == "signs" else 1):
        words = [re.sub(r"(?<=\w)_(?=\w)", " ", entry) for entry in lists[name].split()]
        found = tags(lexicon, " . ".join(words).replace("*", ""), code)
        assert found.count(tag) > 0.85 * len(words)


def test_an_entry_follows_its_word_to_the_standard_spelling(tmp_path):
    (tmp_path / "mine.toml").write_text('positive = "gud gud_job"\nnegative = "can\'t_stand"')
    lexicon = Lexicon.of([tmp_path / "mine.toml"], cleaner_of("en").spelling)
    assert tags(lexicon, "gud , good job , cant stand", "en") == [4, 0, 4, 0, 0, 1, 0, 0]


def test_the_longest_phrase_counts_once_in_place_of_its_words(tmp_path):
    content = 'positive = "well-made good"\nnegative = "no_good no_good_at_al*"\nnegation = "no"'
    lexicon = own(tmp_path, content)
    assert tags(lexicon, "well-made no good at all") == [4, 0, 0, 1, 0, 0, 0]
    assert tags(lexicon, "no good at home no real good") == [1, 0, 0, 0, 5, 0, 4]
    across_texts = cleaner_of("und")(pa.array(["no", "good"]))
    assert lexicon(across_texts).values.tolist() == [5, 4]


@pytest.mark.parametrize("language", ["zh", "en"])
def test_a_users_word_is_found_within_a_script_without_spaces(language, tmp_path):
    (tmp_path / "mine.toml").write_text('negative = "齁咸"', "utf-8")
    lexicon = Lexicon.of([tmp_path / "mine.toml"], cleaner_of(language).spelling)
    assert [tag for tag in tags(lexicon, "这个汤齁咸了", language) if tag] == [1]


def test_the_ready_models_lists_give_no_tag(tmp_path):
    content = 'positive = "good"\ncommon = "the"\nintensifiers = "very"\ncontrasts = "but"'
    assert tags(own(tmp_path, content), "but the very good") == [0, 0, 0, 4]


@pytest.mark.parametrize(
    ("language", "codes"),
    [
        ("hi-en", "hi en"), ("en-tl", "en tl"), ("ar-fr", "ar fr en"), ("hi-Latn-IN", "hi en"),
        ("ar-PS", "ar en"), ("ar-sd", "ar en"), ("en-MY", "en"), ("es-AR", "es en"),
        ("zh-TW", "zh en"), ("nb", "no en"), ("nn-NO", "no en"),
    ],
)  # fmt: skip
def test_a_tag_loads_its_languages_and_not_its_region(language, codes):
    found = lexicon_files(["bundled"], [language], Path())
    assert [file.name for file in found] == [f"{code}.toml" for code in [*codes.split(), "signs"]]


def test_a_word_without_its_accents_is_never_a_common_word(tmp_path):
    lexicon = own(tmp_path, 'negative = "dở svår* tệ"\ncommon = "do svaret"')
    assert tags(lexicon, "dở do svårt svaret te") == [1, 0, 1, 0, 1]
