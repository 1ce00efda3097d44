"""How forgotten posts are recognized, by hashes alone.

A row is theirs if it has the value that the user named, or is a retweet of that account. Any other
row goes with them if it repeats one of their texts. Many people write "very good", so only a text
of some length counts as repeated.
"""

from collections.abc import Callable
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.data.keys import OPENING_WORDS, digest, plain_words, row_keys, text_keys
from snasa_core.readers.ids import tidy_ids
from snasa_core.text.marks import with_sorted_marks
from snasa_core.text.pieces import Pieces

# These count the characters of a text's plain words.
COPIED_FROM = 20  # The same words are then a copy of it.
QUOTED_FROM = 40  # A text that has these words anywhere in it then quotes it.

_RETWEETED = r"(?i)^\s*rt\s+@(?P<handle>[\w.]*\w)"
_CUT_SHORT = r"(?i)^\s*rt\s+@|(…|\.\.\.)\s*(https?://\S+)?\s*$"
# Any odd number has an inverse among the 64-bit integers.
_BASE = 0x9E3779B97F4A7C15

type Strings = pa.Array | pa.ChunkedArray
type Passage = tuple[int, int]  # how many words it has, and their hash


class Marks(BaseModel):
    """What is kept of forgotten posts. The rows that it takes have `id`, `text` and `extra`."""

    cells: set[tuple[str, int]] = set()  # a column's name, and the hash of a value in it
    handles: set[int] = set()  # the same values, as they would follow "RT @"
    posts: set[int] = set()  # the row keys of those that came with an id
    copies: set[Passage] = set()
    quotes: set[Passage] = set()
    openings: set[int] = set()  # near-duplicate keys, which find a copy that was cut short

    @classmethod
    def of_value(cls, column: str, value: str) -> Self:
        (cell,) = _hashes_of_cells(pa.array([value])).tolist()
        (handle,) = digest(pc.utf8_lower(pa.array([value.strip().removeprefix("@")]))).tolist()
        return cls(cells={(column, cell)}, handles={handle})

    @classmethod
    def of_posts(cls, rows: pa.Table) -> Self:
        texts = _flat(rows["text"])
        words = _Words(texts)
        passages = words.whole()
        _, near_key = text_keys(texts)
        has_id = rows["id"].is_valid().to_numpy()
        return cls(
            posts=set(_row_keys(_flat(rows["id"]), texts)[has_id].tolist()),
            copies={passages[row] for row in np.flatnonzero(words.sizes >= COPIED_FROM)},
            quotes={passages[row] for row in np.flatnonzero(words.sizes >= QUOTED_FROM)},
            openings=set(near_key[words.counts > OPENING_WORDS].tolist()),
        )

    def __or__(self, other: "Marks") -> "Marks":
        return Marks(**{name: marks | getattr(other, name) for name, marks in self})

    def __bool__(self) -> bool:
        return any(marks for _, marks in self)

    @property
    def nested_fields(self) -> tuple[str, ...]:
        """The columns that may be paths into JSON records, such as `author.handle`."""
        return tuple(sorted({column for column, _ in self.cells if "." in column}))

    def found_in(self, rows: pa.Table) -> np.ndarray:
        """A mask of the rows to forget: their own, and those that repeat a text in any column."""
        found = self.own(rows) | self.repeated_in(rows["text"])
        row_of_cell, _, values = cells_of(rows)
        long = pc.greater_equal(pc.utf8_length(values), QUOTED_FROM).to_numpy(zero_copy_only=False)
        found[row_of_cell[long][_Words(values.filter(long)).contain(self.quotes)]] = True
        return found

    def own(self, rows: pa.Table) -> np.ndarray:
        """A mask of the rows that have the value, retweet its account, or are a known post."""
        found = self._retweets(_flat(rows["text"]))
        if self.posts:
            found |= self._once(self._are_posts, _flat(rows["id"]), _flat(rows["text"]))
        for column in {column for column, _ in self.cells}:
            wanted = [cell for name, cell in self.cells if name == column]
            positions, values = column_of(rows, column_key(column))
            found[positions[np.isin(_hashes_of_cells(values), wanted)]] = True
        if "problem" in rows.column_names:
            # The cells of a malformed row may be under the wrong names.
            row_of_cell, _, values = cells_of(rows)
            malformed = pc.starts_with(rows["problem"], "malformed").fill_null(False).to_numpy()
            astray = malformed[row_of_cell]
            found[row_of_cell[astray][self.is_value(values.filter(astray))]] = True
        return found

    def of_others(self, rows: pa.Table) -> np.ndarray:
        """A mask of the rows that have another value in the column, and so are somebody else's."""
        found = np.zeros(len(rows), bool)
        for column in {column for column, _ in self.cells}:
            positions, values = column_of(rows, column_key(column))
            found[positions[pc.not_equal(values, "").to_numpy(zero_copy_only=False)]] = True
        return found & ~self.own(rows)

    def retweets_others(self, texts: Strings) -> np.ndarray:
        """A mask of the texts that are retweets, but not of a forgotten account."""
        texts = _flat(texts)
        is_retweet = pc.match_substring_regex(texts, _RETWEETED).to_numpy(zero_copy_only=False)
        return is_retweet & ~self._retweets(texts)

    def repeated_in(self, texts: Strings) -> np.ndarray:
        """A mask of the texts that copy, quote or retweet a forgotten one."""
        return self._once(self._repeat, _flat(texts))

    def traced_in(self, strings: Strings) -> np.ndarray:
        """A mask of the strings that have a forgotten text anywhere, such as lines of a file."""
        return _Words(_flat(strings)).contain(self.copies)

    def is_value(self, strings: Strings) -> np.ndarray:
        """A mask of the strings that are a forgotten value, for where the columns are unknown."""
        return np.isin(_hashes_of_cells(_flat(strings)), [cell for _, cell in self.cells])

    def _once(self, find: Callable[..., np.ndarray], *columns: pa.Array) -> np.ndarray:
        """An erasure meets the same texts in many tables, and goes through each several times.

        The masks hold only for these marks, so marks are never changed or copied: `|` makes new.
        """
        key = (find.__name__, *(_digest_of_all(column) for column in columns))
        if key not in self._masks:
            self._masks[key] = find(*columns)
        return self._masks[key].copy()

    @cached_property
    def _masks(self) -> dict[tuple, np.ndarray]:
        return {}

    def _are_posts(self, ids: pa.Array, texts: pa.Array) -> np.ndarray:
        return np.isin(_row_keys(ids, texts), list(self.posts))

    def _repeat(self, texts: pa.Array) -> np.ndarray:
        words = _Words(texts)
        found = self._retweets(texts) | words.contain(self.quotes)
        found |= np.array([passage in self.copies for passage in words.whole()], bool)
        cut_short = np.flatnonzero(pc.match_substring_regex(texts, _CUT_SHORT))
        _, near_key = text_keys(texts.take(cut_short))
        found[cut_short[np.isin(near_key, list(self.openings))]] = True
        return found

    def _retweets(self, texts: pa.Array) -> np.ndarray:
        handles = pc.struct_field(pc.extract_regex(texts, _RETWEETED), "handle")
        found = handles.is_valid().to_numpy(zero_copy_only=False, writable=True)
        found[found] = np.isin(digest(pc.utf8_lower(handles.drop_null())), list(self.handles))
        return found


def passages_of(texts: Strings) -> list[Passage]:
    """Texts have the same passage if they have the same words."""
    return _Words(_flat(texts)).whole()


def column_key(name: str) -> str:
    return name.strip().casefold()


def cells_of(rows: pa.Table) -> tuple[np.ndarray, pa.Array, pa.Array]:
    """For each cell of the rows' `extra`: the position of its row, its column and its value."""
    pairs = pa.list_(pa.struct([pa.field("key", pa.string(), False), ("value", pa.string())]))
    extra = rows["extra"].combine_chunks().cast(pairs)
    names, values = extra.flatten().flatten()
    return pc.list_parent_indices(extra).to_numpy(), names, values.fill_null("")


def column_of(rows: pa.Table, column: str) -> tuple[np.ndarray, pa.Array]:
    """One column's cells, with their rows' positions. `id` and `text` also name those roles."""
    row_of_cell, names, values = cells_of(rows)
    spellings = [name for name in names.unique().to_pylist() if column_key(name) == column]
    wanted = pc.is_in(names, pa.array(spellings, pa.string())).to_numpy(zero_copy_only=False)
    positions = row_of_cell[wanted]
    values = values.filter(wanted)
    if column in ("id", "text"):
        positions = np.concatenate([positions, np.arange(len(rows))])
        values = pa.concat_arrays([values, _flat(rows[column])])
    return positions, values


def _hashes_of_cells(cells: pa.Array) -> np.ndarray:
    """Outer spaces, the `.0` of a column of floats and the form of accents make no difference."""
    tidy = pc.coalesce(tidy_ids(cells), pc.utf8_trim_whitespace(cells))
    return _hashes(pc.utf8_normalize(with_sorted_marks(tidy), "NFD"))


def _hashes(strings: pa.Array) -> np.ndarray:
    distinct = pc.dictionary_encode(strings)
    return digest(distinct.dictionary)[distinct.indices.to_numpy()]


def _row_keys(ids: pa.Array, texts: pa.Array) -> np.ndarray:
    text_key, _ = text_keys(texts)
    return row_keys(ids, text_key)


def _digest_of_all(strings: pa.Array) -> tuple[bytes, bytes]:
    whole = Pieces.whole(strings)
    return sha256(whole.data.data).digest(), sha256(whole.ends.data).digest()


def _flat(strings: Strings) -> pa.Array:
    if isinstance(strings, pa.ChunkedArray):
        strings = strings.combine_chunks()
    return strings.cast(pa.string()).fill_null("")


class _Words:
    """The plain words of some texts, with a rolling hash that gives any run of them at once."""

    def __init__(self, texts: pa.Array) -> None:
        plain = plain_words(texts)
        split = pc.split_pattern(plain, " ")
        self.sizes = pc.utf8_length(plain).to_numpy()
        self.counts = pc.list_value_length(split).to_numpy()
        self._ends = np.cumsum(self.counts)
        self._text_of_word = pc.list_parent_indices(split).to_numpy()
        hashes = _hashes(split.flatten()).view(np.uint64)
        powers = np.cumprod(np.full(len(hashes), _BASE, np.uint64))
        self._inverse_powers = np.cumprod(np.full(len(hashes), pow(_BASE, -1, 2**64), np.uint64))
        self._sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes * powers)])

    def whole(self) -> list[Passage]:
        hashes = self._runs(self._ends - self.counts, self._ends)
        return list(zip(self.counts.tolist(), hashes.tolist(), strict=True))

    def contain(self, passages: set[Passage]) -> np.ndarray:
        """A mask of the texts that have one of the passages."""
        found = np.zeros(len(self.counts), bool)
        words_left = self._ends[self._text_of_word] - np.arange(len(self._text_of_word))
        for length in {length for length, _ in passages}:
            wanted = [hashed for count, hashed in passages if count == length]
            starts = np.flatnonzero(words_left >= length)
            matches = np.isin(self._runs(starts, starts + length), wanted)
            found[self._text_of_word[starts[matches]]] = True
        return found

    def _runs(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        hashes = (self._sums[ends] - self._sums[starts]) * self._inverse_powers[starts]
        return hashes.view(np.int64)
