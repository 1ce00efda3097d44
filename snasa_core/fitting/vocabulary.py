"""vocabulary: the trigrams of the training rows, with the paper's Table 2 and their coverage."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.fitting.preparation import Preparation, Setup, Tables
from snasa_core.models.inputs import morph_costs
from snasa_core.settings.kinds import KINDS
from snasa_core.text.counting import count
from snasa_core.text.segmentation import Segmenter
from snasa_core.text.trigrams import Featurizer
from snasa_core.text.words import Words

CORPORA = pa.schema(
    {"corpus": pa.string(), "words": pa.int64(), "trigrams": pa.int64()}
    | {"dev_coverage": pa.float64(), "test_coverage": pa.float64()}
)


class CorpusCounts(BaseModel):
    corpus: str
    words: int  # distinct ones, in its training rows
    trigrams: int
    # The shares of its dev and test trigrams that occur in training, if it has such rows.
    dev_coverage: float | None
    test_coverage: float | None


class VocabularyFacts(BaseModel):
    features: int
    corpora: list[CorpusCounts]


def list_features(tables: Tables, setup: Setup) -> tuple[Tables, VocabularyFacts]:
    segmenter = Segmenter.of(morph_costs(tables["morphs"]))
    train = Words.split(tables["train"]["clean"])
    vocabulary = Featurizer(segmenter, _trigrams_only(setup)).vocabulary(train)
    known = segmenter(train.pieces).ngrams(3, 3).keys()

    def words_of(split: str, corpus: str) -> Words:
        rows = tables.get(split, tables["train"][:0])
        return Words.split(rows["clean"].filter(pc.equal(rows["corpus"], corpus)))

    corpora = []
    for corpus in pc.unique(tables["train"]["corpus"]).to_pylist():
        words = words_of("train", corpus)
        counts = CorpusCounts(
            corpus=corpus,
            words=len(words.table),
            trigrams=len(np.unique(segmenter(words.pieces).ngrams(3, 3).keys())),
            dev_coverage=_coverage(words_of("dev", corpus), segmenter, known),
            test_coverage=_coverage(words_of("test", corpus), segmenter, known),
        )
        corpora.append(counts)
    table = pa.Table.from_pylist([one.model_dump() for one in corpora], CORPORA)
    facts = VocabularyFacts(features=len(vocabulary), corpora=corpora)
    return {"vocabulary": vocabulary, "corpora": table}, facts


def _coverage(words: Words, segmenter: Segmenter, known: np.ndarray) -> float | None:
    trigrams = segmenter(words.pieces).ngrams(3, 3)
    found = count(trigrams.keys(), trigrams.offsets, words.frequencies)
    if not len(found.keys):
        return None
    return round(float(found.counts[np.isin(found.keys, known)].sum() / found.counts.sum()), 4)


def _trigrams_only(setup: Setup) -> bool:
    return KINDS[setup.settings.kind].trigrams_only


VOCABULARY = Preparation(
    name="vocabulary",
    version=2,
    description="One row per character trigram, or longer feature, of the training rows.",
    run=list_features,
    reads=["train", "morphs", "dev", "test"],  # dev and test only to report their coverage
    settings=_trigrams_only,
    tables={"vocabulary": None, "corpora": CORPORA},
    for_training=["vocabulary"],
    facts=VocabularyFacts,
)
