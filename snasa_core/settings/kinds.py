"""The table of kinds of model."""

import math
from dataclasses import dataclass, field
from functools import partial

DEFAULT_KIND = "blend"
DEFAULT_ENCODER = "sentence-transformers/LaBSE"
MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
VECTOR_METHODS = ("word2vec", "fasttext", "glove")


@dataclass(frozen=True)
class Kind:
    path: str  # of its class, below `snasa_core.models`
    stages: tuple[str, ...] = ()  # those between `dataset` and `trained`
    # With fewer labels than these, its prior has the ready model, and a model of the posts too.
    ready_below: float = 0
    self_trained_below: int = 0
    trigrams_only: bool = False
    pairs_within: bool = False  # needed where the contrastive loss is the only one
    own_threads: bool = False  # it keeps the cores busy, so batches are scored one at a time
    largest_batch: int = 4_000_000  # bytes of text; it bounds the memory of scoring
    # Its probabilities may differ by this much between machines. The usual value lets one reference
    # of a vote fall on the other side of its threshold. An encoder's are rounded to 8 bits.
    tolerance: float = 0.02
    # For the papers' baselines. One that ends in a vector method brings the `vectors` stage.
    representations: tuple[str, ...] = ()
    dimensions: int = 100  # of the word vectors
    grid: dict[str, list[float]] = field(default_factory=dict)


_SIAMESE = ("segmented", "vocabulary", "pairs")
_POOLED = (f"{way}{method}" for way in ("", "weighted-", "tfidf+") for method in VECTOR_METHODS)
_C = [0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
_LEAF: list[float] = [1, 3, 10]
_classical = partial(
    Kind,
    "baselines.classical.Classical",
    representations=("tfidf", *_POOLED),
    largest_batch=1_300_000,
)
_network = partial(Kind, own_threads=True, largest_batch=200_000, representations=VECTOR_METHODS)
_lstm = partial(
    _network, "baselines.lstm.Lstm", dimensions=256, grid={"layers": [1, 2], "rate": [1e-3, 3e-3]}
)
KINDS = {
    "blend": Kind(
        "blend.Blend",
        ("segmented", "emoji_labeled", "aids", "vocabulary", "pairs"),
        ready_below=math.inf,
        self_trained_below=500,
    ),
    "linear": Kind("linear.Linear", ready_below=2000),
    "encoder": Kind(
        "portable.encoder.Encoder",
        ("pairs",),
        own_threads=True,
        largest_batch=1_300_000,
        tolerance=0.1,
    ),
    "snasa": Kind("portable.snasa.Snasa", _SIAMESE),
    "emoji-snasa": Kind(
        "portable.snasa.Snasa", ("segmented", "emoji_labeled", "vocabulary", "pairs")
    ),
    "snasa-paper": Kind(
        "neural.snasa_paper.SnasaPaper",
        _SIAMESE,
        trigrams_only=True,
        pairs_within=True,
        own_threads=True,
        largest_batch=1_300_000,
    ),
    "ss-lstm": _lstm(representations=("fasttext", "word2vec", "glove")),
    "lstm": _lstm(representations=("fasttext", "word2vec", "glove", "characters", "bert")),
    "svm": _classical(grid={"C": _C}),
    "random-forest": _classical(grid={"leaf": _LEAF}),
    "ovr-lr": _classical(grid={"C": _C}),
    "mlp": _classical(grid={"units": [64, 128], "alpha": [1e-4, 1e-2]}),
    "asv": _classical(representations=VECTOR_METHODS, grid={"C": _C}),
    "dsc-t": _classical(representations=VECTOR_METHODS, grid={"C": _C, "leaf": _LEAF}),
    "mnb-h": _classical(representations=("counts",), grid={"alpha": [0.1, 0.3, 1, 3]}),
    "ada-cnn": _network("baselines.ada_cnn.AdaCnn", grid={"rate": [2e-3]}),
    "mv-rnn": _network("baselines.mv_rnn.MvRnn", dimensions=25, grid={"rate": [3e-3]}),
}
