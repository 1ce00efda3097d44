"""Word vectors from a word2vec, GloVe or fastText file."""

import gzip
from collections.abc import Iterator
from itertools import chain, islice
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

_FASTTEXT = (793712314).to_bytes(4, "little")
Entries = Iterator[tuple[str, Any]]  # a word, and its vector or the text of it


def read_vectors(file: Path, cleaner: Cleaner, texts: Words) -> pa.Table:
    """Those of the file's first words, which are its commonest, and of all that the texts have.

    The file's words are cleaned as the texts were. Where several give one token, the first wins.
    """
    try:
        entries, subwords = _opened(file, texts)
        wanted, found = set(texts.distinct), dict[str, np.ndarray]()
        for batch in progress(iter(lambda: list(islice(entries, 20_000)), []), file.name):
            tokens = cleaner(pa.array([word for word, _ in batch], pa.string())).lists()
            for cleaned, (_, values) in zip(tokens.to_pylist(), batch, strict=True):
                word = cleaned[0] if len(cleaned) == 1 else None
                if word and word not in found and (len(found) < MOST_WORDS or word in wanted):
                    values = values.split() if isinstance(values, str) else values
                    found[word] = np.array(values, np.float32)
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


def _opened(file: Path, texts: Words) -> tuple[Entries, list[pa.Table]]:
    if ".bin" not in file.suffixes:
        return _lines(file), []
    require_gensim()
    from gensim.models import KeyedVectors
    from gensim.models.fasttext import load_facebook_vectors

    with _open(file, "rb") as start:
        fasttext = start.read(4) == _FASTTEXT
    if fasttext:
        found = load_facebook_vectors(str(file))
    else:
        found = KeyedVectors.load_word2vec_format(str(file), binary=True, unicode_errors="ignore")
    entries = zip(found.index_to_key, found.vectors, strict=True)
    return entries, [subword_table(found, texts)] if fasttext else []


def _lines(file: Path) -> Entries:
    # Here and in a .bin, word2vec cuts long words in the middle of a character.
    with _open(file, "rt", encoding="utf-8-sig", errors="ignore", newline="\n") as lines:
        first = lines.readline()
        fields = first.split()
        is_header = len(fields) == 2 and all(map(str.isdigit, fields))
        width = int(fields[1]) if is_header else len(fields) - 1
        for number, line in enumerate(chain(["" if is_header else first], lines), 1):
            word, _, values = line.rstrip().replace("\t", " ").partition(" ")
            if values.count(" ") + 1 == width:  # with more, the "word" is a phrase
                yield word, values
            elif word and values.count(" ") + 1 < width:
                raise ValueError(f"line {number} has fewer than {width} numbers")


def _open(file: Path, mode: str, **options: Any) -> IO[Any]:
    opener: Any = gzip.open if file.suffix == ".gz" else open
    return opener(file, mode, **options)
