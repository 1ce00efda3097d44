"""Sentence pairs for siamese training (paper, 7.1 and 7.3).

Pairs are laid out in blocks that share sentences. A block is one training step, so a sentence is
encoded once for all of its pairs. A round is one pass over the anchors, or over a share of very
many, and epochs take the rounds in turn. The table grows linearly with the number of anchors.
"""

import numpy as np
import pyarrow as pa

ROUNDS = 4  # at least
MOST_ANCHORS = 50_000  # in a round
EACH = 4  # positives per anchor and round, and as many negatives
TRIES = 12  # partners drawn for a sentence from its own side of a block
BASES = ["class", "emoji"]
LARGEST_BLOCK, SMALLEST_BLOCK, BLOCKS_WANTED = 64, 16, 60

PAIRS = pa.schema(
    {
        "round": pa.int16(),
        "block": pa.int32(),
        "left": pa.int32(),
        "right": pa.int32(),
        "y": pa.int8(),
        "basis": pa.dictionary(pa.int8(), pa.string()),
    }
)


def make_pairs(
    labels: np.ndarray,
    anchors: np.ndarray,
    partners: list[np.ndarray],
    seed: int,
    twins: dict[int, np.ndarray] | None = None,
) -> pa.Table:
    """Pair each anchor (poor language) with partners (rich language).

    `partners[c]` holds the rows of class `c` to draw from. `twins` gives, for an anchor that was
    labelled by its emoji, rows with the same emoji; one of them is its first positive.
    """
    rng = np.random.default_rng(seed)
    classes = len(partners)
    shares = -(-len(anchors) // MOST_ANCHORS)
    rounds, taken = max(ROUNDS, shares), -(-len(anchors) // shares)
    size = block_size(taken)
    blocks = -(-taken // size)
    seats = max(EACH, size // classes)
    # (round, block, class, seat): every class fills as many seats, and all its rows take turns.
    seated = np.stack(
        [_take_turns(rows, (rounds, blocks, seats), rng) for rows in partners], axis=2
    )
    block = np.arange(taken)[:, None] % blocks
    tables = []
    for round_ in range(rounds):
        if round_ % shares == 0:
            shuffled = np.resize(rng.permutation(anchors), (shares, taken))
        left = shuffled[round_ % shares][:, None]  # (anchor, 1)
        seat = (rng.integers(seats, size=left.shape) + np.arange(EACH)) % seats
        other = (labels[left] + rng.integers(1, classes, size=seat.shape)) % classes
        same = seated[round_, block, labels[left], seat]  # (anchor, EACH)
        different = seated[round_, block, other, seat]
        by_emoji = np.zeros(seat.shape, np.int8)
        for i, row in enumerate(left[:, 0].tolist() if twins else []):
            if twins and row in twins:
                same[i, 0], by_emoji[i, 0] = twins[row][rng.integers(len(twins[row]))], 1
        keep = same != left  # a sentence is not paired with itself
        at = np.nonzero(keep)[0]
        basis = pa.DictionaryArray.from_arrays(by_emoji[keep], BASES)
        for right, y in ((same, 1), (different, -1)):
            constant = np.ones(len(at), np.int16)
            columns = [round_ * constant, block[at, 0], left[at, 0], right[keep], y * constant]
            tables.append(pa.table([*columns, basis], names=PAIRS.names).cast(PAIRS))
    return pa.concat_tables(tables).sort_by([("round", "ascending"), ("block", "ascending")])


def block_size(rows: int) -> int:
    return int(np.clip(rows // BLOCKS_WANTED, SMALLEST_BLOCK, LARGEST_BLOCK))


def add_pairs_within(pairs: pa.Table, labels: np.ndarray, seed: int) -> pa.Table:
    """Also pair each side of a block with itself, at no cost in sentences to encode.

    If every pair crosses languages, eq. 3 has a trap: put all of one language at one point and all
    of the other at cosine m from it. Pairs within a language rule that out.
    """
    rng, tables = np.random.default_rng(seed), [pairs]
    for side in ("left", "right"):
        seats = np.unique(np.stack([pairs[name] for name in ("round", "block", side)]), axis=1)
        _, first, size = np.unique(seats[:2], axis=1, return_index=True, return_counts=True)
        at = np.repeat(np.arange(seats.shape[1]), TRIES)
        block = np.repeat(np.arange(len(size)), size)[at]
        left, right = seats[2, at], seats[2, first[block] + rng.integers(size[block])]
        same = np.flatnonzero((labels[left] == labels[right]) & (left != right))
        different = np.flatnonzero(labels[left] != labels[right])
        count = min(len(same), len(different))
        for rows, y in ((same, 1), (different, -1)):
            rows = rng.choice(rows, count, replace=False)
            columns = [*seats[:2, at[rows]], left[rows], right[rows], np.full(count, y)]
            basis = pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), BASES)
            tables.append(pa.table([*columns, basis], names=PAIRS.names).cast(PAIRS))
    return pa.concat_tables(tables).sort_by([("round", "ascending"), ("block", "ascending")])


def _take_turns(rows: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    needed = int(np.prod(shape))
    turns = [rng.permutation(rows) for _ in range(-(-needed // len(rows)))]
    return np.concatenate(turns)[:needed].reshape(shape)
