"""`snasa posts`: a model's stored predictions, with the user's columns as plain columns."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import NotBuiltError
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Part
from snasa_core.readers.column_types import WRITTEN_AS, common_type, restored
from snasa_core.readers.times import TIME
from snasa_core.stages.corpus.raw import RAW, stored_types
from snasa_core.stages.monitor.predictions import PREDICTIONS
from snasa_core.workflows.file_rows import free_name
from snasa_core.workflows.local_times import has_local_time

_INTERNAL = ("extra", "text_key", "near_key")

type Declared = dict[tuple[str, str], dict[str, pa.DataType]]  # by corpus and key, then by file


class _Cells:
    """Some posts' `extra` columns. Looking each up in the maps would read them all again."""

    def __init__(self, posts: pa.Table) -> None:
        self.files = posts.select(["corpus", "file"])
        extra = posts["extra"].combine_chunks()
        offsets = extra.offsets.to_numpy()
        keys, self._values = extra.values[offsets[0] : offsets[-1]].flatten()
        encoded = keys.dictionary_encode()
        self.keys: list[str] = encoded.dictionary.to_pylist()
        self._key = encoded.indices.to_numpy()
        self._post = np.repeat(np.arange(len(posts)), np.diff(offsets))

    def texts(self, keys: list[str]) -> pa.Array:
        """Each post's value for one of these keys."""
        is_wanted = np.array([key in keys for key in self.keys], bool)
        cells = np.flatnonzero(is_wanted[self._key])
        cell_of_post = np.full(len(self.files), -1)
        cell_of_post[self._post[cells]] = cells
        return self._values.take(pa.array(cell_of_post, mask=cell_of_post < 0))


@dataclass
class _Column:
    """One of the user's. Its `keys` differ only in case, and no post has two of them."""

    keys: list[str]
    declared: set[pa.DataType] = field(default_factory=set)  # by its files
    has_untyped_values: bool = False
    # These are the types whose patterns all its values have matched so far.
    possible: list[pa.DataType] = field(default_factory=lambda: list(WRITTEN_AS))

    def take_in(self, posts: _Cells, declared: Declared) -> None:
        texts = posts.texts(self.keys)
        is_filled = pc.not_equal(texts, "")
        distinct = texts.filter(is_filled).unique()
        self.possible = [
            kind
            for kind in self.possible
            if not pc.match_substring_regex(distinct, WRITTEN_AS[kind]).false_count
        ]
        files = posts.files.filter(is_filled).group_by(["corpus", "file"])
        self.has_untyped_values |= any(
            all(row["file"] not in declared.get((row["corpus"], key), ()) for key in self.keys)
            for row in files.aggregate([]).to_pylist()
        )

    @property
    def kind(self) -> pa.DataType:
        types = set(self.declared)
        if self.has_untyped_values:
            types.add(next(iter(self.possible), pa.string()))
        return common_type(types) if types else pa.string()

    def values(self, posts: _Cells, kind: pa.DataType) -> pa.Array | None:
        texts = posts.texts(self.keys)
        if not self.declared:  # A table has no other way to write a missing value.
            texts = pc.if_else(pc.equal(texts, ""), None, texts)
        return restored(texts, kind)


def stored_posts(project: Project, name: str) -> Iterator[pa.Table]:
    """A row for each post, part by part."""
    lake = project.lake
    corpora = project.model(name).corpora
    stored = PREDICTIONS.stored(lake, name)
    if stored is None:
        raise NotBuiltError(f"The posts of {name} have not been scored.")
    parts = stored.tables["posts"]
    declared: Declared = {}
    for corpus in corpora:
        raw = RAW.stored(lake, corpus)
        for file, key, kind in stored_types(lake, raw) if raw else ():
            declared.setdefault((corpus, key), {})[file] = kind
    columns = _typed_columns(lake, parts, declared)
    time_type = _time_type(project, name, lake.read(stored, "posts", ["corpus", "file", "time"]))
    for part in parts:
        posts = lake.read_part(part)
        found = {one: posts[one] for one in posts.column_names if one not in _INTERNAL}
        found["time"] = posts["time"].cast(time_type)
        cells = _Cells(posts)
        for column, kind in columns:
            found[_free_name(column.keys[0], found)] = column.values(cells, kind)
        yield pa.table(found)


def _time_type(project: Project, name: str, posts: pa.Table) -> pa.DataType:
    """Times that were all written without a zone get none, or DuckDB would shift them."""
    is_local = has_local_time(project, name, posts)
    dated = len(posts) - posts["time"].null_count
    if is_local is not None and dated and is_local.sum() == dated:
        return pa.timestamp("us")
    return TIME


def _free_name(name: str, taken: Collection[str]) -> str:
    """DuckDB and BI tools do not tell `Label` from `label`."""
    folded = name.casefold()
    free = free_name(folded, {one.casefold() for one in taken})
    return free.removesuffix(folded) + name


def _typed_columns(
    lake: Lake, parts: list[Part], declared: Declared
) -> list[tuple[_Column, pa.DataType]]:
    """The user's columns in the order in which they first occur, each with a type that fits."""

    def extras() -> Iterator[_Cells]:
        """They are read again for each pass, since all at once might not fit in memory."""
        return (_Cells(lake.read_part(part, ["corpus", "file", "extra"])) for part in parts)

    columns = _columns_in(extras, [key for _, key in declared])
    for column in columns:
        for (_, key), by_file in declared.items():
            if key in column.keys:
                column.declared.update(by_file.values())
    for posts in extras():
        for column in columns:
            column.take_in(posts, declared)
    kinds = [column.kind for column in columns]
    for posts in extras():
        for at, column in enumerate(columns):
            if kinds[at] != pa.string() and column.values(posts, kinds[at]) is None:
                kinds[at] = pa.string()
    return list(zip(columns, kinds, strict=True))


def _columns_in(extras: Callable[[], Iterator[_Cells]], declared: list[str]) -> list[_Column]:
    """`Brand` in one file and `brand` in another are one column; in the same file, two."""
    keys = dict.fromkeys(key for posts in extras() for key in posts.keys)
    keys |= dict.fromkeys(declared)  # A column of nothing but nulls is in no post.
    columns: list[_Column] = []

    def occur_together(first: _Column, second: _Column) -> bool:
        pairs = ((posts.texts(first.keys), posts.texts(second.keys)) for posts in extras())
        return any(pc.and_(one.is_valid(), other.is_valid()).true_count for one, other in pairs)

    for key in keys:
        new = _Column([key])
        namesakes = (one for one in columns if one.keys[0].casefold() == key.casefold())
        same = next((one for one in namesakes if not occur_together(one, new)), None)
        if same:
            same.keys.append(key)
        else:
            columns.append(new)
    return columns
