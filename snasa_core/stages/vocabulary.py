"""vocabulary: the trigrams of the training rows, with the paper's Table 2 and their coverage."""

from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.models.protocol import KINDS
from snasa_core.project import Project
from snasa_core.stages.segmented import segmenter_of
from snasa_core.stages.step import Stage, Work
from snasa_core.text.trigrams import count_features, sort_of, trigrams, word_features
from snasa_core.text.words import Words

VOCABULARY_TABLE = pa.schema({"feature": pa.string(), "sort": pa.string(), "count": pa.int64()})
MOST_FEATURES = 400_000


def settings(project: Project, name: str) -> bool:
    return KINDS[project.model(name).kind].trigrams_only


def build(work: Work) -> None:
    work.carry("train", "dev", "morphs")  # test rows go no further towards the model
    segment = cache(segmenter_of(work))
    splits = {name: work.read(name, ["clean", "corpus"]) for name in ("train", "dev", "test")}
    featurize = word_features(segment, settings(work.project, work.name))
    counts = count_features(Words.split(splits["train"]["clean"]), featurize)
    # Every trigram stays; a longer feature seen once could only be memorized.
    rows = [
        {"feature": feature, "sort": sort_of(feature), "count": count}
        for feature, count in counts.most_common(MOST_FEATURES)
        if count > 1 or sort_of(feature) == "trigram"
    ]
    work.write("vocabulary", pa.Table.from_pylist(rows, VOCABULARY_TABLE))

    known = {row["feature"] for row in rows}
    corpora = []
    for corpus in pc.unique(splits["train"]["corpus"]).to_pylist():
        row = {
            "corpus": corpus,
            "words": 0,
            "trigrams": 0,
            "dev_coverage": None,
            "test_coverage": None,
        }
        for name, table in splits.items():
            words = Words.split(table.filter(pc.field("corpus") == corpus)["clean"])
            seen = count_features(words, lambda word: trigrams(segment(word)))
            if name == "train":
                row |= {"words": len(words.distinct), "trigrams": len(seen)}
            elif seen:
                covered = sum(count for trigram, count in seen.items() if trigram in known)
                row[f"{name}_coverage"] = round(covered / seen.total(), 4)
        corpora.append(row)
    work.write("corpora", pa.Table.from_pylist(corpora))
    work.facts |= {"features": len(rows), "corpora": corpora}


VOCABULARY = Stage("vocabulary", 1, build, settings)
