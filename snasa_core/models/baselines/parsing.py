"""Binary syntax trees of cleaned texts for MV-RNN, made from a spaCy parser's dependencies.

The trees are one flat array of NODE records, in which every node comes before its parent.
"""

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
        ("word", np.int32),  # It is -1 above the leaves.
        ("up", np.int32),  # The parent is this many places further on. It is 0 at a root.
        ("right", np.bool_),  # It is true for the right child of its parent.
        ("height", np.int32),
    ]
)
LONGEST = 2000  # A text of more words keeps its start and its end.
_UNUSED = ["tagger", "morphologizer", "senter", "attribute_ruler", "lemmatizer", "ner"]


@dataclass(slots=True)
class _Node:
    """A NODE while its tree is being built."""

    word: int
    up: int = 0
    right: bool = False
    height: int = 0


@dataclass(frozen=True)
class Parser:
    """A spaCy pipeline. A model stores its own copy, so that its trees cannot change."""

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

        is_marker = np.isin(texts.distinct, MARKERS)
        kept = texts.texts.filter(~is_marker[texts.texts.values])
        lists = [_shortened(words) for words in np.split(kept.values, kept.offsets[1:-1])]
        docs = (Doc(self.pipeline.vocab, [texts.distinct[i] for i in one]) for one in lists)
        # Outside a memory zone, spaCy's vocabulary would keep every word that it meets.
        with self.pipeline.memory_zone():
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


def _shortened(words: np.ndarray) -> np.ndarray:
    if len(words) <= LONGEST:
        return words
    return np.append(words[: LONGEST // 2], words[-LONGEST // 2 :])


def binarized(words: list[int], heads: list[int]) -> np.ndarray:
    """Turn a text's dependencies into NODE records. A sentence's root is its own head.

    A head takes in its dependents on the right and then on the left, the nearest first.
    """
    roots = []
    dependents: list[list[int]] = [[] for _ in words]
    for position, head in enumerate(heads):
        if head == position:
            roots.append(position)
        else:
            dependents[head].append(position)
    nodes: list[_Node] = []

    def add(node: _Node) -> int:
        nodes.append(node)
        return len(nodes) - 1

    def join(left: int, right: int) -> int:
        parent = add(_Node(word=-1, height=max(nodes[left].height, nodes[right].height) + 1))
        nodes[left].up = parent - left
        nodes[right].up = parent - right
        nodes[right].right = True
        return parent

    # For each word, this has the node that spans it and all its dependents.
    phrase_of: dict[int, int] = {}
    for root in roots:
        for head in reversed(list(_downwards(root, dependents))):
            phrase = add(_Node(words[head]))
            for dependent in dependents[head]:
                if dependent > head:
                    phrase = join(phrase, phrase_of[dependent])
            for dependent in reversed(dependents[head]):
                if dependent < head:
                    phrase = join(phrase_of[dependent], phrase)
            phrase_of[head] = phrase
    return np.array([(node.word, node.up, node.right, node.height) for node in nodes], NODE)


def _downwards(root: int, dependents: list[list[int]]) -> Iterator[int]:
    """A sentence's words, with every head before its dependents."""
    waiting = [root]
    while waiting:
        position = waiting.pop()
        yield position
        waiting += dependents[position]
