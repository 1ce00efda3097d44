import random

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snasa_core.fitting.examples import cleaner_of, examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.ready.model import bundled_reader
from snasa_core.models.ready.tagging import Tag, Tagger
from snasa_core.models.storage import load_model, model_files
from snasa_core.settings.model import ModelSettings
from snasa_core.text.mixing import mixing
from snasa_core.text.unspaced import Dictionary


def clean(language, *texts):
    return cleaner_of(language)(pa.array(texts, pa.string())).join().to_pylist()


@pytest.mark.parametrize(
    ("language", "text", "tokens"),
    [
        ("zh", "这个汤不好喝iPhone12很棒", "这个 汤 不好喝 iphone12 很棒"),
        ("en", "很棒", "很 棒"),
        ("ja", "映画は最高", "映 画 は 最高"),
        ("th", "กาแฟอร่อยมาก", "กา แฟ อร่อยมาก"),
        ("lo", "ແຊບຫຼາຍ", "ແຊ ບ ຫຼາ ຍ"),
        ("en", "ស្រឡាញ់", "ស្រ ឡា ញ់"),
        ("en", "ကောင်းတယ်", "ကောင်း တယ်"),
    ],
)
def test_a_run_is_cut_into_listed_words_and_syllables(language, text, tokens):
    assert clean(language, text) == [tokens]


@given(st.lists(st.text("好不吃很のーกเาั์่ក្ကာ်a1 ", max_size=12), max_size=4))
def test_cutting_loses_nothing_and_does_not_depend_on_the_batch(texts):
    assert clean("zh", *texts) == [clean("zh", one)[0] for one in texts]
    dictionary = Dictionary.of(["好吃", "不好吃", "เก"])
    cut = dictionary.cut(pa.array(texts, pa.string())).to_pylist()
    assert [one.replace(" ", "") for one in cut] == [one.replace(" ", "") for one in texts]


def test_japanese_is_not_a_mix_of_scripts():
    words = cleaner_of("ja")(pa.array(["映画はサイコー"]))
    assert mixing(words, pa.array([None], pa.list_(pa.string())))[0].to_pylist() == [0]


@pytest.mark.parametrize(
    ("language", "text"),
    [("zh", "这个汤很好吃"), ("th", "อร่อยจริง"), ("fa", "کیفیت عالی"), ("ur", "بہت اچھی کہانی")],
)
def test_the_ready_lists_read_a_trained_models_tokens(language, text):
    reader, texts = bundled_reader(), pa.array([text])
    tagger = Tagger.of(reader.lists, [language], reader.shared)
    tags = tagger(reader.lists.cleaner(texts)).tags.values.tolist()
    assert Tag.POSITIVE in tags
    assert tagger(cleaner_of(language)(texts)).tags.values.tolist() == tags


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["linear", "snasa"])
def test_a_chinese_model_reads_listed_words_that_it_never_saw(kind, tmp_path):
    draw = random.Random(0)
    words = {"positive": ["好吃", "满意", "喜欢"], "negative": ["难吃", "失望", "糟糕"]}

    def post(word):
        return "".join(draw.sample("今天饭菜汤面店家送来的了这份我们中午晚上", 12)) + word + "啊"

    labels = list(words) * 100
    rows = examples([post(draw.choice(words[label])) for label in labels], labels, "zh")
    trained = fit_model(rows[:160], rows[160:], sorted(words), ["zh"], ModelSettings(kind=kind))
    for name, content in model_files(trained).items():
        (tmp_path / name).write_bytes(content)
    model = load_model(tmp_path)
    assert model.predict([post("完美"), post("垃圾")]).tolist() == ["positive", "negative"]
    found = model.predict_table([post("好吃"), "映画はとても良い"])
    assert found["in_scope"].to_pylist() == [True, False]
