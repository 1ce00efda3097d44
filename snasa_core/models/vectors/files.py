"""Reading pretrained word vectors from a word2vec, GloVe or fastText file, as text or binary."""

import gzip
from collections.abc import Iterator
from itertools import batched, chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from snasa_core.base.errors import SnasaError, require_gensim
from snasa_core.base.progress import progress
from snasa_core.models.vectors.learning import MOST_WORDS, subword_table
from snasa_core.models.vectors.table import vector_table
from snasa_core.text.cleaning import Cleaner
from snasa_core.text.words import Words

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_WORDS_PER_BATCH = 20_000
# An entry is a word and its vector. A text file's numbers are parsed only if the word is kept.
Entries = Iterator[tuple[str, Any]]


def read_vectors(file: Path, cleaner: Cleaner, texts: Words) -> pa.Table:
    """Read the vectors of the file's first words, which are its commonest, and of the texts' words.

    The file's words are cleaned as the texts were. Where several give one token, the first wins.
    """
    wanted = set(texts.distinct)
    found: dict[str, np.ndarray] = {}
    try:
        entries, subwords = _opened(file, texts)
        for word, values in _cleaned(_whole_words(entries), cleaner, file.name):
            worth_keeping = len(found) < MOST_WORDS or word in wanted
            if worth_keeping and word not in found:
                numbers = values.split() if isinstance(values, str) else values
                found[word] = np.array(numbers, np.float32)
        vectors = np.stack(list(found.values()))
        if vectors.shape[1] < 2 or not np.isfinite(vectors).all():
            raise ValueError("a vector must be two finite numbers or more")
    except (OSError, ValueError, EOFError, NotImplementedError) as error:
        raise SnasaError(
            f"{file} cannot be read as word vectors ({error}). Give a UTF-8 text file of word2vec, "
            "GloVe or fastText, or a .bin file of word2vec or fastText. Either may end in .gz."
        ) from None
    if not wanted & found.keys():
        raise SnasaError(f"{file} has none of the training words. Is it in another language?")
    return pa.concat_tables([vector_table(list(found), vectors), *subwords])


def _whole_words(entries: Entries) -> Entries:
    """The entries whose word is UTF-8. word2vec cuts some long words inside a character."""
    damaged = 0
    beyond_ascii = 0
    for word, values in entries:
        if "\ufffd" in word:
            damaged += 1
        else:
            beyond_ascii += 0 if word.isascii() else 1
            yield word, values
    if damaged > max(beyond_ascii, 1):
        raise ValueError(f"{damaged:,} of its words are not UTF-8")


def _cleaned(entries: Entries, cleaner: Cleaner, description: str) -> Entries:
    """The entries whose word is one token once it is cleaned, under that token."""
    for batch in progress(batched(entries, _WORDS_PER_BATCH), description):
        cleaned = cleaner(pa.array([word for word, _ in batch], pa.string())).lists()
        for tokens, (_, values) in zip(cleaned.to_pylist(), batch, strict=True):
            if len(tokens) == 1:
                yield tokens[0], values


def _opened(file: Path, texts: Words) -> tuple[Entries, list[pa.Table]]:
    """The file's entries, and a table of subwords if it has any."""
    if ".bin" not in file.suffixes:
        return _lines(file), []
    require_gensim()
    from gensim.models import KeyedVectors
    from gensim.models.fasttext import load_facebook_vectors

    with _open(file, "rb") as start:
        is_fasttext = start.read(4) == _FASTTEXT_MAGIC
    if is_fasttext:
        loaded = load_facebook_vectors(str(file))
        subwords = [subword_table(loaded, texts)]
    else:
        loaded = KeyedVectors.load_word2vec_format(str(file), binary=True, unicode_errors="replace")
        subwords = []
    return zip(loaded.index_to_key, loaded.vectors, strict=True), subwords


def _lines(file: Path) -> Entries:
    with _open(file, "rt", encoding="utf-8-sig", errors="replace", newline="\n") as lines:
        first = lines.readline()
        fields = first.split()
        is_header = len(fields) == 2 and all(map(str.isdigit, fields))
        width = int(fields[1]) if is_header else len(fields) - 1
        all_lines = lines if is_header else chain([first], lines)
        for number, line in enumerate(all_lines, start=2 if is_header else 1):
            word, _, values = line.rstrip().replace("\t", " ").partition(" ")
            count = values.count(" ") + 1
            # A line with more fields is a phrase's, and is passed over.
            if count == width:
                yield word, values
            elif word and count < width:
                raise ValueError(f"line {number} has fewer than {width} numbers")


def _open(file: Path, mode: str, **options: Any) -> IO[Any]:
    opener: Any = gzip.open if file.suffix == ".gz" else open
    return opener(file, mode, **options)
