import itertools
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers

import snasa_core
from snasa_core import SentimentClassifier
from snasa_core.base.errors import SnasaError, WriteError
from snasa_core.fitting.examples import cleaner_of, examples
from snasa_core.fitting.pairs import pairs_of
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.explaining import _written_without
from snasa_core.models.inputs import TEACHER, TrainingData
from snasa_core.models.neural import backbone, encoder, tuning
from snasa_core.models.neural.backbone import Backbone
from snasa_core.models.neural.frozen import FrozenOutputs
from snasa_core.settings.model import ModelSettings
from snasa_core.text.lexicon import Lexicon
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

FULL_DISK = Path("/dev/full")
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@pytest.fixture
def tuned_wins(monkeypatch):
    monkeypatch.setattr(encoder, "_better", lambda frozen, tuned, truth: tuned)


@pytest.mark.slow
@pytest.mark.usefixtures("tuned_wins")
@pytest.mark.parametrize(("layers", "changes"), [(None, [1]), (0, []), (99, [0, 1])])
def test_tuning_changes_the_top_layers_of_a_copy(layers, changes, toy, tiny_encoder, save):
    rows, settings = toy(), {"model": str(tiny_encoder), "tuned_layers": layers}
    model = rows.fit("encoder", encoder=settings, epochs=2)
    fresh = backbone.Backbone.pretrained(str(tiny_encoder)).state_dict()

    def changed(now):
        names = (k for k, v in now.state_dict().items() if not torch.equal(v, fresh[k]))
        return {".".join(name.split(".")[1:4]) for name in names}

    expected = {f"encoder.layer.{layer}" for layer in changes}
    assert changed(model.classifier.network.backbone) == expected
    assert not changed(encoder._pretrained(str(tiny_encoder)))
    loaded = snasa_core.load(save(model))
    np.testing.assert_array_equal(loaded.predict_proba(rows.texts), model.predict_proba(rows.texts))


@pytest.mark.slow
def test_a_saved_model_needs_neither_its_source_nor_bfloat16(
    toy, tiny_encoder, tmp_path, save, monkeypatch
):
    rows, source = toy(), shutil.copytree(tiny_encoder, tmp_path / "source")
    model = rows.fit("blend", encoder={"model": str(source)}, epochs=2)
    assert [member.kind for member in model.about.members] == ["linear", "snasa", "encoder"]
    shutil.rmtree(source)
    monkeypatch.setattr(backbone, "has_bfloat16", lambda device: False)
    found = snasa_core.load(save(model)).predict_proba(rows.texts)
    np.testing.assert_allclose(found, model.predict_proba(rows.texts), atol=0.01)


def test_a_folder_without_a_model_and_a_missing_extra_are_named(toy, tmp_path, monkeypatch):
    with pytest.raises(SnasaError, match="cannot be loaded"):
        toy().fit("encoder", encoder={"model": str(tmp_path)})
    monkeypatch.setattr("snasa_core.base.errors.find_spec", lambda name: None)
    with pytest.raises(SnasaError, match=r"`encoder` extra.*pip install"):
        toy().fit("encoder", encoder={"model": str(tmp_path)})


@pytest.mark.encoders
@pytest.mark.parametrize(("name", "least"), [(MINILM, 0.7), ("FacebookAI/xlm-roberta-base", 0.5)])
def test_english_labels_carry_over_to_hindi(name, least, starter, tmp_path):
    english, hindi = starter("english"), starter("hindi")[:150]
    fitted = SentimentClassifier("en", kind="encoder", encoder=name)
    fitted.fit([row["text"] for row in english], [row["label"] for row in english]).save(tmp_path)
    guesses = snasa_core.load(tmp_path).predict([row["text"] for row in hindi])
    assert (guesses == [row["label"] for row in hindi]).mean() > least


@pytest.mark.slow
@pytest.mark.usefixtures("tuned_wins")
def test_a_tuned_model_serves_what_was_measured_on_dev(toy, tiny_encoder, monkeypatch):
    monkeypatch.setattr(tuning, "LAYER_RATE", 3e-3)
    rows = toy()
    table = examples(rows.texts, rows.labels, "und")
    train, dev = table[:-40], table[-40:]

    def fit(**values):
        values = {"encoder": {"model": str(tiny_encoder), **values}, "training": {"epochs": 1}}
        settings = ModelSettings(kind="encoder", **values)
        return fit_model(train, dev, sorted(set(rows.labels)), ["und"], settings)

    tuned = fit()
    served = tuned.predict_proba(dev["text"])
    np.testing.assert_allclose(served, tuned.held_out[:40], atol=0.02)
    assert np.abs(served - fit(tuning_minutes=0).predict_proba(dev["text"])).max() > 0.1


@pytest.mark.slow
def test_each_text_is_encoded_once_for_the_trials_the_folds_and_the_fit(
    starter, tiny_encoder, monkeypatch
):
    encoder._cached_outputs.cache_clear()
    written = []
    monkeypatch.setattr(FrozenOutputs, "_write", spying(FrozenOutputs._write, written))
    own, helper = starter("hinglish")[:150], starter("english")[:90]
    train = pa.concat_tables(
        examples([row["text"] for row in rows], [row["label"] for row in rows], *options)
        for rows, *options in ((own, "hi-en"), (helper, "en", True))
    )
    values = {"encoder": {"model": str(tiny_encoder)}, "training": {"epochs": 1}}
    classes = sorted(set(train["label"].to_pylist()))
    model = fit_model(train, train[:0], classes, ["hi-en", "en"], ModelSettings(**values))
    assert model.about.stages["aids"]["gains"][0]["judged_on"]
    keys = [key for _, some, *_ in written for key in some]
    assert len(own) < len(keys) == len(set(keys))


def test_the_states_of_a_huge_corpus_are_not_stored(tiny_encoder):
    backbone = Backbone.for_sentiment(str(tiny_encoder))

    def depth(tokens):
        ids = np.broadcast_to(np.int32(1), tokens)
        return encoder._depth_to_store(backbone, 1, Ragged(ids, np.array([0, tokens])))

    assert (depth(10**6), depth(10**8)) == (1, 0)


def test_helper_rows_come_only_in_a_first_epoch_and_held_out_rows_never():
    own = examples([f"own {number}" for number in range(90)], ["a", "b"] * 45, "und")
    helper = examples([f"other {number}" for number in range(40)], ["a", "b"] * 20, "en", True)
    data = TrainingData.of(["a", "b"], pa.concat_tables([own, helper]), own[:0], 0, Lexicon.of())
    plan, rng = tuning.Tuning(data, data.words.texts, None), np.random.default_rng(0)
    fold = data.held_out[1]
    rows = np.concatenate(list(plan._batches(plan._epochs(data.own, rng), fold, rng)))
    assert fold.any() and not fold[rows].any()
    first_epoch = 130 - fold.sum()
    assert data.helper[rows[:first_epoch]].sum() == data.helper[rows].sum() == 40
    assert len(rows) > 2 * first_epoch


def spying(function, calls):
    def spy(*arguments):
        calls.append(arguments)
        return function(*arguments)

    return spy


@pytest.mark.parametrize(("seconds", "steps"), [(1000, 100), (40, 40), (0.5, 1)])
def test_the_rate_has_fallen_by_the_time_that_tuning_must_end(seconds, steps, monkeypatch):
    monkeypatch.setattr(tuning, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    factors = list(tuning.Schedule(100, seconds))
    assert len(factors) == steps
    assert factors[-1] <= 0.1
    assert steps == 1 or max(factors) > 0.9


def test_an_encoder_reads_capitals_and_letters_as_they_were_written(tiny_encoder):
    backbone = Backbone.for_sentiment(str(tiny_encoder))
    written = ["RT @a_b: SO good..... https://t.co/x 😍&amp;", "மிகவும் நன்றாக ज़रूर", "Cafe\u0301 𝐁𝐚𝐝"]
    read = backbone._prose(cleaner_of("ta")(pa.array(written)).take(np.arange(3)))
    assert read.to_pylist() == ["SO good… 😍 &", "மிகவும் நன்றாக ज\u093cरूर", "Café Bad"]


def test_an_encoder_that_cannot_spell_the_script_is_refused(tiny_encoder):
    thai = [f"อร่อยมาก ไม่ดี{'ๆ' * number}" for number in range(60)]
    with pytest.raises(SnasaError, match="cannot spell 100% of the words"):
        SentimentClassifier("th", kind="encoder", encoder=str(tiny_encoder)).fit(
            thai, ["good", "bad"] * 30
        )


def test_texts_that_only_a_teacher_labelled_are_checked_for_their_script_too(tiny_encoder):
    rows = examples([f"อร่อยมาก ไม่ดี{'ๆ' * number}" for number in range(60)], ["a", "b"] * 30, "th")
    data = TrainingData.of(["a", "b"], rows[:50], rows[50:], 0, Lexicon.of())
    data = replace(data, sources=np.where(data.dev, data.sources, TEACHER), given=data.dev)
    settings = ModelSettings(kind="encoder", encoder={"model": str(tiny_encoder)})
    with pytest.raises(SnasaError, match="cannot spell 100% of the words"):
        encoder.Encoder.fit(replace(data, prepared={"pairs": pairs_of(data, settings)}), settings)


def test_emoji_that_the_tokenizer_lacks_are_not_taken_for_an_unknown_script(tiny_encoder):
    backbone = encoder._pretrained(str(tiny_encoder))
    assert backbone.tokenizer.encode("🦩", add_special_tokens=False).tokens == ["[UNK]"]
    cleaner = cleaner_of("en")
    assert backbone.unknown_share(cleaner(pa.array(["good 🦩🦩🦩🦩", "🦩", ""]))) == 0
    assert backbone.unknown_share(cleaner(pa.array(["🦩"]))) == 0
    assert backbone.unknown_share(cleaner(pa.array(["good อร่อย 🦩"]))) == 0.5


@pytest.mark.slow
def test_a_folder_whose_weights_were_replaced_is_read_again(toy, tiny_encoder, tmp_path):
    rows, folder = toy(), shutil.copytree(tiny_encoder, tmp_path / "encoder")

    def probabilities(source):
        model = rows.fit("encoder", encoder={"model": str(source), "tuned_layers": 0}, epochs=1)
        return model.predict_proba(rows.texts[:20])

    before = probabilities(folder)
    transformers.BertModel(transformers.BertConfig.from_pretrained(folder)).save_pretrained(folder)
    after = probabilities(folder)
    assert not np.allclose(after, before)
    np.testing.assert_array_equal(after, probabilities(shutil.copytree(folder, tmp_path / "copy")))


def test_a_forked_process_gets_a_file_of_states_of_its_own(tiny_encoder, monkeypatch):
    backbone = encoder._pretrained(str(tiny_encoder))
    of_parent = encoder._frozen_outputs(backbone, 1)
    assert encoder._frozen_outputs(backbone, 1) is of_parent
    monkeypatch.setattr(encoder, "os", SimpleNamespace(getpid=lambda: os.getpid() + 1))
    assert encoder._frozen_outputs(backbone, 1) is not of_parent


def test_threads_that_share_the_file_of_states_each_read_what_they_wrote():
    outputs = FrozenOutputs(depth=1)

    def write_and_read(number):
        tokens = Ragged(np.full(3, number, np.int32), np.array([0, 3]))
        states = np.full((1, 3, 8), number, np.int16)
        outputs._write([tokens.values.tobytes()], states, tokens.lengths)
        return (backbone.to_array(outputs._read(tokens, 8)) == states).all()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(write_and_read, range(500)))


@pytest.mark.skipif(not FULL_DISK.exists(), reason="needs a device that is always full")
def test_a_full_temporary_folder_is_named_with_the_way_out(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", partial(FULL_DISK.open, "r+b"))
    with pytest.raises(WriteError, match="Set TMPDIR"):
        FrozenOutputs(depth=1)._write([b"key"], np.ones((1, 3, 8), np.int16), np.array([3]))


@pytest.mark.slow
def test_emoji_that_labelled_a_row_are_never_read(starter, tiny_encoder, monkeypatch):
    read = []
    monkeypatch.setattr(Backbone, "tokens", spying(Backbone.tokens, read))
    rows = starter("english")[:150]
    marks = {"positive": "😍", "negative": "😡", "neutral": ""}
    texts = [f"{row['text']} {marks[row['label']]}" for row in rows]
    texts += [f"unlabelled {row['text']} {marks[row['label']]}" for row in rows]
    train = examples(texts, [row["label"] for row in rows] + [None] * 150, "en")
    values = {"encoder": {"model": str(tiny_encoder)}, "training": {"epochs": 1}}
    model = fit_model(train, train[:0], sorted(marks), ["en"], ModelSettings(**values))
    assert model.about.stages["aids"]["gains"][0]["judged_on"]
    seen = [text for _, words in read for text in words.written.to_pylist()]
    assert seen and not any(text.startswith("unlabelled") for text in seen)


def test_an_explanation_omits_each_word_from_the_text_as_it_was_written():
    cleaner = cleaner_of("zh")
    words = cleaner(pa.array(["SOOO Good, 味道不错"]))
    omitted = np.array([-1, words.distinct.index("good"), words.distinct.index("不错")])
    assert _written_without(cleaner, words, omitted).to_pylist() == [
        "SOOO Good, 味道不错",
        "SOOO , 味道不错",
        "SOOO Good, 味道",
    ]


@pytest.mark.parametrize(
    ("text", "word", "rest"),
    [("Great😍 day", "great", "😍 day"), ("no,nothing", "no", ",nothing")],
)
def test_an_omitted_word_takes_no_other_with_it(text, word, rest):
    cleaner = cleaner_of("en")
    words = cleaner(pa.array([text]))
    omitted = np.array([words.distinct.index(word)])
    assert _written_without(cleaner, words, omitted).to_pylist() == [rest]


def test_an_encoder_reads_a_script_without_spaces_as_it_was_written(tiny_encoder):
    # This tokenizer gives one id for each unknown word, so the ids count the words.
    backbone = Backbone.pretrained(str(tiny_encoder))
    cut, whole = (Words.split(pa.array([text])) for text in ("กา แฟ อร่อย", "กาแฟอร่อย"))
    assert backbone.tokens(cut).lengths == backbone.tokens(whole).lengths

    state = backbone.save()
    assert Backbone.load(state).tokens(cut).lengths == backbone.tokens(whole).lengths
    del state.values["joins_unspaced"]
    assert Backbone.load(state).tokens(cut).lengths == backbone.tokens(whole).lengths + 2
