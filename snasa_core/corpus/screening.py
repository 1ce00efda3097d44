"""Tell when a new file's labels look shuffled or swapped."""

from itertools import combinations

import numpy as np

SIZEABLE = 100  # labelled rows
_FEWEST_OF_A_CLASS = 10
_SURE = 2.5  # standard errors


def suspicion(matrix: np.ndarray, classes: list[str]) -> str | None:
    """Why the labels are not to be trusted, from counts of (file's label, model's label)."""
    sizes = matrix.sum(axis=1)
    if sizes.sum() < SIZEABLE:
        return None
    present = np.flatnonzero(sizes >= min(_FEWEST_OF_A_CLASS, sizes.max()))
    for a, b in combinations(present, 2):
        crossed, straight = matrix[a, b] + matrix[b, a], matrix[a, a] + matrix[b, b]
        if crossed - straight > _SURE * np.sqrt(crossed + straight) and (
            matrix[a, b] > matrix[a, a] and matrix[b, a] > matrix[b, b]
        ):
            return f"its labels {classes[a]} and {classes[b]} look swapped"
    # Mean recall, so that a file that is mostly one class does not agree by luck. Under chance, a
    # class's recall is how often the model gives that class at all.
    recall = np.mean(matrix[present, present] / sizes[present])
    given = matrix.sum(axis=0)[present] / sizes.sum()
    chance = given if len(present) > 1 else np.array([1 / len(classes)])
    error = np.sqrt(np.sum(chance * (1 - chance) / sizes[present])) / len(present)
    if recall <= chance.mean() + _SURE * error:
        return (
            f"its labels agree with the promoted model no better than chance ({recall:.0%} "
            f"against {chance.mean():.0%})"
        )
    return None
