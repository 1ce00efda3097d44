import math

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier

import snasa_core
from snasa_core.base.errors import SnasaError
from snasa_core.fitting.examples import cleaner_of, examples
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.baselines import ada_cnn, learners, lstm, mv_rnn, scorers
from snasa_core.models.baselines.bags import Bags
from snasa_core.models.baselines.parsing import Parser, binarized
from snasa_core.models.baselines.readers import CharacterInputs, Reader
from snasa_core.models.vectors.table import Vectors, vector_table
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

SYSTEMS = [
    ("ss-lstm", "glove"),
    ("lstm", "characters"),
    ("lstm", "bert"),
    ("svm", "tfidf"),
    ("random-forest", "glove"),
    ("ovr-lr", "weighted-glove"),
    ("mlp", "tfidf+glove"),
    ("mnb-h", None),
    *((kind, "glove") for kind in ("asv", "dsc-t", "ada-cnn", "mv-rnn")),
]
WITH_GENSIM = [
    pytest.param(kind, reads, marks=[pytest.mark.gensim, pytest.mark.slow])
    for kind, reads in (("ss-lstm", "fasttext"), ("lstm", "word2vec"), ("asv", None))
]
TEXTS = ["good good film", "bad film", "good song rare", "bad bad song", "bad film good"]


def words(*texts):
    return Words.split(pa.array(texts, pa.string()))


def vectors_of(names, width=4):
    return Vectors.of(
        vector_table(names, np.random.default_rng(0).normal(size=(len(names), width)))
    )


def test_every_baseline_kind_is_tested():
    assert {kind for kind, _ in SYSTEMS} == {name for name, kind in KINDS.items() if kind.grid}


@pytest.mark.parametrize(("kind", "reads"), [*SYSTEMS, *WITH_GENSIM])
def test_a_baseline_learns_and_is_the_same_after_loading_and_in_any_batch(
    kind, reads, toy, save, request
):
    values = {"representation": reads, "vectors": {"dimensions": 16}, "training": {"epochs": 6}}
    if "lstm" in kind:
        values["grid"] = {"layers": [1], "rate": [0.005]}
    if kind == "random-forest":
        values["grid"] = {"leaf": [3]}
    if kind == "mlp":
        values["grid"] = {"units": [64], "alpha": [1e-4]}
    if reads == "bert":
        values["encoder"] = {"model": str(request.getfixturevalue("tiny_encoder"))}
    if kind == "mv-rnn":
        values["parser"] = str(request.getfixturevalue("tiny_parser"))
    rows, classes = toy(), ["negative", "neutral", "positive"]
    model = fit_model(*rows.parts, classes, ["hi-en"], ModelSettings(kind=kind, **values))
    assert rows.accuracy(model) > 0.8
    loaded = snasa_core.load(save(model))
    np.testing.assert_array_equal(loaded.predict_proba(rows.texts), model.predict_proba(rows.texts))
    texts = ["mast film", "", "😶", "khana bekaar " * 1100, "zzz", "@someone"]
    alone = np.concatenate([loaded.predict_proba([text]) for text in texts])
    np.testing.assert_allclose(
        loaded.predict_proba(texts), alone, atol=0.02 if reads == "bert" else 1e-3
    )


def test_the_grid_is_chosen_on_held_out_rows_with_and_without_a_helper(toy):
    rows = toy(classes=2, rows=330, dev=30)
    wrong = examples([f"{text} x" for text in rows.texts], rows.labels[::-1], "en", helper=True)
    settings = ModelSettings(kind="svm", grid={"C": [1e-6, 1]})
    train = pa.concat_tables([rows.parts[0], wrong])
    model = fit_model(train, rows.parts[1], ["negative", "neutral"], ["hi-en", "en"], settings)
    tried = model.about.tried
    assert [(row["helpers"], row["C"]) for row in tried] == [
        (h, c) for h in (False, True) for c in (1e-6, 1)
    ]
    assert [row for row in tried if row["chosen"]] == [min(tried, key=lambda row: row["log_loss"])]
    assert rows.accuracy(model) == 1


def test_tfidf_and_counts_are_scikit_learns():
    for reads, oracle in (
        ("tfidf", TfidfVectorizer(min_df=2)),
        ("counts", CountVectorizer(min_df=2, ngram_range=(1, 2), token_pattern=r"\S+")),
    ):
        ours = Bags.fit(words(*TEXTS), reads, None)(words(*TEXTS)).toarray()
        if reads == "counts":  # our bigrams count a text's ends as words; those alone do not count
            theirs = oracle.fit_transform([f"^ {text} $" for text in TEXTS]).toarray()
            theirs = theirs[:, [name not in "^$" for name in oracle.get_feature_names_out()]]
        else:
            theirs = oracle.fit_transform(TEXTS).toarray()
        np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, rtol=1e-5)


def test_the_averages_are_those_of_the_two_papers():
    vectors = vectors_of(["good", "bad", "film", "song"])
    good, _, _, song = vectors.table.astype(float)
    plain, weighted = (
        Bags.fit(words(*TEXTS), reads, vectors)(words("good good song unknown")).toarray()[0]
        for reads in ("glove", "weighted-glove")
    )
    np.testing.assert_allclose(plain, (2 * good + song) / 4, rtol=1e-5)
    idf_good, idf_song = math.log(6 / 4) + 1, math.log(6 / 3) + 1
    np.testing.assert_allclose(weighted, (2 * idf_good * good + idf_song * song) / 4, rtol=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_stored_learners_give_scikit_learns_probabilities(classes):
    rng = np.random.default_rng(0)
    dense = (rng.random((200, 12)) * (rng.random((200, 12)) < 0.4)).astype(np.float32)
    labels, rows = dense[:, :classes].argmax(axis=1), sparse.csr_array(dense)
    problem, grid = learners.Problem(dense, labels, np.ones(200), 0), {"C": [1], "alpha": [1]}
    trees = RandomForestClassifier(10, random_state=0).fit(dense, labels)
    mlp = MLPClassifier([8], max_iter=20, random_state=0).fit(dense, labels)
    for scorer, oracle in (
        (scorers.forest(trees), trees),
        (scorers.layers(mlp.coefs_, mlp.intercepts_), mlp),
        (next(learners.naive_bayes(problem, grid))[1], MultinomialNB().fit(dense, labels)),
        (
            next(learners.one_against_the_rest(problem, grid))[1],
            OneVsRestClassifier(LogisticRegression()).fit(dense, labels),
        ),
    ):
        np.testing.assert_allclose(
            scorers.score(scorer, rows), oracle.predict_proba(dense), atol=4e-3
        )


def test_a_round_of_boosting_worked_by_hand():
    member_weight, weights = ada_cnn.boost(
        np.ones(4), np.array([True, False, False, False]), classes=3
    )
    assert member_weight == pytest.approx(math.log(3) + math.log(2))
    np.testing.assert_allclose(weights, np.array([6, 1, 1, 1]) * 4 / 9)


def test_ss_lstm_has_the_papers_shape():
    texts = words(*TEXTS)
    network = lstm.Network(Reader.of(texts, vectors_of(["good", "bad"], 256), True), 3, 1, 0.001)
    assert [(one.input_size, one.hidden_size) for one in network.lstms] == [(256, 128)] * 2
    assert (network.hidden.in_features, KINDS["ss-lstm"].dimensions) == (256, 256)


def test_the_character_network_is_a_convolution():
    reader = Reader.of(words(*TEXTS), None, characters=True)
    inputs, steps = CharacterInputs(len(reader.characters)), reader(words("goodly a"))
    found = inputs(lstm.Network(reader, 3, 1, 0.001), steps)
    weight = inputs.convolution.weight.unflatten(1, (3, -1)).mT
    for ids, ours in zip(steps.characters, found, strict=True):
        letters = inputs.embedding(torch.tensor(ids[ids > 0])).T
        expected = torch.conv1d(letters, weight, inputs.convolution.bias).relu().amax(dim=1)
        torch.testing.assert_close(ours, expected)


def brackets(nodes, names, at):
    if nodes["word"][at] >= 0:
        return names[nodes["word"][at]]
    children = sorted((n["right"], i) for i, n in enumerate(nodes) if n["up"] and i + n["up"] == at)
    return f"({' '.join(brackets(nodes, names, i) for _, i in children)})"


def test_dependencies_become_binary_trees():
    names = ["the", "film", "was", "not", "very", "good", ".", "wow"]
    nodes = binarized(list(range(8)), [1, 2, 2, 2, 5, 2, 2, 7])
    found = [brackets(nodes, names, root) for root in np.flatnonzero(nodes["up"] == 0)]
    assert found == ["((the film) (((was not) (very good)) .))", "wow"]
    assert nodes["height"].max() == 4 and len(binarized([], [])) == 0


def test_the_mv_rnn_is_sochers_recursion():
    texts = words("good bad film song good")
    reader = Reader.of(words(*TEXTS), vectors_of(texts.distinct))
    network = mv_rnn.Network(reader, 3, 0.01).eval().requires_grad_(False)
    for weight in network.parameters():
        weight.normal_(std=0.4)
    steps, seen = reader(texts), []
    w, bias, w_m = (x.numpy() for x in (*network.compose.parameters(), network.compose_matrices))

    def node(tree):
        if isinstance(tree, int):
            row = steps.ids[tree] + 1
            factors = network.factors.weight[row].numpy().reshape(7, 4)
            vector = steps.vectors[tree] + network.inputs.changes.weight[row].numpy()
            matrix = factors[:3].T @ factors[3:6] + np.diag(factors[6] + 1)
        else:
            (a, of_a), (b, of_b) = map(node, tree)
            vector = np.tanh(w @ np.concatenate([of_b @ a, of_a @ b]) + bias)
            matrix = w_m @ np.vstack([of_a, of_b])
        seen.append(vector)
        return vector, matrix

    roots = [node(((0, 1), (2, 3)))[0], node(0)[0]]
    nodes = binarized(texts.texts.values.tolist(), [1, 2, 2, 2, 4])
    found = network(mv_rnn.Trees(Ragged(np.arange(8), np.array([0, 8])), nodes, steps))
    np.testing.assert_allclose(found[0], [*np.mean(roots, 0), *np.mean(seen, 0)], atol=1e-4)


@pytest.mark.encoders
def test_a_real_parser_finds_phrases_and_survives_saving(real_parser):
    texts = cleaner_of("en")(pa.array(["@critic The old film was very good. I loved it."]))
    nodes, _ = Parser.load(Parser.named(real_parser).save())(texts)
    first, second = (brackets(nodes, texts.distinct, i) for i in np.flatnonzero(nodes["up"] == 0))
    assert first == "((the (old film)) ((was (very good)) .))" and "(loved it)" in second


def test_a_missing_parser_or_extra_is_named(monkeypatch):
    with pytest.raises(SnasaError, match="spacy download no_such_parser"):
        Parser.named("no_such_parser")
    monkeypatch.setattr("snasa_core.base.errors.find_spec", lambda name: None)
    for values, extra in (
        ({"kind": "asv"}, "vectors"),
        ({"kind": "lstm", "representation": "bert"}, "encoder"),
        ({"kind": "mv-rnn", "representation": "glove"}, "parser"),
    ):
        with pytest.raises(SnasaError, match=f"`{extra}` extra"):
            ModelSettings(**values).require_extras()


def test_strict_cleaning_stays_with_the_model_and_spares_devanagari_corpora(toy, save, starter):
    settings, classes = (
        ModelSettings(kind="mnb-h", strict_cleaning=True),
        ["negative", "neutral", "positive"],
    )
    model = snasa_core.load(save(fit_model(*toy().parts, classes, ["hi-en"], settings)))
    text = pa.array(["@a Yeh film is the BEST hai!!! बहुत 10.5 :) 😍 https://t.co/x #win"])
    assert model.cleaner(text).join().to_pylist() == ["film best :) 😍 win"]
    rows = examples(
        *zip(*((row["text"], row["label"]) for row in starter("hindi")), strict=True), "hi"
    )
    with pytest.raises(SnasaError, match="removes Devanagari"):
        fit_model(rows[30:], rows[:30], classes, ["hi"], settings)
