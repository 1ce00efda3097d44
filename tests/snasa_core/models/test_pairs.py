import numpy as np
import pyarrow as pa
import pytest
import torch

from snasa_core.models.neural.losses import DIFFERENT_WEIGHT, contrastive
from snasa_core.models.pairs import PAIRS, POSITIVES, ROUNDS, add_pairs_within, make_pairs


def pairs_for(anchors, rich, seed=0, **more):
    labels = np.arange(anchors + rich) % 3
    pool = np.arange(anchors, anchors + rich) if rich else np.arange(anchors)
    partners = [pool[labels[pool] == c] for c in range(3)]
    return labels, make_pairs(labels, np.arange(anchors), partners, seed, **more).to_pandas()


@pytest.mark.parametrize("rich", [0, 900])
def test_every_anchor_has_as_many_same_as_different_partners(rich):
    labels, pairs = pairs_for(300, rich)
    assert ((labels[pairs.left] == labels[pairs.right]) == (pairs.y == 1)).all()
    assert set(pairs.left) == set(range(300))
    assert (pairs.groupby("left").y.sum() == 0).all()
    assert (pairs.left != pairs.right).all()
    assert (pairs.right >= 300).all() == bool(rich)


def test_the_table_is_seeded_grows_linearly_and_shares_sentences_within_a_block():
    assert pairs_for(300, 900)[1].equals(pairs_for(300, 900)[1])
    assert not pairs_for(300, 900)[1].equals(pairs_for(300, 900, seed=1)[1])
    for size in (500, 5000):
        pairs = pairs_for(size, 20_000)[1]
        assert len(pairs) == size * 2 * POSITIVES * ROUNDS
    assert pairs.groupby(["round", "block"]).right.nunique().max() <= 64


def test_an_emoji_labelled_anchor_is_paired_with_the_same_emoji():
    _, pairs = pairs_for(300, 900, twins={0: np.array([303, 306])})
    same = pairs[(pairs.basis == "emoji") & (pairs.y == 1)]
    assert list(same.left) == [0] * ROUNDS
    assert set(same.right) <= {303, 306}


def test_the_loss_is_equation_3():
    def loss(cosine, y):
        return contrastive(torch.tensor([cosine]), torch.tensor([y]), 0.3, torch.ones(1)).item()

    assert loss(0.8, 1) == pytest.approx(0.2)
    assert loss(0.8, -1) == pytest.approx(0.5 * DIFFERENT_WEIGHT)
    assert loss(0.2, -1) == 0


def test_pairs_within_each_language_are_balanced_and_need_no_more_sentences():
    labels, across = pairs_for(300, 900)
    pairs = add_pairs_within(pa.Table.from_pandas(across).cast(PAIRS), labels, 0).to_pandas()
    assert ((labels[pairs.left] == labels[pairs.right]) == (pairs.y == 1)).all()
    assert pairs.y.sum() == 0
    assert len(set(zip(pairs.left < 300, pairs.right < 300, strict=True))) == 3

    def seats(table):
        return set(
            table.melt(["round", "block"], ["left", "right"])[
                ["round", "block", "value"]
            ].itertuples(False)
        )

    assert seats(pairs) == seats(across)


def test_rounds_share_out_very_many_anchors(monkeypatch):
    monkeypatch.setattr("snasa_core.models.pairs.MOST_ANCHORS", 100)
    rows = np.arange(570)
    table = make_pairs(rows % 2, rows, [rows[::2], rows[1::2]], seed=0).to_pandas()
    assert table.groupby("round").left.nunique().tolist() == [95] * 6
    assert table.left.nunique() == 570
