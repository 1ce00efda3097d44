"""emoji_labeled: the training rows, now with those that their emoji label."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import SnasaError
from snasa_core.data.posts import class_counts
from snasa_core.engine.work import Stage, Work
from snasa_core.project import Project
from snasa_core.readers.emoji_file import read_map
from snasa_core.stages.dataset.rows import EXAMPLES
from snasa_core.stages.prepare.modelling import TOWARDS_TRAINING
from snasa_core.stats.metrics import positions
from snasa_core.text import emoji_map
from snasa_core.text.words import Words

MAP = pa.schema(
    {"emoji": pa.string(), "label": pa.string(), "rows": pa.int64(), "agreement": pa.float64()}
)
FOLDS = 5


def settings(project: Project, name: str) -> object:
    chosen, path = project.model(name).emoji.model_dump(), _map_file(project, name)
    return [chosen, path and project.digest(path)]


def build(work: Work) -> None:
    work.carry(*TOWARDS_TRAINING, "test")
    classes = work.found("dataset")["classes"]
    train = work.read("train")
    words = Words.split(train["clean"])
    found, truth = emoji_map.only_emoji(words), positions(train["label"], classes)
    given = np.flatnonzero(truth >= 0)
    find_map = _map_finder(work, found, truth, classes)
    meaning = find_map(given)

    guessed = emoji_map.label_by_emoji(found, meaning)
    hidden = emoji_map.hide_emoji(words)
    wordy = np.array([word[0].isalpha() for word in hidden.distinct], bool)
    usable = hidden.texts.filter(wordy[hidden.texts.values]).lengths > 0
    by_emoji = guessed["label"].is_valid().to_numpy() & usable
    if work.project.model(work.name).emoji.overwrite:
        by_emoji &= positions(guessed["label"], classes) != truth
        by_emoji &= train["label_source"].to_numpy() != "review"
    else:
        by_emoji &= truth < 0
    people = int(((truth >= 0) & ~by_emoji & ~train["helper"].to_numpy()).sum())
    weight = min(1.0, people / max(by_emoji.sum(), 1))
    changes = {
        "clean": hidden.join(),
        "label": guessed["label"],
        "label_source": "emoji",
        "weight": np.nextafter(np.float32(weight), np.float32(0)) if weight < 1 else np.float32(1),
    }
    columns = [
        pc.if_else(by_emoji, changes[name], train[name]) if name in changes else train[name]
        for name in EXAMPLES.names
    ]
    labelled = pa.table(columns, schema=EXAMPLES).append_column("emoji", guessed["emoji"])
    work.write("train", labelled.filter(labelled["label"].is_valid()))
    work.write("emoji_map", _map_table(meaning, found.take(given), truth[given], classes))

    # Out of fold: each row is judged by a map that was learned without it.
    folds = train["near_key"].to_numpy()[given] % FOLDS
    judged = agreed = 0
    for fold in range(FOLDS):
        rows = given[folds == fold]
        guesses = emoji_map.label_by_emoji(found.take(rows), find_map(given[folds != fold]))
        judged += len(rows) - guesses["label"].null_count
        agreed += int((positions(guesses["label"], classes) == truth[rows]).sum())
    work.facts |= {
        "emoji_in_map": len(meaning),
        "rows_labelled": int(by_emoji.sum()),
        "labels_overwritten": int((by_emoji & (truth >= 0)).sum()),
        "weight_of_each": round(weight, 4),
        "agreement": round(agreed / judged, 4) if judged else None,
        "agreement_rows": judged,
        "classes": class_counts(guessed["label"].filter(by_emoji)),
    }


def _map_file(project: Project, name: str) -> Path | None:
    choice = project.model(name).emoji.map
    return None if choice in ("learned", "paper") else project.path(choice)


def _map_finder(
    work: Work, found: Words, truth: np.ndarray, classes: list[str]
) -> Callable[[np.ndarray], dict[str, str]]:
    """Gives the map, from the labelled rows that it may learn on."""
    chosen, path = work.project.model(work.name).emoji, _map_file(work.project, work.name)
    if chosen.map == "learned":
        return lambda rows: emoji_map.learn_map(
            found.take(rows), truth[rows], classes, chosen.min_count, chosen.min_agreement
        )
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
    meaning: dict[str, str], found: Words, truth: np.ndarray, classes: list[str]
) -> pa.Table:
    counts = dict(
        zip(found.distinct, emoji_map.emoji_counts(found, truth, len(classes)), strict=True)
    )
    rows = [
        {
            "emoji": one,
            "label": label,
            "rows": counts[one].sum() if one in counts else 0,
            "agreement": counts[one][classes.index(label)] / counts[one].sum()
            if one in counts
            else None,
        }
        for one, label in meaning.items()
    ]
    return pa.Table.from_pylist(rows, MAP).sort_by([("rows", "descending")])


EMOJI_LABELED = Stage("emoji_labeled", 1, build, settings)
