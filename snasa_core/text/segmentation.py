"""Morphological segmentation. Morfessor learns the morphs; a word is cut at its likeliest ones."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import regex

from snasa_core.errors import SnasaError

LONGEST_WORD = 40  # in graphemes; longer strings are not words, and are left whole
_LONGEST_MORPH = 20
_UNKNOWN_COST = 20.0  # per grapheme; dearer than any morph seen once in 400 million

# A base letter with its combining marks, and with any consonants that a virama binds to it.
_graphemes = regex.compile(r"\P{M}(?:\p{M}*\p{ccc=Virama}\p{L}|\p{M})*|\p{M}+").findall
_is_word = regex.compile(r"[\p{L}\p{M}]{3,}").fullmatch


@dataclass(frozen=True, eq=False)
class Segmenter:
    """`costs` holds each morph's negative log probability. Without morphs, words stay whole."""

    costs: dict[str, float]

    def __call__(self, word: str) -> list[str]:
        """The cheapest cut into morphs, by Viterbi search. The parts join back to the word."""
        atoms = _atoms(word) if self.costs else []
        if not atoms:
            return [word]
        best = [(0.0, 0)]  # for each prefix: its cost, and where its last morph starts
        for end in range(1, len(atoms) + 1):
            morph, choice = "", (math.inf, 0)
            for start in range(end - 1, max(end - _LONGEST_MORPH, 0) - 1, -1):
                morph = atoms[start] + morph
                cost = best[start][0] + self.costs.get(morph, _UNKNOWN_COST * (end - start))
                if cost <= choice[0]:  # a tie keeps a run of unknown letters in one piece
                    choice = (cost, start)
            best.append(choice)
        morphs, end = [], len(atoms)
        while end:
            start = best[end][1]
            morphs.append("".join(atoms[start:end]))
            end = start
        return morphs[::-1]


def learn_morphs(frequencies: Mapping[str, float], most: int, seed: int) -> dict[str, float]:
    """Train Morfessor on the `most` frequent words; the seed settles ties."""
    import morfessor

    words = sorted(word for word in frequencies if _atoms(word))
    random.Random(seed).shuffle(words)
    words = sorted(words, key=lambda word: -frequencies[word])[:most]
    if len(words) < 2:
        return {}
    morfessor.utils.show_progress_bar = False
    model = morfessor.BaselineModel()
    model.load_data((1, tuple(_atoms(word))) for word in words)
    state = random.getstate()  # Morfessor draws from the global generator
    random.seed(seed)
    try:
        model.train_batch(max_epochs=3)
    finally:
        random.setstate(state)
    return _costs(model)


def read_morphs(file: Path) -> dict[str, float]:
    """The morphs of one of indic-nlp-library's Morfessor models, read as that library does."""
    import morfessor

    try:
        return _costs(morfessor.MorfessorIO().read_any_model(str(file)))
    except (ValueError, OSError, AttributeError) as error:
        raise SnasaError(
            f"{file} is not a Morfessor model ({error}). Download the indic-nlp resources again, "
            "or remove `indic_resources` from snasa.toml."
        ) from error


def _atoms(word: str) -> list[str]:
    """A word's graphemes, or nothing if it is not to be segmented."""
    atoms = _graphemes(word) if _is_word(word) else []
    return atoms if len(atoms) <= LONGEST_WORD else []


def _costs(model: Any) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for atoms, count in model.get_constructions():
        counts["".join(atoms)] += count
    total = counts.total()
    return {morph: round(math.log(total / count), 4) for morph, count in counts.items()}
