import tomllib
from importlib.resources import files
from pathlib import Path

import pyarrow as pa
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.fitting.examples import cleaner_of
from snasa_core.text.lexicon import LISTS, Lexicon, lexicon_files, tallies

BUNDLED = sorted(file.name[:-5] for file in (files("snasa_core.text") / "lexicons").iterdir())


def tags(lexicon, text):
    words = cleaner_of("und")(pa.array([text]))
    return lexicon(words.pieces)[words.texts.values].tolist()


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
    found = tallies(words.texts, lexicon(words.pieces))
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
    lexicon, lists = Lexicon.of(found), tomllib.loads(file.read_text("utf-8"))
    for tag, name in enumerate(LISTS[:4], 6 if code == "signs" else 1):
        words = [entry for entry in lists[name].split() if "_" not in entry]
        found = tags(lexicon, " ".join(words).replace("*", ""))
        assert found.count(tag) > 0.85 * len(words)


def test_an_entry_follows_its_word_to_the_standard_spelling(tmp_path, caplog):
    (tmp_path / "mine.toml").write_text('positive = "gud well-made"')
    cleaner = cleaner_of("en")
    lexicon = Lexicon.of([tmp_path / "mine.toml"], cleaner.spelling)
    assert lexicon(cleaner(pa.array(["gud"])).pieces).tolist() == [4]
    assert "'well-made' is not one word" in caplog.text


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
