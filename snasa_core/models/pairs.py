"""The table of sentence pairs that a siamese network trains on (SNASA paper, 7.1 and 7.3).

An anchor is a row of the target language, and its partners are rows of a richer one, if there is
one. `left` and `right` are their positions in the training data. `y` is 1 for a pair of one class
and -1 for a pair of two.

Pairs are laid out in blocks that share sentences. A block is one training step, so a sentence is
encoded once for all of its pairs. A round is one pass over the anchors, or over a share of very
many, and epochs take the rounds in turn. The table grows linearly with the number of anchors.
"""

import math

import numpy as np
import pyarrow as pa

ROUNDS = 4  # There are more only if that many cannot cover the anchors.
MOST_ANCHORS = 50_000  # A round takes no more than these.
POSITIVES = 4  # An anchor gets this many in each round, and as many negatives.
DRAWS_WITHIN = 12  # A sentence draws this many partners from its own side of a block.
BASES = ["class", "emoji"]  # A pair's `basis` is what its sentences were matched by.
LARGEST_BLOCK = 64
SMALLEST_BLOCK = 16
BLOCKS_WANTED = 60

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
    """Pair each anchor with partners of its own class, and with as many of other classes.

    `partners[c]` holds the rows of class `c` to draw from. `twins` gives, for an anchor that was
    labelled by its emoji, rows with the same emoji; one of them is its first positive.
    """
    rng = np.random.default_rng(seed)
    classes = len(partners)
    rounds_per_pass = math.ceil(len(anchors) / MOST_ANCHORS)
    rounds = max(ROUNDS, rounds_per_pass)
    anchors_per_round = math.ceil(len(anchors) / rounds_per_pass)
    size = block_size(anchors_per_round)
    blocks = math.ceil(anchors_per_round / size)

    # A block has as many slots for the partners of each class, and a class's rows take turns.
    slots = max(POSITIVES, size // classes)
    by_class = [_take_turns(rows, (rounds, blocks, slots), rng) for rows in partners]
    partner_in = np.stack(by_class, axis=2)  # (round, block, class, slot)
    block = np.arange(anchors_per_round)[:, None] % blocks  # (anchor, 1)

    tables = []
    for round_ in range(rounds):
        if round_ % rounds_per_pass == 0:
            shuffled = np.resize(rng.permutation(anchors), (rounds_per_pass, anchors_per_round))
        left = shuffled[round_ % rounds_per_pass][:, None]  # (anchor, 1)
        slot = (rng.integers(slots, size=left.shape) + np.arange(POSITIVES)) % slots
        other_class = (labels[left] + rng.integers(1, classes, size=slot.shape)) % classes
        positives = partner_in[round_, block, labels[left], slot]  # (anchor, POSITIVES)
        negatives = partner_in[round_, block, other_class, slot]
        basis = np.full(slot.shape, BASES.index("class"))
        if twins:
            for anchor, row in enumerate(left[:, 0].tolist()):
                if row in twins:
                    positives[anchor, 0] = twins[row][rng.integers(len(twins[row]))]
                    basis[anchor, 0] = BASES.index("emoji")

        # A sentence is not paired with itself. The matching negative goes too, to keep the balance.
        keep = positives != left
        kept_anchors, _ = np.nonzero(keep)
        for right, y in ((positives, 1), (negatives, -1)):
            table = _table(
                round_=np.full(len(kept_anchors), round_),
                block=block[kept_anchors, 0],
                left=left[kept_anchors, 0],
                right=right[keep],
                y=y,
                basis=basis[keep],
            )
            tables.append(table)
    return _in_training_order(tables)


def block_size(rows: int) -> int:
    """How many rows a training step takes. A small corpus gets small blocks, and so more steps."""
    return int(np.clip(rows // BLOCKS_WANTED, SMALLEST_BLOCK, LARGEST_BLOCK))


def add_pairs_within(pairs: pa.Table, labels: np.ndarray, seed: int) -> pa.Table:
    """Also pair each side of a block with itself, at no cost in sentences to encode.

    If every pair crosses languages, eq. 3 has a trap: put all of one language at one point and all
    of the other at cosine m from it. Pairs within a language rule that out.
    """
    rng = np.random.default_rng(seed)
    tables = [pairs]
    for side in ("left", "right"):
        # There is a column for each sentence of each block, and a block's columns are together.
        members = np.unique(np.stack([pairs["round"], pairs["block"], pairs[side]]), axis=1)
        rounds, blocks, sentences = members
        _, starts, sizes = np.unique(members[:2], axis=1, return_index=True, return_counts=True)

        drawer = np.repeat(np.arange(len(sentences)), DRAWS_WITHIN)
        drawers_block = np.repeat(np.arange(len(sizes)), sizes)[drawer]
        left = sentences[drawer]
        right = sentences[starts[drawers_block] + rng.integers(sizes[drawers_block])]

        positives = np.flatnonzero((labels[left] == labels[right]) & (left != right))
        negatives = np.flatnonzero(labels[left] != labels[right])
        count = min(len(positives), len(negatives))
        for draws, y in ((positives, 1), (negatives, -1)):
            kept = rng.choice(draws, count, replace=False)
            table = _table(
                round_=rounds[drawer[kept]],
                block=blocks[drawer[kept]],
                left=left[kept],
                right=right[kept],
                y=y,
                basis=np.full(count, BASES.index("class")),
            )
            tables.append(table)
    return _in_training_order(tables)


def _table(
    round_: np.ndarray,
    block: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    y: int,
    basis: np.ndarray,
) -> pa.Table:
    """Rows of PAIRS. `basis` holds positions in BASES."""
    basis_names = pa.DictionaryArray.from_arrays(basis.astype(np.int8), BASES)
    columns = [round_, block, left, right, np.full(len(left), y), basis_names]
    return pa.table(columns, names=PAIRS.names).cast(PAIRS)


def _in_training_order(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables).sort_by([("round", "ascending"), ("block", "ascending")])


def _take_turns(rows: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Fill an array with shuffles of the rows, so that each is used about equally often."""
    needed = math.prod(shape)
    shuffles = [rng.permutation(rows) for _ in range(math.ceil(needed / len(rows)))]
    return np.concatenate(shuffles)[:needed].reshape(shape)
