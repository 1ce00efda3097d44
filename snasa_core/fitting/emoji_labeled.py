"""emoji_labeled: the training rows, now with those that their emoji label."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from snasa_core.base.errors import SnasaError
from snasa_core.data.posts import class_counts, with_column
from snasa_core.fitting.preparation import Preparation, Setup, Tables, classes_of
from snasa_core.readers.emoji_file import read_map
from snasa_core.stats.metrics import positions
from snasa_core.text import emoji_map
from snasa_core.text.words import Words

MAP = pa.schema(
    {"emoji": pa.string(), "label": pa.string(), "rows": pa.int64(), "agreement": pa.float64()}
)
FOLDS = 5
# Gives each emoji's class, from the positions of the labelled rows that it may learn on.
type MapFinder = Callable[[np.ndarray], dict[str, str]]


class EmojiFacts(BaseModel):
    emoji_in_map: int
    rows_labelled: int
    labels_overwritten: int
    weight_of_each: float
    agreement: float | None  # with the given labels, out of fold
    agreement_rows: int
    classes: dict[str, int]


def label_by_emoji(tables: Tables, setup: Setup) -> tuple[Tables, EmojiFacts]:
    train, classes = tables["train"], classes_of(tables)
    words = Words.split(train["clean"])
    emoji = emoji_map.only_emoji(words)
    truth = positions(train["label"], classes)
    labelled = np.flatnonzero(truth >= 0)
    find_map = _map_finder(setup, emoji, truth, classes)
    meaning = find_map(labelled)
    guessed = emoji_map.label_by_emoji(emoji, meaning)

    # The emoji are hidden in such a row, or the model would learn nothing else from it.
    hidden = emoji_map.hide_emoji(words)
    by_emoji = guessed["label"].is_valid().to_numpy() & _has_a_word(hidden)
    if setup.settings.emoji.overwrite:
        by_emoji &= positions(guessed["label"], classes) != truth
        by_emoji &= train["label_source"].to_numpy() != "review"
    else:
        by_emoji &= truth < 0
    by_people = (truth >= 0) & ~by_emoji & ~train["helper"].to_numpy()
    weight = min(1.0, by_people.sum() / max(by_emoji.sum(), 1))
    changes = {
        "clean": hidden.join(),
        "label": guessed["label"],
        "label_source": "emoji",
        "weight": np.nextafter(np.float32(weight), np.float32(0)) if weight < 1 else np.float32(1),
    }
    rows = train.append_column("emoji", guessed["emoji"])
    for name, values in changes.items():
        column = pc.if_else(by_emoji, values, train[name]).cast(train[name].type)
        rows = with_column(rows, name, column)

    folds = train["near_key"].to_numpy()[labelled] % FOLDS
    judged = agreed = 0
    for fold in range(FOLDS):  # Each row is judged by a map that was learned without it.
        some = labelled[folds == fold]
        guesses = emoji_map.label_by_emoji(emoji.take(some), find_map(labelled[folds != fold]))
        judged += len(some) - guesses["label"].null_count
        agreed += int((positions(guesses["label"], classes) == truth[some]).sum())

    made = {
        "train": rows.filter(rows["label"].is_valid()),
        "emoji_map": _map_table(meaning, emoji.take(labelled), truth[labelled], classes),
    }
    return made, EmojiFacts(
        emoji_in_map=len(meaning),
        rows_labelled=by_emoji.sum(),
        labels_overwritten=(by_emoji & (truth >= 0)).sum(),
        weight_of_each=round(weight, 4),
        agreement=round(agreed / judged, 4) if judged else None,
        agreement_rows=judged,
        classes=class_counts(guessed["label"].filter(by_emoji)),
    )


def _has_a_word(texts: Words) -> np.ndarray:
    is_word = np.array([word[0].isalpha() for word in texts.distinct], bool)
    return texts.texts.filter(is_word[texts.texts.values]).lengths > 0


def _map_files(setup: Setup) -> list[Path]:
    choice = setup.settings.emoji.map
    return [] if choice in ("learned", "paper") else [setup.path(choice)]


def _map_finder(setup: Setup, emoji: Words, truth: np.ndarray, classes: list[str]) -> MapFinder:
    chosen = setup.settings.emoji
    if chosen.map == "learned":
        return lambda rows: emoji_map.learn_map(
            emoji.take(rows), truth[rows], classes, chosen.min_count, chosen.min_agreement
        )
    path = next(iter(_map_files(setup)), None)
    if path and not path.is_file():
        raise SnasaError(
            f'emoji.map: there is no file {path}. The choices are "learned", "paper", or a file.'
        )
    fixed = read_map(path, classes) if path else emoji_map.PAPER_MAP
    if not set(fixed.values()) & set(classes):
        raise SnasaError(
            f"emoji.map: {chosen.map} maps no emoji to any of {', '.join(classes)}. "
            'Use these labels in it, or set map = "learned".'
        )
    return lambda rows: {one: label for one, label in fixed.items() if label in classes}


def _map_table(
    meaning: dict[str, str], emoji: Words, truth: np.ndarray, classes: list[str]
) -> pa.Table:
    by_class = emoji_map.emoji_counts(emoji, truth, len(classes))
    counts = dict(zip(emoji.distinct, by_class, strict=True))
    rows = []
    for one, label in meaning.items():
        total = counts[one].sum() if one in counts else 0
        agreement = counts[one][classes.index(label)] / total if total else None
        rows.append({"emoji": one, "label": label, "rows": total, "agreement": agreement})
    return pa.Table.from_pylist(rows, MAP).sort_by([("rows", "descending")])


def emoji_labels_do_not_outweigh_given_ones(tables: Tables) -> str | None:
    """All emoji-labelled rows together weigh no more than the target's given labels."""

    def weight_of(rows: pc.Expression) -> float:
        return pc.sum(tables["train"].filter(rows)["weight"], min_count=0).as_py()

    by_emoji = weight_of(pc.field("label_source") == "emoji")
    by_people = weight_of((pc.field("label_source") != "emoji") & ~pc.field("helper"))
    return f"They weigh {by_emoji:.0f}, against {by_people:.0f}." if by_emoji > by_people else None


EMOJI_LABELED = Preparation(
    name="emoji_labeled",
    version=1,
    description=(
        "One row per labelled training text, now including those that their emoji label (paper, "
        "7.3). In these, the emoji are hidden from the model."
    ),
    run=label_by_emoji,
    reads=["train", "classes"],
    settings=lambda setup: setup.settings.emoji.model_dump(),
    files=_map_files,
    tables={"train": None, "emoji_map": MAP},
    for_training=["train"],
    facts=EmojiFacts,
    blocking=[emoji_labels_do_not_outweigh_given_ones],
)
