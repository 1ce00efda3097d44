"""Learning word vectors from cleaned texts: word2vec and fastText by gensim, or our own GloVe."""

from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.models.vectors.glove import glove
from snasa_core.models.vectors.table import LONGEST_SUBWORD, SHORTEST_SUBWORD, vector_table
from snasa_core.settings.model import ModelSettings
from snasa_core.text.counting import commonest, count
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

FEWEST_OCCURRENCES = 2
MOST_WORDS = 100_000
MOST_SUBWORDS = 40_000
WINDOW = 5
# Training reads about this many words in all, so a small corpus gets more epochs.
WORDS_READ = 5_000_000
FEWEST_EPOCHS = 3
MOST_EPOCHS = 20


def learn_vectors(texts: Words, settings: ModelSettings) -> pa.Table:
    """Learn a `vector_table`. It runs on one thread, so that a seed gives the same vectors."""
    common = commonest(texts.frequencies, MOST_WORDS, FEWEST_OCCURRENCES)
    if len(common) < 2:
        raise SnasaError("Hardly a word occurs twice, so no vectors can be learned. Add texts.")
    words = texts.table.take(common).to_pylist()
    width = settings.vector_width
    epochs = int(np.clip(WORDS_READ // len(texts.texts.values), FEWEST_EPOCHS, MOST_EPOCHS))
    if settings.vector_method == "glove":
        ranks = np.full(len(texts.table), -1)
        ranks[common] = np.arange(len(common))
        ranked = Ragged(ranks[texts.texts.values], texts.texts.offsets).found()
        return vector_table(words, glove(ranked, len(words), width, 2 * epochs, settings.seed))
    settings.require_extras()
    from gensim.models import FastText, Word2Vec

    options = {
        "vector_size": width,
        "window": WINDOW,
        "min_count": FEWEST_OCCURRENCES,
        "epochs": epochs,
        "sg": 1,  # This chooses skip-gram over CBOW.
        "workers": 1,
        "seed": settings.seed,
    }
    sentences = texts.lists().to_pylist()
    if settings.vector_method == "word2vec":
        return vector_table(words, Word2Vec(sentences, **options).wv[words])
    options |= {"min_n": SHORTEST_SUBWORD, "max_n": LONGEST_SUBWORD, "bucket": 300_000}
    fasttext = FastText(sentences, **options).wv
    return pa.concat_tables([vector_table(words, fasttext[words]), subword_table(fasttext, texts)])


def subword_table(fasttext: Any, texts: Words) -> pa.Table:
    """The vectors of the n-grams that the most words have. Unknown words are made of these."""
    from gensim.models.fasttext import ft_hash_bytes

    shortest = max(fasttext.min_n, SHORTEST_SUBWORD)
    longest = min(fasttext.max_n, LONGEST_SUBWORD)
    ngrams = texts.pieces.ngrams(shortest, longest)
    counted = count(ngrams.keys(), ngrams.offsets, np.ones(len(texts.table)))
    has_subwords = fasttext.bucket > 0
    kept = commonest(counted.counts, most=MOST_SUBWORDS if has_subwords else 0, fewest=1)
    subwords = ngrams.strings(counted.examples[kept])
    rows = [ft_hash_bytes(_in_brackets(subword)) % fasttext.bucket for subword in subwords]
    return vector_table(subwords, fasttext.vectors_ngrams[rows], subword=True)


def _in_brackets(subword: str) -> bytes:
    """fastText marks the start and the end of a word with < and >, where we use spaces."""
    return (subword[0].replace(" ", "<") + subword[1:].replace(" ", ">")).encode()
