"""scikit-learn's fitted models as plain arrays, since a model folder holds no pickle."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse, special

from snasa_core.models.state import State
from snasa_core.stats.calibration import softmax
from snasa_core.text.ragged import kernel

_LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "softmax": softmax,
    "sigmoids": lambda logits: softmax(special.log_expit(logits)),  # one against the rest
}


def layers(weights: list[np.ndarray], biases: list[np.ndarray], link: str = "softmax") -> State:
    """Dense layers with ReLUs between them. A single output is the log-odds of the second class."""
    arrays = {f"weights{i}": one.astype(np.float32) for i, one in enumerate(weights)}
    arrays |= {f"bias{i}": one.astype(np.float32) for i, one in enumerate(biases)}
    return State({"layers": len(weights), "link": link}, arrays)


def forest(fitted: Any) -> State:
    trees = [one.tree_ for one in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    # (node, 3): the feature that it tests, which is negative at a leaf, and its children.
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
    if "trees" in scorer.values:
        parts = rows.data.astype(np.float32), rows.indices.astype(int), rows.indptr.astype(int)
        votes = _walk(*parts, rows.shape[1], **scorer.arrays) + 1e-3  # no class is ruled out
        return votes / votes.sum(axis=1, keepdims=True)
    found: Any = rows
    for i in range(scorer.values["layers"]):
        found = np.maximum(found, 0) if i else found
        found = found @ scorer.arrays[f"weights{i}"] + scorer.arrays[f"bias{i}"]
    if found.shape[1] == 1:
        return softmax(np.hstack([np.zeros_like(found), found]))
    return _LINKS[scorer.values["link"]](found)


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
    votes, dense = np.zeros((len(offsets) - 1, shares.shape[1])), np.zeros(width, np.float32)
    for row in range(len(votes)):
        filled = columns[offsets[row] : offsets[row + 1]]
        dense[filled] = values[offsets[row] : offsets[row + 1]]
        for node in roots:
            while nodes[node, 0] >= 0:
                node = nodes[node, 1 if dense[nodes[node, 0]] <= thresholds[node] else 2]
            for label in range(shares.shape[1]):
                votes[row, label] += shares[node, label]
        dense[filled] = 0
    return votes / len(roots)
