"""vocabulary: the trigrams of the training rows, with the paper's Table 2 and their coverage."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.engine.work import Stage, Work
from snasa_core.fitting.preparing import featurizer_of
from snasa_core.project import Project
from snasa_core.settings.kinds import KINDS
from snasa_core.stages.prepare.modelling import TOWARDS_TRAINING, morphs
from snasa_core.text.counting import count
from snasa_core.text.words import Words


def settings(project: Project, name: str) -> bool:
    return KINDS[project.model(name).kind].trigrams_only


def build(work: Work) -> None:
    work.carry(*TOWARDS_TRAINING)
    featurizer = featurizer_of(morphs(work), work.project.model(work.name))
    segmenter = featurizer.segmenter
    splits = {name: work.read(name, ["clean", "corpus"]) for name in ("train", "dev", "test")}
    train = Words.split(splits["train"]["clean"])
    vocabulary = featurizer.vocabulary(train)
    work.write("vocabulary", vocabulary)

    known = segmenter(train.pieces).ngrams(3, 3).keys()
    corpora = []
    for corpus in pc.unique(splits["train"]["corpus"]).to_pylist():
        row = {"corpus": corpus}
        for name, table in splits.items():
            words = Words.split(table.filter(pc.field("corpus") == corpus)["clean"])
            trigrams = segmenter(words.pieces).ngrams(3, 3)
            seen = count(trigrams.keys(), trigrams.offsets, words.frequencies)
            if name == "train":
                row |= {"words": len(words.table), "trigrams": len(seen.keys)}
                continue
            covered = seen.counts[np.isin(seen.keys, known)].sum() / max(seen.counts.sum(), 1)
            row[f"{name}_coverage"] = round(float(covered), 4) if len(seen.keys) else None
        corpora.append(row)
    work.write("corpora", pa.Table.from_pylist(corpora))
    work.facts |= {"features": len(vocabulary), "corpora": corpora}


VOCABULARY = Stage("vocabulary", 2, build, settings)
