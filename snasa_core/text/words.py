"""A batch of texts as indices into its distinct words, so that work is done once per word."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import Ragged
from snasa_core.text.splitting import split


@dataclass(frozen=True)
class Words:
    """`texts` holds, for each text, indices into the strings of `table`.

    `written` has the texts from before cleaning, for a transformer. Changing the words drops it.
    """

    table: pa.Array
    texts: Ragged
    written: pa.Array | pa.ChunkedArray | None = None

    @classmethod
    def split(cls, texts: pa.Array | pa.ChunkedArray) -> Self:
        """At ASCII whitespace. A null counts as an empty text."""
        if isinstance(texts, pa.ChunkedArray):
            texts = texts.combine_chunks()
        return cls(*split(texts.fill_null("") if texts.null_count else texts))

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def distinct(self) -> list[str]:
        return self.table.to_pylist()

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces.whole(self.table)

    @property
    def frequencies(self) -> np.ndarray:
        return np.bincount(self.texts.values, minlength=len(self.table))

    def counted(self) -> dict[str, int]:
        counts = self.frequencies.tolist()
        return {word: count for word, count in zip(self.distinct, counts, strict=True) if count}

    def take(self, rows: np.ndarray) -> "Words":
        used, texts = self.texts.take(rows).renumbered(len(self.table))
        written = None if self.written is None else self.written.take(rows)
        return Words(self.table.take(used), texts, written)

    def written_as(self, written: pa.Array | pa.ChunkedArray) -> "Words":
        return Words(self.table, self.texts, written)

    def map(self, rewrite: Callable[[str], str]) -> "Words":
        """Replace every word by none, one or several others, with spaces between them."""
        return self.replace(pa.array(list(map(rewrite, self.distinct)), pa.string()))

    def replace(self, table: pa.Array) -> "Words":
        """Like `map`, given an array of what each distinct word becomes."""
        return self.expand(Words.split(table))

    def expand(self, parts: "Words") -> "Words":
        """Replace every word by its parts. `parts` has a text for each distinct word."""
        return Words(parts.table, self.texts.expand(parts.texts))

    def lists(self) -> pa.Array:
        words = self.table.take(self.texts.values)
        return pa.ListArray.from_arrays(self.texts.offsets.astype(np.int32), words)

    def join(self) -> pa.Array:
        return pc.binary_join(self.lists(), " ")
