"""Our training against the textbook trainer's, on one device.

A task has a `language`, and `train` and `dev` rows with `text` and `label`.
"""

import logging
import time

import numpy as np
import textbook

from snasa_core.fitting.examples import examples
from snasa_core.fitting.pairs import pairs_of
from snasa_core.fitting.recipe import fit_model
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural import loop
from snasa_core.readers.labels import ordered
from snasa_core.settings.model import ModelSettings
from snasa_core.text.lexicon import Lexicon


def show(work, own, peer, theirs, unit):
    ratio = theirs / own if unit == "s" else own / theirs
    own, theirs = (f"{x:,.1f} s" if unit == "s" else f"{x:,.0f}/s" for x in (own, theirs))
    print(f"| {work} | {own} | {peer} | {theirs} | {ratio:.1f}x |", flush=True)


def fit(task, **settings):
    """The model, and after each epoch the seconds since the raw text and the dev macro-F1."""
    told = []
    handler = logging.Handler()
    handler.emit = told.append
    loop.log.addHandler(handler)
    loop.log.setLevel(logging.DEBUG)
    start = time.time()
    classes = ordered(task.train.label)
    model = fit_model(*_rows(task), classes, [task.language], ModelSettings(**settings))
    loop.log.removeHandler(handler)
    return model, [(record.created - start, record.args[2]) for record in told]


def textbook_history(task, device):
    """The rows of `textbook.epochs`, until two epochs have been worse than the best."""
    history = []
    for reached in textbook.epochs(task, device):
        history.append(reached)
        print("textbook: {:.1f} s, {:.0f} pairs/s, macro-F1 {:.4f}".format(*reached), flush=True)
        scores = [score for _, _, score in history]
        if len(scores) - np.argmax(scores) > 2:
            break
    return history


def pairs(task, device, theirs, **training):
    """Against the textbook's pairs a second, which leave out its preparing and its dev scores."""
    _, epochs = fit(task, kind="snasa-paper", training={"device": device} | training)
    data = TrainingData.of(ordered(task.train.label), *_rows(task), 0, Lexicon.of())
    rounds = np.bincount(pairs_of(data, ModelSettings(kind="snasa-paper"))["round"])
    done = np.resize(rounds, len(epochs)).cumsum()
    seconds, scores = np.transpose(epochs)
    print(f"snasa-paper: {len(epochs)} epochs, best macro-F1 {scores.max():.4f}")
    rates = {"the first epoch, from raw text": done[0] / seconds[0]}
    if len(epochs) > 1:
        rates["every epoch, from raw text"] = done[-1] / seconds[-1]
        rates["the later epochs"] = (done[-1] - done[0]) / (seconds[-1] - seconds[0])
    for part, own in rates.items():
        show(f"`snasa-paper` trains, in pairs: {part}", own, "textbook", theirs, "/s")


def race(task, device, history):
    """From raw text to the textbook's best dev score."""
    theirs, _, best = max(history, key=lambda row: row[2])
    _, epochs = fit(task, kind="snasa", training={"device": device})
    print("snasa:", ", ".join(f"{score:.4f} at {seconds:.2f} s" for seconds, score in epochs))
    own = next((seconds for seconds, score in epochs if score >= best), np.inf)
    show(f"`snasa` trains to dev macro-F1 {100 * best:.1f}", own, "textbook", theirs, "s")


def _rows(task):
    parts = (examples(part.text, part.label, task.language) for part in (task.train, task.dev))
    return [part.sort_by("text_key") for part in parts]
