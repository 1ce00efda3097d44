"""Training rows labelled by their emoji."""

import pyarrow.compute as pc

from assets.base import Stored, View
from assets.metadata import balance, figures, records


def emoji_labels_do_not_outweigh_given_ones(stored: Stored) -> str | None:
    """All emoji-labelled rows together weigh no more than the target's given labels."""
    rows = stored.read("train", ["label_source", "weight", "helper"])
    given = pc.field("label_source") != "emoji"
    by_emoji, by_people = (
        pc.sum(rows.filter(some)["weight"], min_count=0).as_py()
        for some in (~given, given & ~pc.field("helper"))
    )
    return f"They weigh {by_emoji:.0f}, against {by_people:.0f}." if by_emoji > by_people else None


def emoji_agree_with_given_labels(stored: Stored) -> str | None:
    """Out of fold, the emoji map agrees with at least 60% of the given labels that it covers."""
    agreement = stored.facts["agreement"]
    if agreement is None or agreement >= 0.6:
        return None
    return (
        f"The emoji map of {stored.step.name} agrees with only {agreement:.0%} of given labels. "
        'Raise emoji.min_agreement, use map = "learned", or use the kind snasa.'
    )


VIEWS = {
    "emoji_labeled": View(
        "One row per labelled training text, now including those that their emoji label (paper, "
        "7.3). In these, the emoji are hidden from the model.",
        "train",
        lambda stored: (
            figures(stored.facts)
            | {
                "class distribution (Table 6)": balance(stored.facts["classes"]),
                "emoji map": records(stored.read("emoji_map")),
            }
        ),
        blocking=[emoji_labels_do_not_outweigh_given_ones],
        warnings=[emoji_agree_with_given_labels],
    )
}
