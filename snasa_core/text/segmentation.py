"""Morphological segmentation. Morfessor learns the morphs; a word is cut at its likeliest ones."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from snasa_core.base.errors import SnasaError
from snasa_core.text.characters import LETTER, MARK, TYPE, VIRAMA, decode, table_for
from snasa_core.text.index import SEED, Index, extend, position
from snasa_core.text.pieces import Pieces
from snasa_core.text.ragged import kernel

LONGEST_WORD = 40  # in graphemes; longer strings are not words, and are left whole
_UNKNOWN_COST = 20.0  # per grapheme; dearer than any morph seen once in 400 million


@dataclass(frozen=True)
class Segmenter:
    """Cuts words into morphs. If it knows none, words stay whole.

    It knows morphs only by their keys. Models store it, and in a script without spaces a morph can
    be somebody's whole post.
    """

    morphs: Index
    costs: np.ndarray  # each morph's negative log probability

    @classmethod
    def of(cls, costs: Mapping[str, float]) -> Self:
        keys = Pieces.whole(pa.array(list(costs), pa.string())).keys()
        return cls(Index(keys), np.array(list(costs.values()), float))

    def __call__(self, words: Pieces) -> Pieces:
        """The cheapest cut of each word into morphs, by Viterbi search."""
        atoms = _atoms(words)
        starts, ends, offsets = _viterbi(
            atoms.data, atoms.starts, atoms.ends, atoms.offsets, self.morphs.slots, self.costs
        )
        return Pieces(atoms.data, starts, ends, offsets)


def learn_morphs(
    frequencies: Mapping[str, float], most: int, seed: int, epochs: int = 3
) -> dict[str, float]:
    """Train Morfessor on the `most` frequent words; the seed settles ties."""
    import morfessor

    words = sorted(frequencies)
    random.Random(seed).shuffle(words)
    words.sort(key=lambda word: -frequencies[word])
    atoms = _atoms(Pieces.whole(pa.array(words[: 2 * most], pa.string()))).lists()
    chosen = [tuple(one) for one in atoms if len(one) > 1][:most]
    if len(chosen) < 2:
        return {}
    morfessor.utils.show_progress_bar = False
    model = morfessor.BaselineModel()
    model.load_data((1, one) for one in chosen)
    state = random.getstate()  # Morfessor draws from the global generator.
    random.seed(seed)
    try:
        model.train_batch(max_epochs=epochs)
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


def _atoms(words: Pieces) -> Pieces:
    """Each word's graphemes. They are Morfessor's atoms: no cut goes through one."""
    starts, ends, offsets = _graphemes(words.data, words.starts, words.ends, table_for(words.data))
    return Pieces(words.data, starts, ends, offsets)


def _costs(model: Any) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for atoms, count in model.get_constructions():
        counts["".join(atoms)] += count
    total = counts.total()
    return {morph: round(math.log(total / count), 4) for morph, count in counts.items()}


@kernel
def _graphemes(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut words into graphemes: a letter, its combining marks, and consonants bound by a virama.

    What is not a word of three characters or more stays in one piece.
    """
    edges, offsets = (
        np.empty(len(data) + len(starts) + 1, np.int32),
        np.zeros(len(starts) + 1, np.int64),
    )
    count = 0
    for word in range(len(starts)):
        at, before, letters, others = starts[word], 0, 0, 0
        edges[count] = at
        count += 1
        while at < ends[word]:
            code, following = decode(data, at)
            char_type = table[code, TYPE]
            if char_type >= LETTER and letters and before != VIRAMA:
                edges[count] = at
                count += 1
            letters, others = letters + 1, others + (char_type < MARK)
            at, before = following, char_type
        if others or letters < 3 or count - offsets[word] > LONGEST_WORD:
            count = offsets[word] + 1
        offsets[word + 1] = count
    edges[count] = len(data)
    return edges[:count], edges[1 : count + 1], offsets


@kernel
def _viterbi(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    offsets: np.ndarray,
    slots: np.ndarray,
    costs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    firsts, lasts, cuts = np.empty_like(starts), np.empty_like(ends), np.zeros_like(offsets)
    # For a word's rest from each grapheme on, `best` is its cost and `stop` its first morph's end.
    best, stop, count = np.zeros(LONGEST_WORD + 1), np.zeros(LONGEST_WORD + 1, np.int64), 0
    for word in range(len(offsets) - 1):
        first, size = offsets[word], offsets[word + 1] - offsets[word]
        best[size] = 0
        for start in range(size - 1, -1, -1):
            key, best[start] = SEED, np.inf
            for end in range(start + 1, size + 1):
                key = extend(key, data, starts[first + end - 1], ends[first + end - 1])
                morph = position(slots, key)
                cost = best[end] + (costs[morph] if morph >= 0 else _UNKNOWN_COST * (end - start))
                # The longer morph wins a tie, which keeps a run of unknown letters in one piece.
                if cost < best[start] + 1e-9:
                    best[start], stop[start] = cost, end
        start = 0
        while start < size:
            firsts[count], lasts[count] = starts[first + start], ends[first + stop[start] - 1]
            start, count = stop[start], count + 1
        cuts[word + 1] = count
    return firsts[:count], lasts[:count], cuts
