"""The tables of the SNASA and SS-LSTM papers, as data for `snasa reproduce`.

Each row has the figures that the paper printed, and names the corpus or the models that give ours.
Nothing is trained or counted here.
"""

from dataclasses import dataclass, field
from typing import Any

PREFIX = "paper-"  # Corpora and models are named with it, so that they never mix with a user's.


@dataclass(frozen=True)
class Experiment:
    """A model on a corpus of the catalogue."""

    name: str
    corpus: str
    helpers: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def declaration(self) -> dict[str, Any]:
        """The model's table in snasa.toml."""
        table: dict[str, Any] = {"corpora": [PREFIX + self.corpus]}
        if self.helpers:
            table["helpers"] = [PREFIX + helper for helper in self.helpers]
        table["experiment"] = True
        return table | self.settings


@dataclass(frozen=True)
class Row:
    title: str
    published: tuple[float | None, ...]  # These are in the order of the table's measures.
    corpus: str
    experiments: tuple[Experiment, ...] = ()  # If there are several, only their seeds differ.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    title: str
    measures: tuple[str, ...]
    rows: list[Row]
    note: str = ""

    @property
    def experiments(self) -> list[Experiment]:
        return [one for row in self.rows for one in row.experiments]

    @property
    def corpora(self) -> list[str]:
        helpers = (helper for one in self.experiments for helper in one.helpers)
        return list(dict.fromkeys([*(row.corpus for row in self.rows), *helpers]))


_CORPORA = {
    "reviews3": "pang_lee_scale",
    "reviews4": "pang_lee_scale_4class",
    "eng": "semeval2017_4a",
    "spa": "intertass2019",
    "hin": "iitp_product_midas",
    "tel": "actsa",
    "hinglish": "sentimix_hinglish",
    "spanglish": "sentimix_spanglish",
    "tenglish": "cmtet",
    "eng-emoji": "tweeteval_emoji",
    "spa-emoji": "spanish_emo50k",
}
STAND_INS = {
    "semeval2017_4a": "SemEval-2017 stands in for the paper's 103,035 English tweets.",
    "intertass2019": "InterTASS 2019 stands in for the paper's 275,589 Spanish tweets.",
    "iitp_product_midas": "The IIT Patna sentences stand in for the paper's 1,004 Hindi reviews.",
}
_ENGLISH_ROWS = 15_000
_OWN_VECTORS = (
    "Word vectors are learned from the training texts and any unlabelled helper, not from the "
    "paper's far larger raw corpus."
)
_ADDED = "The paper has no such row."
_IN_PART = "To fit a CPU, a training step reads a random part of each review. Scoring reads it all."
_CAPPED = "To fit a CPU, it stops after 20 epochs. More might help."
_FROZEN = "To fit a CPU, BERT is frozen, and a change is learned for each of its tokens."


def _experiment(
    target: str, kind: str, *helpers: str, suffix: str = "", **settings: Any
) -> Experiment:
    """`target` and `helpers` are keys of `_CORPORA`."""
    settings = {"kind": kind, **settings}
    if target == "eng":
        settings["sample"] = _ENGLISH_ROWS
    slow_to_start = kind == "snasa-paper" and target.startswith("reviews")
    if slow_to_start:
        settings["training"] = {"patience": 6, "epochs": 20}
    name = "-".join([target, *helpers[:1], kind])
    if suffix:
        name += f"-{suffix}"
    helper_corpora = tuple(_CORPORA[helper] for helper in helpers)
    return Experiment(PREFIX + name, _CORPORA[target], helper_corpora, settings)


def _row(
    title: str, published: tuple, *experiments: Experiment, notes: tuple[str, ...] = ()
) -> Row:
    """A row of scores, with a note for each way in which it departs from the paper."""
    corpus = experiments[0].corpus
    settings = experiments[0].settings
    all_notes = list(notes)
    if not published:
        all_notes.append(_ADDED)
    if "pang_lee" in corpus and settings["kind"] in ("snasa", "snasa-paper", "mv-rnn"):
        all_notes.append(_IN_PART)
    if "training" in settings:
        all_notes.append(_CAPPED)
    if settings.get("representation") == "bert":
        all_notes.append(_FROZEN)
    return Row(title, published, corpus, experiments, tuple(all_notes))


def _siamese(title: str, published: tuple, target: str, *helpers: str) -> list[Row]:
    """Two rows for one of the paper's: its own network, and our faster one."""
    return [
        _row(f"{title}, `{kind}`", published, _experiment(target, kind, *helpers))
        for kind in ("snasa-paper", "snasa")
    ]


def _baseline(title: str, published: tuple, target: str, *helpers: str) -> Row:
    """The title begins with the name of the kind."""
    kind = title.partition(",")[0].lower()
    notes = () if kind == "mnb-h" else (_OWN_VECTORS,)
    return _row(title, published, _experiment(target, kind, *helpers), notes=notes)


def _corpus(title: str, published: tuple, name: str, *notes: str) -> Row:
    return Row(title, published, _CORPORA[name], notes=notes)


def _with_emoji(title: str, published: tuple, target: str, *helpers: str) -> list[Row]:
    """Two rows, without and with emoji labels. `published` has two figures for each."""
    labelled = [helper for helper in helpers if "emoji" not in helper]
    emoji = {"map": "paper", "overwrite": True}
    return [
        _row(f"{title}, `snasa`", published[:2], _experiment(target, "snasa", *labelled)),
        _row(
            f"{title}, `emoji-snasa`",
            published[2:],
            _experiment(target, "emoji-snasa", *helpers, emoji=emoji),
        ),
    ]


def _hinglish(title: str, published: tuple, kind: str, representation: str, seeds: int = 1) -> Row:
    name = representation.replace("+", "-and-")
    options = {"representation": representation, "strict_cleaning": True}
    experiments = [
        _experiment("hinglish", kind, suffix=f"{name}-{seed}", seed=seed, **options)
        for seed in range(seeds)
    ]
    notes = (f"The mean of {seeds} seeds.",) if seeds > 1 else ()
    return _row(title, published, *experiments, notes=notes)


_SCORES = ("accuracy", "precision", "recall", "macro_f1", "pair_accuracy")
# The SNASA paper prints each of these scores in several tables.
_ENG3 = (81.25, 83, 80, 81)
_ENG4 = (66.1, 67, 64, 65)
_HIN = (80.5, 82, 79, 80)
_TEL = (80.3, 82, 79, 80)
_ASV = (52.59, 49, 52, 50)
_MV_RNN = (79.0, 77, 75, 76)
# The SS-LSTM paper scores each learner on TF-IDF, and then on "TF-IDF and Glove avg".
_CLASSICAL = {
    ("SVM", "svm"): ((63.15, 63.73, 63.08), (64.09, 63.84, 64.12)),
    ("Random forest", "random-forest"): ((62.60, 63.23, 62.61), (63.11, 63.58, 63.56)),
    ("One-vs-rest LR", "ovr-lr"): ((63.91, 64.26, 63.77), (63.57, 63.93, 63.43)),
    ("MLP", "mlp"): ((65.05, 64.33, 64.54), (64.85, 65.23, 64.45)),
}
_POOLINGS = {
    "glove": "GloVe average",
    "weighted-glove": "TF-IDF-weighted GloVe average",
    "tfidf+glove": "TF-IDF beside the GloVe average",
}
FIGURE = "snasa-figure-3"

TABLES = {
    "snasa-1": Table(
        "SNASA, Table 1: the corpora",
        ("length", "very_positive", "positive", "neutral", "negative", "very_negative"),
        [
            _corpus("English reviews, 3 classes", (429, None, 38, 38, 24), "reviews3"),
            _corpus("English reviews, 4 classes", (429, 17, 40, None, 31, 12), "reviews4"),
            _corpus("English tweets", (12, None, 29, 45, 26), "eng"),
            _corpus("Spanish tweets", (14, None, 48, 39, 13), "spa"),
            _corpus("Hindi reviews", (15, None, 33, 36, 31), "hin"),
            _corpus("Telugu news", (13, None, 27, 46, 27), "tel"),
        ],
    ),
    "snasa-2": Table(
        "SNASA, Table 2: trigrams and words",
        ("trigrams", "distinct_words", "running_words"),
        [
            _corpus("Telugu news", (17424, None, 75417), "tel"),
            _corpus("Hindi reviews", (6059, 10244), "hin"),
            _corpus("Spanish tweets", (296797, 481280), "spa"),
            _corpus("English tweets", (197639, 359113), "eng"),
            _corpus("English reviews", (13897, None, 2148164), "reviews3"),
        ],
        'The paper calls its words "unique", but on the two corpora that we share with it they '
        "are near the running words. Trigrams are counted within cleaned words.",
    ),
    "snasa-3": Table(
        "SNASA, Table 3: language pairs",
        _SCORES,
        [
            *_siamese("Eng-Eng reviews", _ENG3, "reviews3"),
            *_siamese("Eng-Eng reviews, 4 classes", _ENG4, "reviews4"),
            *_siamese("Eng-Hin", _HIN, "hin", "eng"),
            *_siamese("Eng-Tel", _TEL, "tel", "eng"),
            *_siamese("Eng-Spa", (81.5, 83, 80, 81), "spa", "eng"),
            *_siamese("Hin-Tel", (70.2, 72, 69, 70), "tel", "hin"),
        ],
        "The second language is the one tested. Accuracy is of sentences. The paper does not say "
        "whether its own is of sentences or of pairs, for which 50 is chance.",
    ),
    "snasa-4": Table(
        "SNASA, Table 4: baselines on the English reviews",
        _SCORES,
        [
            _baseline("ASV", _ASV, "reviews3"),
            _baseline("MV-RNN", _MV_RNN, "reviews3"),
            _baseline("Ada-CNN", (), "reviews3"),
            *_siamese("SNASA", _ENG3, "reviews3"),
            _baseline("ASV, 4 classes", (39.42, 47, 45, 32), "reviews4"),
            _baseline("MV-RNN, 4 classes", (64.3, 63, 62, 62), "reviews4"),
            _baseline("Ada-CNN, 4 classes", (), "reviews4"),
            *_siamese("SNASA, 4 classes", _ENG4, "reviews4"),
        ],
    ),
    "snasa-5": Table(
        "SNASA, Table 5: baselines in each language",
        _SCORES,
        [
            _baseline("ASV, English tweets", _ASV, "eng", "eng-emoji"),
            _baseline("MV-RNN, English tweets", _MV_RNN, "eng", "eng-emoji"),
            _baseline("Ada-CNN, English tweets", (), "eng", "eng-emoji"),
            *_siamese("Eng-Eng tweets", _ENG3, "eng"),
            _baseline("ASV, Spanish", (), "spa", "spa-emoji"),
            _baseline("Ada-CNN, Spanish", (), "spa", "spa-emoji"),
            *_siamese("Spa-Eng", (81.5, 83, 80, 81), "spa", "eng"),
            _baseline("MNB-H", (62.14, 61, 58, 59), "hin"),
            *_siamese("Hin-Eng", _HIN, "hin", "eng"),
            _baseline("DSC-T", (68.17, 67, 66, 66), "tel"),
            *_siamese("Tel-Eng", _TEL, "tel", "eng"),
        ],
        "The paper's English figures repeat its Table 4, which is on reviews; ours are on tweets. "
        "Its Spanish figures are from its Table 3.",
    ),
    "snasa-6": Table(
        "SNASA, Table 6: classes by emoji",
        ("emoji_positive", "emoji_neutral", "emoji_negative", "emoji_texts", "emoji_agreement"),
        [
            _corpus("English", (37, 31, 32), "eng"),
            _corpus("Spanish", (36, 30, 34), "spa-emoji", "50,000 tweets that each hold an emoji."),
            _corpus("Hindi", (39, 31, 30), "hinglish", "Code-mixed tweets: reviews have no emoji."),
            _corpus("Telugu", (39, 31, 30), "tenglish", "Code-mixed texts: news has no emoji."),
        ],
        "The texts that the paper's twelve emoji label, and how often their own label agrees.",
    ),
    "snasa-7": Table(
        "SNASA, Table 7: with emoji",
        ("accuracy", "macro_f1"),
        [
            *_with_emoji("English tweets", (81.25, 81, 84.8, 83), "eng", "eng-emoji"),
            *_with_emoji("Spanish", (81.5, 81, 85.2, 83), "spa", "eng", "spa-emoji"),
            *_with_emoji("Hindi-English", (), "hinglish"),
            *_with_emoji("Spanish-English", (), "spanglish"),
            *_with_emoji("Telugu-English", (), "tenglish"),
        ],
        "As in the paper, its twelve emoji replace the training labels of the texts that hold "
        "them. English and Spanish also get unlabelled tweets with emoji; the English ones have no "
        "sad or angry emoji.",
    ),
    FIGURE: Table(
        "SNASA, Figure 3: loss and accuracy by epoch",
        _SCORES,
        _siamese("Eng-Hin", _HIN, "hin", "eng")[:1],
    ),
    "ss-lstm-1": Table(
        "SS-LSTM, Table 1: SentiMix",
        ("positive_rows", "negative_rows", "neutral_rows", "rows"),
        [
            _corpus("train", (4634, 4102, 5264, 14000), "hinglish"),
            _corpus("dev", (982, 890, 1128, 3000), "hinglish"),
            _corpus("test", (1000, 900, 1100, 3000), "hinglish"),
        ],
    ),
    "ss-lstm-3": Table(
        "SS-LSTM, Table 3: results on SentiMix",
        ("precision", "recall", "weighted_f1"),
        [
            *(
                _hinglish(f"{name}, TF-IDF", on_tfidf, kind, "tfidf")
                for (name, kind), (on_tfidf, _) in _CLASSICAL.items()
            ),
            *(
                _hinglish(f"{name}, {pooling}", on_glove, kind, representation)
                for representation, pooling in _POOLINGS.items()
                for (name, kind), (_, on_glove) in _CLASSICAL.items()
            ),
            _hinglish("LSTM, word2vec", (65.65, 65.38, 65.23), "lstm", "word2vec"),
            _hinglish("LSTM, fastText", (66.05, 65.33, 65.54), "lstm", "fasttext"),
            _hinglish("LSTM, GloVe", (65.85, 65.23, 65.45), "lstm", "glove"),
            _hinglish("LSTM, character CNN", (68.25, 66.10, 66.51), "lstm", "characters"),
            _hinglish("LSTM, multilingual BERT", (68.00, 67.12, 67.42), "lstm", "bert"),
            _hinglish("SS-LSTM", (68.19, 67.73, 67.58), "ss-lstm", "fasttext", seeds=3),
        ],
        "With our reconstruction of the paper's cleaning, and word vectors learned from the "
        'training tweets alone. Its one figure for "TF-IDF and Glove avg" stands beside all three '
        "readings of those words.",
    ),
}
