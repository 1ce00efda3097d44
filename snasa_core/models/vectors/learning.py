"""Word vectors learned from cleaned texts."""

from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.models.vectors.glove import glove
from snasa_core.models.vectors.table import SUBWORDS, vector_table
from snasa_core.settings.model import ModelSettings
from snasa_core.text.counting import commonest, count
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

FEWEST = 2  # occurrences of a word
MOST_WORDS, MOST_SUBWORDS = 100_000, 40_000
WINDOW = 5
WORDS_READ, MOST_EPOCHS = 5_000_000, 20  # a small corpus is read more often


def learn_vectors(texts: Words, settings: ModelSettings) -> pa.Table:
    """On one thread, so that a seed gives the same vectors."""
    common = commonest(texts.frequencies, MOST_WORDS, FEWEST)
    if len(common) < 2:
        raise SnasaError("Hardly a word occurs twice, so no vectors can be learned. Add texts.")
    words = texts.table.take(common).to_pylist()
    width = settings.vector_width
    epochs = int(np.clip(WORDS_READ // len(texts.texts.values), 3, MOST_EPOCHS))
    if settings.vector_method == "glove":
        ranks = np.full(len(texts.table), -1)
        ranks[common] = np.arange(len(common))
        ranked = Ragged(ranks[texts.texts.values], texts.texts.offsets).found()
        return vector_table(words, glove(ranked, len(words), width, 2 * epochs, settings.seed))
    settings.require_extras()
    from gensim.models import FastText, Word2Vec

    options = {"vector_size": width, "window": WINDOW, "min_count": FEWEST, "epochs": epochs}
    options |= {"sg": 1, "workers": 1, "seed": settings.seed}
    sentences = texts.lists().to_pylist()
    if settings.vector_method == "word2vec":
        return vector_table(words, Word2Vec(sentences, **options).wv[words])
    shortest, longest = SUBWORDS
    found = FastText(sentences, min_n=shortest, max_n=longest, bucket=300_000, **options).wv
    return pa.concat_tables([vector_table(words, found[words]), subword_table(found, texts)])


def subword_table(fasttext: Any, texts: Words) -> pa.Table:
    """The vectors of the n-grams that the most words have. Unknown words are made of these."""
    from gensim.models.fasttext import ft_hash_bytes

    pieces = texts.pieces.ngrams(max(fasttext.min_n, SUBWORDS[0]), min(fasttext.max_n, SUBWORDS[1]))
    found = count(pieces.keys(), pieces.offsets, np.ones(len(texts.table)))
    top = commonest(found.counts, MOST_SUBWORDS if fasttext.bucket else 0, 1)
    names = pieces.strings(found.examples[top])
    marked = ((name[0].replace(" ", "<") + name[1:].replace(" ", ">")).encode() for name in names)
    rows = [ft_hash_bytes(one) % fasttext.bucket for one in marked]
    return vector_table(names, fasttext.vectors_ngrams[rows], subword=True)
