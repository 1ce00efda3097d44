"""Honest probabilities from a stored version, which never come from rows that it learned."""

from dataclasses import dataclass
from io import BytesIO
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snasa_core.data.taking import take
from snasa_core.models.inputs import BY_PEOPLE, TrainingData
from snasa_core.models.model import Model
from snasa_core.project.lake import Lake, Part

# These files lie beside a version's model, and never leave the lake.
SEEN = "seen.npz"  # the keys of its training rows
HELD_OUT = "dev.parquet"  # its dev rows and the rows of its folds

TEST_ROWS, DEV_ROWS, CROSS_VALIDATION = "test rows", "dev rows", "cross-validation"
_KEPT = ["corpus", "id", "text", "clean", "mixing", "text_key", "near_key"]


@dataclass(frozen=True)
class Seen:
    """What a version learned from."""

    groups: np.ndarray  # near-duplicate keys
    groups_by_people: np.ndarray  # the same, without rows that emoji or a teacher labelled
    texts: np.ndarray  # text keys, which also find the rows of a regrouped template
    texts_by_people: np.ndarray

    @classmethod
    def of(cls, train: pa.Table, teacher: "Seen | None" = None) -> Self:
        """A student knows what its teacher saw."""
        by_people = train.filter(pc.field("label_source").isin(BY_PEOPLE))
        keys = [rows[key] for key in ("near_key", "text_key") for rows in (train, by_people)]
        if teacher:
            keys = list(map(np.union1d, keys, vars(teacher).values()))
        return cls(*map(np.unique, keys))

    @classmethod
    def read(cls, lake: Lake, folder: str) -> Self:
        with lake.open(f"{folder}/{SEEN}") as file, np.load(file) as stored:
            nothing = np.empty(0, np.int64)  # release 0.1 stored no text keys
            texts = (stored.get(name, nothing) for name in ("texts", "texts_by_people"))
            return cls(stored["all"], stored["by_people"], *texts)

    def content(self) -> bytes:
        file = BytesIO()
        np.savez(
            file,
            all=self.groups,
            by_people=self.groups_by_people,
            texts=self.texts,
            texts_by_people=self.texts_by_people,
        )
        return file.getvalue()

    def includes(self, rows: pa.Table) -> np.ndarray:
        return np.isin(rows["near_key"], self.groups) | np.isin(rows["text_key"], self.texts)

    def includes_labels_of(self, rows: pa.Table) -> np.ndarray:
        """As `includes`, but only where a person gave the label that it learned."""
        in_group = np.isin(rows["near_key"], self.groups_by_people)
        return in_group | np.isin(rows["text_key"], self.texts_by_people)


def held_out_content(model: Model, data: TrainingData, rows: pa.Table) -> bytes:
    """The HELD_OUT file of a model that was just fitted. `rows` are those of `data`.

    A row is judged by the label that it came with. A review corrects only the rows that a model
    got wrong, so corrected labels would flatter it.
    """
    positions = data.held_out_rows if model.about.measured else np.empty(0, np.int64)
    probabilities = [] if model.held_out is None else list(model.held_out)
    rows = take(rows, positions)
    table = (
        rows.select(_KEPT)
        .append_column("label", rows["given_label"])
        .append_column("in_fold", pa.array(~data.dev[positions]))
        .append_column("probabilities", pa.array(probabilities, pa.list_(pa.float64())))
    )
    file = BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def read_held_out(lake: Lake, folder: str) -> pa.Table:
    """Release 0.1 stored dev rows alone, and of them only `text`, `label` and the two keys."""
    return lake.read_part(Part(path=f"{folder}/{HELD_OUT}", rows=0))


def method_of(held_out: pa.Table) -> str:
    """How these held-out rows were kept from the model."""
    folded = "in_fold" in held_out.column_names and pc.any(held_out["in_fold"]).as_py()
    return CROSS_VALIDATION if folded else DEV_ROWS


@dataclass(frozen=True)
class Judge:
    model: Model
    seen: Seen
    held_out: pa.Table

    @classmethod
    def read(cls, lake: Lake, folder: str, model: Model) -> Self:
        return cls(model, Seen.read(lake, folder), read_held_out(lake, folder))

    def probabilities(self, rows: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the rows that it can be judged on, and (row, class) probabilities for all.

        A row whose label it never saw is scored now. One that it trained on gets the probabilities
        of the fold that left it out. Where there was no such fold, the probabilities are NaN.
        """
        found = np.full((len(rows), len(self.model.classes_)), np.nan)
        if "probabilities" in self.held_out.column_names:
            at = pc.index_in(rows["text_key"], self.held_out["text_key"].combine_chunks())
            stored = pc.list_flatten(self.held_out["probabilities"].take(at.drop_null()))
            found[at.is_valid().to_numpy()] = stored.to_numpy().reshape(-1, found.shape[1])
        new = np.isnan(found[:, 0]) & ~self.seen.includes_labels_of(rows)
        found[new] = self.model.predict_proba(rows["text"].filter(new))
        return ~np.isnan(found[:, 0]), found
