import numpy as np
import pytest

import snasa_core
from snasa_core.project.registry import Registry


@pytest.mark.slow
@pytest.mark.parametrize(("fixture", "name"), [("trained", "en"), ("siamese", "mix")])
def test_removing_the_top_words_moves_the_score_more_than_removing_random_ones(
    fixture, name, request
):
    workspace, rng = request.getfixturevalue(fixture), np.random.default_rng(0)
    model = Registry(workspace.project, name).load()
    texts = [row["clean"] for row in workspace.table(f"models/{name}/dataset", "test")]
    falls = []
    for text, found in zip(texts, model.explain(texts, words=100), strict=True):
        top, label = [word for word, _ in found.words[:2]], list(model.classes_).index(found.label)
        chance = rng.choice([word for word, _ in found.words], len(top), replace=False)
        without = [" ".join(w for w in text.split() if w not in gone) for gone in (top, chance)]
        falls.append(found.confidence - model.predict_proba(without)[:, label])
    top, chance = np.mean(falls, axis=0)
    assert top > 2 * chance and top > 0.15


def test_a_words_weight_is_the_fall_in_log_odds_without_it(trained):
    model = Registry(trained.project, "en").load()
    (found,) = model.explain(["awful awful service today"])
    whole, without = model.predict_proba(["awful awful service today", "service today"])[:, 0]
    expected = np.log(whole / (1 - whole)) - np.log(without / (1 - without))
    assert found.label == "negative" and found.words[0] == (
        "awful",
        pytest.approx(expected, abs=1e-3),
    )
    assert [one.words for one in model.explain(["", "word " * 50_000])] == [
        [],
        [("word", pytest.approx(0, abs=50))],
    ]


def test_examples_come_from_every_language_and_only_from_train(siamese):
    text = siamese.table("models/mix/dataset", "test")[0]["text"]
    (found,) = siamese.lines("explain", text, "--json")
    train = {
        (row["text"], row["label"], row["corpus"])
        for row in siamese.table("models/mix/dataset", "train")
    }
    assert sorted(one["corpus"] for one in found["examples"]) == ["en"] * 3 + ["mix"] * 3
    assert {(one["text"], one["label"], one["corpus"]) for one in found["examples"]} <= train
    assert sum(one["label"] == found["label"] for one in found["examples"]) >= 5


def test_the_command_takes_texts_or_files_and_sends_the_terminal_no_commands(trained):
    known = trained.table("models/en/dataset", "train")[0]["text"]
    (found,) = trained.lines("explain", trained.save("one.csv", [{"text": known}]), "--json")
    assert (found["examples"][0]["text"], found["examples"][0]["similarity"]) == (
        known,
        pytest.approx(1, abs=0.01),
    )
    shown = trained.snasa("explain", "great \x1b]0;title\x07 " + "day " * 200).stdout
    assert "positive" in shown and "\x1b" not in shown and "\x07" not in shown
    assert "does not exist" in trained.refused("explain", "tweets.csv")


def test_an_export_holds_no_sentence_unless_asked_and_its_card_says_which(trained):
    trained.set("corpora.en", credit="A | B <img src=x> [link](https://example.com)", terms="CC0")
    trained.snasa("export", "en", "plain")
    trained.snasa("export", "en", "full", "--with-examples")
    plain, full = (trained.root / name for name in ("plain", "full"))
    content = b"".join(file.read_bytes() for file in plain.iterdir())
    rows = trained.table("models/en/dataset", "train") + trained.table("models/en/dataset", "dev")
    assert not any(row[column].encode() in content for row in rows for column in ("text", "clean"))
    assert {file.name for file in plain.iterdir()} == {
        "README.md",
        "arrays.npz",
        "model.json",
        "values.json",
    }
    card, (result,) = (plain / "README.md").read_text("utf-8"), trained.json("report")
    assert "No file in this folder spells out" in card and f"{100 * result['macro_f1']:.1f}" in card
    assert r"| A \| B \<img src=x\> \[link\](https\://example.com) | CC0 |" in card
    assert "holds training texts" in (full / "README.md").read_text("utf-8")
    assert [len(snasa_core.load(one).explain(["great"])[0].examples) for one in (plain, full)] == [
        0,
        3,
    ]
