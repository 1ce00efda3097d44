import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import snasa_core
from benchmarks import generated
from snasa_core.base.errors import SnasaError
from snasa_core.models.neural import encoder
from snasa_core.models.neural.backbone import Backbone
from snasa_core.models.neural.frozen import FrozenOutputs
from snasa_core.text.words import Words

HINDI = ["यह फिल्म बहुत अच्छी है", "मुझे खाना पसंद नहीं आया", "कल मैच शुरू होगा"]


@pytest.fixture
def folder(bert, tmp_path):
    return Path(shutil.copytree(bert, tmp_path / "encoder"))


def drop_weights(folder, prefix):
    weights = load_file(folder / "model.safetensors")
    kept = {name: one.clone() for name, one in weights.items() if not name.startswith(prefix)}
    assert len(kept) < len(weights)
    save_file(kept, folder / "model.safetensors")


def drop_tokenizer(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()


def configure(folder, **values):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | values))


def shrink_model(folder):
    config = transformers.AutoConfig.from_pretrained(folder, vocab_size=30)
    transformers.AutoModel.from_config(config).save_pretrained(folder)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda folder: drop_weights(folder, "encoder.layer.1."), "lacks 16 of the weights"),
        (lambda folder: configure(folder, intermediate_size=32), "lacks 6 of the weights"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "cannot be loaded"),
        (drop_tokenizer, "has no tokenizer"),
        (shrink_model, "its model knows 30"),
    ],
)
def test_an_incomplete_model_is_refused(damage, said, folder):
    damage(folder)
    with pytest.raises(SnasaError, match=said):
        Backbone.pretrained(str(folder))


def test_the_pooler_is_not_needed(folder):
    drop_weights(folder, "pooler.")
    assert len(Backbone.pretrained(str(folder)).layers()) == 2


def test_no_kernels_are_asked_of_the_hub(bert, monkeypatch):
    asked = []
    monkeypatch.setattr(
        transformers.PreTrainedModel, "set_use_kernels", lambda _, use, *__: asked.append(use)
    )
    Backbone.load(Backbone.pretrained(bert).save())
    assert asked == [False, False]


def test_the_revision_of_a_hub_model_is_recorded(bert, fit, save, tmp_path, monkeypatch):
    commit, cached = "ab" * 20, tmp_path / "hub" / "models--tests--tiny"
    shutil.copytree(bert, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cached.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    model = fit("encoder", "cpu", epochs=1, encoder={"model": "tests/tiny"})
    assert snasa_core.load(save(model)).about.encoder_revision == commit


@pytest.mark.usefixtures("card")
def test_alberts_shared_layer_is_tuned(albert, fit, save, monkeypatch):
    monkeypatch.setattr(encoder, "_better", lambda frozen, tuned, truth: tuned)
    model = fit("encoder", epochs=1, encoder={"model": albert, "tuned_layers": 1})
    tuned = snasa_core.load(save(model)).classifier.network.backbone.state_dict()
    fresh = Backbone.pretrained(albert).state_dict()
    changed = [name for name in fresh if not torch.equal(tuned[name].float(), fresh[name].float())]
    assert changed and all("albert_layer_groups" in name for name in changed)


@pytest.mark.parametrize(
    "architecture", ["bert", "xlm-roberta", "distilbert", "mpnet", "deberta-v2", "modernbert"]
)
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_upper_layers_on_stored_states_give_what_the_whole_transformer_does(
    architecture, rows, tmp_path
):
    sizes = {"vocab_size": 400, "hidden_size": 32, "num_attention_heads": 2, "pad_token_id": 0}
    config = transformers.AutoConfig.for_model(
        architecture, num_hidden_layers=8, intermediate_size=32, initializer_range=0.1, **sizes
    )
    backbone = Backbone.for_sentiment(generated.save_transformer(tmp_path, rows.text, config))
    assert (len(backbone.layers()), backbone.pooled) == (6, [4, 6])
    tokens = backbone.tokens(Words.split(pa.array(list(rows.text[:8]))))
    outputs = FrozenOutputs(depth=5)
    outputs.add(backbone, tokens)

    changed = backbone.copy(thawed=1)
    for weight in changed.layers()[5].parameters():
        weight.data *= 2
    resumed = outputs.resume(changed, tokens).detach()
    changed.freeze()
    whole = Backbone.load(changed.save())(tokens)
    assert (resumed - whole).norm() < 0.02 * whole.norm() < (backbone(tokens) - whole).norm()


def test_a_sentencepiece_model_loads_and_keeps_its_vowel_signs(albert, tmp_path):
    import sentencepiece

    folder = Path(shutil.copytree(albert, tmp_path / "indic"))
    drop_tokenizer(folder)
    with (folder / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(HINDI * 20),
            model_writer=file,
            vocab_size=60,
            hard_vocab_limit=False,
            control_symbols=["[CLS]", "[SEP]", "[MASK]", "<pad>"],
            minloglevel=2,
        )
    tokenizer = Backbone.load(Backbone.pretrained(str(folder)).save()).tokenizer
    assert [tokenizer.decode(tokenizer.encode(text).ids) for text in HINDI] == HINDI
