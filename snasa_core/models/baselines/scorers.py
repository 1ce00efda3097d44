"""Fitted scikit-learn estimators as plain arrays, since a model folder holds no pickle.

`layers` and `forest` each make such a scorer, and `score` gives its probabilities.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse, special

from snasa_core.models.state import State
from snasa_core.stats.calibration import softmax
from snasa_core.text.ragged import kernel

_LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "softmax": softmax,
    "sigmoids": lambda logits: softmax(special.log_expit(logits)),  # This is one-vs-rest.
}
# These are the columns of a forest's nodes. The feature is negative at a leaf.
_FEATURE = 0
_LEFT = 1
_RIGHT = 2


def layers(weights: list[np.ndarray], biases: list[np.ndarray], link: str = "softmax") -> State:
    """Dense layers with ReLUs between them. A single output is the log-odds of the second class."""
    arrays = {f"weights{i}": one.astype(np.float32) for i, one in enumerate(weights)}
    arrays |= {f"bias{i}": one.astype(np.float32) for i, one in enumerate(biases)}
    return State({"layers": len(weights), "link": link}, arrays)


def forest(fitted: Any) -> State:
    """A random forest, with the nodes of all its trees in one table."""
    trees = [one.tree_ for one in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    nodes = [
        np.column_stack([tree.feature, tree.children_left + root, tree.children_right + root])
        for tree, root in zip(trees, roots, strict=True)
    ]
    arrays = {
        "roots": roots,
        "nodes": np.concatenate(nodes).astype(np.int32),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "shares": np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32),
    }
    return State({"trees": len(trees)}, arrays)


def score(scorer: State, rows: sparse.csr_array) -> np.ndarray:
    """(row, class) probabilities."""
    if "trees" in scorer.values:
        return _score_forest(scorer, rows)
    return _score_layers(scorer, rows)


def _score_layers(scorer: State, rows: sparse.csr_array) -> np.ndarray:
    outputs: Any = rows
    for layer in range(scorer.values["layers"]):
        if layer > 0:
            outputs = np.maximum(outputs, 0)
        outputs = outputs @ scorer.arrays[f"weights{layer}"] + scorer.arrays[f"bias{layer}"]
    if outputs.shape[1] == 1:
        return softmax(np.hstack([np.zeros_like(outputs), outputs]))
    return _LINKS[scorer.values["link"]](outputs)


def _score_forest(scorer: State, rows: sparse.csr_array) -> np.ndarray:
    votes = _walk(
        values=rows.data.astype(np.float32),
        columns=rows.indices.astype(int),
        offsets=rows.indptr.astype(int),
        width=rows.shape[1],
        **scorer.arrays,
    )
    votes += 1e-3  # No class is ruled out, since its logit would be infinite.
    return votes / votes.sum(axis=1, keepdims=True)


@kernel
def _walk(
    values: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    width: int,
    roots: np.ndarray,
    nodes: np.ndarray,
    thresholds: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Send each sparse row down every tree, and average the classes' shares at its leaves."""
    votes = np.zeros((len(offsets) - 1, shares.shape[1]))
    dense = np.zeros(width, np.float32)
    for row in range(len(votes)):
        filled = columns[offsets[row] : offsets[row + 1]]
        dense[filled] = values[offsets[row] : offsets[row + 1]]
        for node in roots:
            while nodes[node, _FEATURE] >= 0:
                goes_left = dense[nodes[node, _FEATURE]] <= thresholds[node]
                node = nodes[node, _LEFT if goes_left else _RIGHT]
            for label in range(shares.shape[1]):
                votes[row, label] += shares[node, label]
        dense[filled] = 0
    return votes / len(roots)
