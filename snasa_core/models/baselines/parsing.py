"""Binary syntax trees of cleaned texts, from a spaCy dependency parser."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from snasa_core.base.errors import SnasaError, require_extra, require_parser
from snasa_core.base.progress import progress
from snasa_core.models.state import State
from snasa_core.text.ragged import Ragged
from snasa_core.text.tokens import MARKERS
from snasa_core.text.words import Words

NODE = np.dtype(
    [
        ("word", np.int32),  # -1 above the leaves
        ("up", np.int32),  # how many places on its parent is; 0 at a sentence's root
        ("right", np.bool_),  # whether it is its parent's right child
        ("height", np.int32),
    ]
)
LONGEST = 2000  # words; a longer text keeps its start and its end
_UNUSED = ["tagger", "morphologizer", "senter", "attribute_ruler", "lemmatizer", "ner"]


@dataclass(frozen=True)
class Parser:
    """A model keeps its own copy, so that its trees cannot change."""

    pipeline: Any

    @classmethod
    def named(cls, name: str) -> Self:
        require_parser(name)
        import spacy

        try:
            pipeline = spacy.load(name, exclude=_UNUSED)
        except OSError as error:
            raise SnasaError(f"{name} is not a spaCy pipeline. Name another. ({error})") from None
        if "parser" not in pipeline.pipe_names:
            raise SnasaError(f"The spaCy pipeline {name} has no parser. Choose one that has.")
        return cls(pipeline)

    def __call__(self, texts: Words) -> tuple[np.ndarray, Ragged]:
        """All the nodes, and those of each text. A sentence's are together, with its root last."""
        from spacy.tokens import Doc

        marker = np.isin(texts.distinct, MARKERS)
        kept = texts.texts.filter(~marker[texts.texts.values])
        lists = [
            one if len(one) <= LONGEST else np.append(one[: LONGEST // 2], one[-LONGEST // 2 :])
            for one in np.split(kept.values, kept.offsets[1:-1])
        ]
        docs = (Doc(self.pipeline.vocab, [texts.distinct[i] for i in one]) for one in lists)
        with self.pipeline.memory_zone():  # or its vocabulary would keep every word it meets
            parsed = self.pipeline.pipe(docs, batch_size=32)
            trees = [
                binarized(words.tolist(), [token.head.i for token in doc])
                for words, doc in zip(progress(lists, "parsing"), parsed, strict=True)
            ]
        nodes = np.concatenate(trees)
        return nodes, Ragged(np.arange(len(nodes)), np.cumsum([0, *map(len, trees)]))

    def save(self) -> State:
        content = np.frombuffer(self.pipeline.to_bytes(), np.uint8)
        return State({"config": self.pipeline.config.to_str()}, {"content": content})

    @classmethod
    def load(cls, state: State) -> Self:
        require_extra("spacy", "parser")
        import spacy

        config = spacy.util.load_config_from_str(state.values["config"])
        pipeline = spacy.util.load_model_from_config(config)
        return cls(pipeline.from_bytes(state.arrays["content"].tobytes()))


def binarized(words: list[int], heads: list[int]) -> np.ndarray:
    """A head takes in its dependents on the right and then on the left, the nearest first."""
    below: list[list[int]] = [[] for _ in words]
    for i, head in enumerate(heads):
        if head != i:
            below[head].append(i)
    nodes: list[list[int]] = []

    def join(left: int, right: int) -> int:
        for side, child in enumerate((left, right)):
            nodes[child][1:3] = len(nodes) - child, side
        nodes.append([-1, 0, 0, max(nodes[left][3], nodes[right][3]) + 1])
        return len(nodes) - 1

    for root in (i for i, head in enumerate(heads) if head == i):
        top = {}
        for i in reversed(list(_downwards(root, below))):
            nodes.append([words[i], 0, 0, 0])
            top[i] = len(nodes) - 1
            for child in (one for one in below[i] if one > i):
                top[i] = join(top[i], top[child])
            for child in (one for one in reversed(below[i]) if one < i):
                top[i] = join(top[child], top[i])
    return np.array(list(map(tuple, nodes)), NODE)


def _downwards(root: int, below: list[list[int]]) -> Iterator[int]:
    waiting = [root]
    while waiting:
        yield (i := waiting.pop())
        waiting += below[i]
