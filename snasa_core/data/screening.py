"""Tell when labels that arrive together look shuffled or swapped.

A matrix counts rows by (their label, the model's label). `expected` is the model's own on rows
that it did not learn from, which shows how far honest labels agree with it.
"""

from itertools import combinations

import numpy as np

SIZEABLE = 100  # labelled rows
_FEWEST_OF_A_CLASS = 10
_NEARLY_ALL = 0.98
_SURE = 2.5  # standard errors
_SURE_AMONG_MANY = 3.5  # for one file of a batch, where each file is another chance to be wrong


def suspicion(matrix: np.ndarray, expected: np.ndarray, classes: list[str]) -> str | None:
    """Why these labels are not to be trusted, or None if nothing speaks against them."""
    if matrix.sum() < SIZEABLE:
        return None
    return _swapped(matrix, classes, _SURE) or _shuffled(matrix, expected)


def audit_suspicion(matrix: np.ndarray, classes: list[str]) -> str | None:
    """Only a swap speaks against an audit, whose job is to show that a model no longer works."""
    swapped = _swapped(matrix, classes, _SURE)
    return f"its labels {swapped}" if swapped else None


def suspects(
    matrices: dict[str, np.ndarray], expected: np.ndarray, classes: list[str]
) -> dict[str, str]:
    """The files of one batch that are not to be trusted, each with the reason.

    The batch is judged as a whole, so that no size of file is too small. Each file is judged too,
    so that good files neither hide a bad one nor are quarantined for it.
    """
    if sum(matrix.sum() for matrix in matrices.values()) < SIZEABLE:
        return {}
    found = {}
    for file, matrix in matrices.items():
        alone = suspicion(matrix, expected, classes) or _swapped(matrix, classes, _SURE_AMONG_MANY)
        if alone:
            found[file] = f"its labels {alone}"
    # The batch is judged again without the files just found, which could mask a second fault.
    rest = [file for file in matrices if file not in found]
    for batch in (list(matrices), rest):
        unclear = [file for file in batch if file not in found and not _agrees(matrices[file])]
        if not unclear:
            break
        pooled = np.sum([matrices[file] for file in batch], axis=0)
        together = suspicion(pooled, expected, classes)
        if together:
            reason = f"it arrived in a batch of {len(batch):,} files, whose labels {together}"
            found |= dict.fromkeys(unclear, reason)
    return found


def _swapped(matrix: np.ndarray, classes: list[str], standard_errors: float) -> str | None:
    """Name two classes that the model takes for each other more often than for themselves."""
    for a, b in combinations(_sizeable_classes(matrix), 2):
        crossed = matrix[a, b] + matrix[b, a]
        straight = matrix[a, a] + matrix[b, b]
        both_ways = matrix[a, b] > matrix[a, a] and matrix[b, a] > matrix[b, b]
        if both_ways and crossed - straight > standard_errors * np.sqrt(crossed + straight):
            return f"{classes[a]} and {classes[b]} look swapped"
    return None


def _shuffled(matrix: np.ndarray, expected: np.ndarray) -> str | None:
    """Say so if the labels agree with the model no better than chance.

    A weak model agrees little with honest labels too, so they must also fall short of its usual
    recall.
    """
    if _confirms_one_guess(matrix):
        return None
    recall, chance, error = _agreement(matrix)
    present = _sizeable_classes(matrix)
    # One more right and one more wrong row keep a handful of held-out rows from seeming certain.
    sizes = expected.sum(axis=1)[present] + 2
    recalls = (expected[present, present] + 1) / sizes
    usual = recalls.mean()
    usual_error = np.sqrt(np.sum(recalls * (1 - recalls) / sizes)) / len(present)
    like_chance = recall <= min(chance + _SURE * error, (chance + usual) / 2)
    below_usual = usual - recall > np.hypot(_SURE * error, usual_error)
    if like_chance and below_usual:
        return (
            f"agree with the promoted model no better than chance (a mean recall over the classes "
            f"of {recall:.0%}, where chance gives {chance:.0%} and its held-out rows "
            f"{usual:.0%})"
        )
    return None


def _confirms_one_guess(matrix: np.ndarray) -> bool:
    """Whether the model gives nearly all the rows one class, which is their commonest label too.

    So it is when people check the posts that it calls negative. Recall then equals chance, however
    good their labels are.
    """
    guesses = matrix.sum(axis=0)
    is_commonest = guesses.argmax() == matrix.sum(axis=1).argmax()
    return bool(is_commonest and guesses.max() >= _NEARLY_ALL * guesses.sum())


def _agrees(matrix: np.ndarray) -> bool:
    """Whether the labels are clearly right: better than chance, and so for every class."""
    recall, chance, error = _agreement(matrix)
    used = np.flatnonzero(matrix.sum(axis=1))
    mostly_own = matrix[used].argmax(axis=1) == used
    return bool(recall > chance + _SURE * error and mostly_own.all())


def _agreement(matrix: np.ndarray) -> tuple[float, float, float]:
    """Mean recall, what chance would give, and the standard error of that.

    By recall, a file that is mostly one class does not agree by luck. Under chance, a class's
    recall is how often the model gives that class at all.
    """
    present = _sizeable_classes(matrix)
    sizes = matrix.sum(axis=1)
    recall = np.mean(matrix[present, present] / sizes[present])
    given = matrix.sum(axis=0)[present] / sizes.sum()
    chance = given if len(present) > 1 else np.array([1 / len(matrix)])
    error = np.sqrt(np.sum(chance * (1 - chance) / sizes[present])) / len(present)
    return recall, chance.mean(), error


def _sizeable_classes(matrix: np.ndarray) -> np.ndarray:
    """The classes with enough rows to be judged, or else the largest ones."""
    sizes = matrix.sum(axis=1)
    return np.flatnonzero(sizes >= min(_FEWEST_OF_A_CLASS, sizes.max()))
