"""Each text goes to the model that suits it, and the rest to the ready one."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import snasa_core
from snasa_core.models.routing import Frequencies, Router
from snasa_core.text.pieces import Pieces
from snasa_core.text.profile import Characters, Profile
from snasa_core.text.scope import Scope

LANGUAGES = {"english": "en", "hinglish": "hi-en", "hindi": "hi", "telugu": "te"}
FRENCH = "je ne suis pas content de ce téléphone, il est vraiment nul"
HELD_OUT = 30


def fit(rows, language, **options):
    classifier = snasa_core.SentimentClassifier(language, kind="linear")
    classifier.fit([row["text"] for row in rows], [row["label"] for row in rows], **options)
    return classifier.model_


@pytest.fixture(scope="module")
def models(starter):
    return {name: fit(starter(name)[HELD_OUT:], code) for name, code in LANGUAGES.items()}


@pytest.fixture(scope="module")
def router(models):
    return Router.of(models)


@pytest.fixture(scope="module")
def posts(starter):
    """Texts that no model has seen, with the languages in turn, and each one's model."""
    names = list(LANGUAGES) * HELD_OUT
    rows = zip(*(starter(name)[:HELD_OUT] for name in LANGUAGES), strict=True)
    return [row["text"] for turn in rows for row in turn], names


def routes(router, texts):
    return router.predict_table(texts)["model"].to_pylist()


def test_a_missing_text_goes_to_no_model(router):
    assert routes(router, [None, FRENCH, float("nan")]) == [None, "ready", None]


def share_right(router, posts):
    texts, names = posts
    return sum(a == b for a, b in zip(routes(router, texts), names, strict=True)) / len(names)


def test_each_row_is_scored_by_its_own_model(router, posts):
    assert share_right(router, posts) >= 0.97
    texts = [FRENCH, *posts[0][:12]]
    for text, row in zip(texts, router.predict_table(texts).to_pylist(), strict=True):
        (alone,) = router.models[row["model"]].predict_table([text]).to_pylist()
        assert row == {"language": None, "model": row["model"]} | alone


def test_other_languages_and_other_scripts_go_to_the_ready_model(models):
    router = Router.of({name: models[name] for name in ("hinglish", "telugu")})
    texts = [FRENCH, "यह फिल्म बहुत अच्छी नहीं है", "cinema chala bagundi, naku nachindi", "ᚠᚢᚦ ᚨᚱᚲ"]
    table = router.predict_table(texts)
    assert table["model"].to_pylist() == ["ready"] * 4
    assert table["in_scope"].to_pylist() == [True, True, True, False]


def test_neither_the_batch_nor_the_order_of_the_models_matters(router, models, posts):
    texts = [*posts[0], FRENCH, "👍", "..."]
    batches = [router.predict_table(part) for part in ([], texts[:1], texts[1:50], texts[50:])]
    assert pa.concat_tables(batches) == router.predict_table(texts)
    backwards = Router.of(dict(reversed(models.items())))
    assert routes(backwards, posts[0]) == routes(router, posts[0])


@pytest.mark.parametrize("lacking", [["profile"], ["profile", "frequencies"]])
@pytest.mark.parametrize("without", [{0}, {1, 2}, {0, 1, 2, 3}])
def test_models_with_less_evidence_take_part(router, posts, without, lacking):
    candidates = [
        replace(candidate, **dict.fromkeys(lacking)) if position in without else candidate
        for position, candidate in enumerate(router.candidates)
    ]
    assert share_right(replace(router, candidates=candidates), posts) >= 0.95


def test_unlabelled_posts_tell_apart_models_of_the_same_labels(starter, save):
    rows = starter("english")
    styles = {"shop": "order ref: {} // via app", "club": "{} ~~ #matchday"}
    models = {}
    for name, style in styles.items():
        posts = [style.format(row["text"]) for row in rows[200:]]
        models[name] = fit(rows[HELD_OUT:200], "en", unlabelled=posts)
    models["club"] = snasa_core.load(save(models["club"]))
    router = Router.of(models)
    for name, style in styles.items():
        assert set(routes(router, [style.format(row["text"]) for row in rows[:10]])) == {name}


def test_a_profile_keeps_no_digits_and_scores_each_text_alone():
    first, second = (Profile.fit(pa.array([f"call {n}"] * 20)) for n in ("12345", "98760"))
    assert np.array_equal(first.ngrams.keys, second.ngrams.keys)
    texts = ["call 1", "", "\n\n", "x" * 10_000, "ᚠ"]
    alone = [first.log_likelihood(Characters.of(pa.array([text])))[0] for text in texts]
    assert first.log_likelihood(Characters.of(pa.array(texts))) == pytest.approx(alone)


def test_the_frequencies_of_a_helpers_language_are_not_used(models, starter):
    small = fit(starter("hinglish")[:30], "hi-en")
    # Only released models are routed so, and no prior widened their scope.
    texts = pa.array([row["text"] for row in starter("hinglish")[:30]])
    small = replace(small, scope=Scope.fit(small.cleaner(texts)))
    helped = replace(small, classifier=models["english"].classifier)
    assert Frequencies.of(small) is not None
    assert Frequencies.of(helped) is None


def test_a_stored_vocabulary_has_its_commonest_ngrams_first(models, save):
    model = snasa_core.load(save(models["english"]))
    keys = Pieces.whole(pa.array(["th", "the", "batt"])).keys()
    ranks = Frequencies.of(model).ngrams.find(keys).tolist()
    assert 0 <= ranks[0] < ranks[1] < ranks[2]


def test_a_language_without_spaces_is_recognized(models):
    things = ["这个电影", "我们的外卖", "他们的服务", "那个手机", "今天的天气"]
    opinions = {"positive": ["真的非常好", "还是可以的"], "negative": ["什么都没有", "就是不太好"]}
    rows = [
        {"text": f"因为{thing}{opinion}所以现在已经知道了", "label": label}
        for thing in things
        for label, listed in opinions.items()
        for opinion in listed
    ]
    router = Router.of({"english": models["english"], "chinese": fit(rows, "zh")})
    assert routes(router, ["我觉得这家店的米饭不好吃", FRENCH]) == ["chinese", "ready"]


@pytest.fixture(scope="module")
def topics(models):
    """Models with classes of a user's own."""
    classes = np.array(["billing", "delivery", "other"], object)
    return {name: replace(models[name], classes_=classes) for name in ("english", "hindi")}


def test_a_row_has_no_probability_for_another_models_class(models, topics, posts):
    router = Router.of({"english": topics["english"], "hinglish": models["hinglish"]})
    english, hinglish = router.predict_table(posts[0][:2]).to_pylist()
    assert list(english)[2:8] == [
        f"p_{name}" for name in ("billing", "delivery", "other", "negative", "neutral", "positive")
    ]
    assert english["p_billing"] is not None and english["p_negative"] is None
    assert hinglish["p_billing"] is None and hinglish["p_negative"] is not None


def test_the_ready_model_does_not_join_other_classes_unasked(topics, posts):
    texts = [posts[0][0], FRENCH]
    table = Router.of(topics).predict_table(texts)
    assert table["in_scope"].to_pylist() == [True, False]
    assert set(table["model"].to_pylist()) <= set(topics)
    assert routes(Router.of({"ready": snasa_core.ready()} | topics), texts) == ["english", "ready"]
    with pytest.raises(snasa_core.SnasaError, match="add --model ready"):
        Router.of(topics, "fr")


def test_a_users_model_called_ready_is_told_from_the_built_in_one(models, posts):
    router = Router.of({"ready": models["english"], "hindi": models["hindi"]})
    assert routes(router, [posts[0][0], FRENCH]) == ["ready", "ready (built in)"]
