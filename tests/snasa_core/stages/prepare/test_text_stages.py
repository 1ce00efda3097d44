import morfessor
import pytest

from snasa_core.base.errors import SnasaError
from snasa_core.engine.build import inputs_of
from snasa_core.stages.graph import steps
from snasa_core.text.emoji_map import is_emoji

EMOJI = "models/en/emoji_labeled"


@pytest.fixture
def with_emoji(workspace, starter):
    workspace.add("en", starter("english"), "--kind", "emoji-snasa")
    workspace.set("models.en.segmentation", words=0)
    return workspace


def labelled(workspace):
    workspace.build(until="emoji_labeled")
    return workspace.table(EMOJI, "train")


def test_emoji_rows_are_hidden_from_the_model_and_never_outweigh_given_ones(with_emoji):
    with_emoji.drop("en", "a.csv", [{"text": f"post {n} is here :) 😍"} for n in range(900)])
    with_emoji.drop(
        "en", "b.csv", [{"text": f"torn {n} 😍 😡"} for n in range(20)] + [{"text": "@x 😍"}]
    )
    rows = labelled(with_emoji)
    ours = [row for row in rows if row["label_source"] == "emoji"]
    assert len(ours) > 600
    assert {(row["label"], row["clean"].split()[-1]) for row in ours} == {("positive", "here")}
    given = len(rows) - len(ours)
    assert given - 1 < sum(row["weight"] for row in ours) <= given
    assert any(is_emoji(t) for row in rows if row not in ours for t in row["clean"].split())
    assert set(with_emoji.manifest(EMOJI).tables) == {"train", "emoji_map"}
    held = [row for name in ("dev", "test") for row in with_emoji.table("models/en/dataset", name)]
    assert {row["label_source"] for row in held} == {"given"}


def test_a_given_label_is_overwritten_only_on_request(with_emoji):
    with_emoji.drop(
        "en", "a.csv", [{"text": f"irony {n} 😡", "label": "positive"} for n in range(9)]
    )
    with_emoji.set("models.en.emoji", map="paper")

    def irony():
        return {row["label"] for row in labelled(with_emoji) if row["text"].startswith("irony")}

    assert irony() == {"positive"}
    with_emoji.set("models.en.emoji", overwrite=True)
    assert irony() == {"negative"}


def test_agreement_is_measured_out_of_fold(workspace, starter):
    """Each emoji occurs once, so a map that had seen its row would agree with every one."""
    rows = [
        {"text": f"post {i} {chr(0x1F400 + i)}", "label": row["label"]}
        for i, row in enumerate(starter("english")[:200])
    ]
    workspace.add("en", rows, "--kind", "emoji-snasa")
    workspace.set("models.en.emoji", min_count=1)
    labelled(workspace)
    facts = workspace.facts(EMOJI)
    assert facts["emoji_in_map"] > 100 and facts["agreement_rows"] == 0


def test_a_users_map_is_used_and_a_change_to_it_noticed(with_emoji):
    with_emoji.set("models.en.emoji", map="map.csv")
    with pytest.raises(SnasaError, match=r'there is no file.*"learned", "paper"'):
        labelled(with_emoji)
    for label in ("neutral", "negative"):
        with_emoji.save("map.csv", [{"emoji": "😍", "first": label, "second": label}])
        labelled(with_emoji)
        assert [(r["emoji"], r["label"]) for r in with_emoji.table(EMOJI, "emoji_map")] == [
            ("😍", label)
        ]


def test_indic_nlp_resources_segment_the_words_of_their_script(workspace, starter):
    workspace.add("hi", starter("hindi"), language="hi")
    workspace.set("models.hi.segmentation", indic_resources="resources")
    with pytest.raises(SnasaError, match="has no morph/morfessor"):
        workspace.build(until="segmented")
    model = morfessor.BaselineModel()
    model.load_data([(5, "ब"), (5, "हुत")])
    path = workspace.root / "resources/morph/morfessor/hi.model"
    path.parent.mkdir(parents=True)
    morfessor.MorfessorIO().write_binary_model_file(str(path), model)
    workspace.build(until="segmented")
    morphs = {row["word"]: row["morphs"] for row in workspace.table("models/hi/segmented", "words")}
    assert morphs["बहुत"] == ["ब", "हुत"]


def test_the_vocabulary_is_of_training_rows_and_reports_coverage(workspace):
    def rows(word, count):
        return [
            {"text": f"{word} !{n}", "label": ["negative", "positive"][n % 2]} for n in range(count)
        ]

    splits = [
        "--dev",
        workspace.save("d.csv", rows("abcz", 10)),
        "--test",
        workspace.save("t.csv", rows("wxyz", 10)),
    ]
    workspace.add("en", rows("abcd", 10), "--kind", "snasa-paper", *splits)
    workspace.build(until="vocabulary")
    features = {row["feature"] for row in workspace.table("models/en/vocabulary", "vocabulary")}
    assert features == {" ab", "abc", "bcd", "cd ", " ! ", *(f" {n} " for n in range(10))}
    assert workspace.facts("models/en/vocabulary")["corpora"] == [
        {
            "corpus": "en",
            "words": 12,
            "trigrams": 15,
            "dev_coverage": 0.6667,
            "test_coverage": 0.3333,
        }
    ]


def test_pairs_join_the_target_with_the_helper_and_the_gate_cannot_reach_test_rows(siamese):
    train = siamese.table("models/mix/emoji_labeled", "train")
    pairs = siamese.table("models/mix/pairs", "pairs")
    by_class = [pair for pair in pairs if pair["basis"] == "class"]
    assert {(train[p["left"]]["corpus"], train[p["right"]]["corpus"]) for p in by_class} == {
        ("mix", "en")
    }
    by_emoji = [pair for pair in pairs if pair["basis"] == "emoji" and pair["y"] == 1]
    assert by_emoji and all(
        train[p["left"]]["emoji"] == train[p["right"]]["emoji"] for p in by_emoji
    )
    (gate,) = (one for one in steps(siamese.project.config) if one.stage.name == "validation")
    (trained,) = inputs_of(siamese.project, gate)
    assert trained.step == "models/mix/trained" and not trained.tables
