"""A corpus's posts, cleaned."""

from assets.base import Stored, View
from assets.metadata import balance, figures
from snasa_core.stages.corpus.clean import wordless


def texts_keep_their_words(stored: Stored) -> str | None:
    """At most 5% of the posts are left with nothing but links and mentions."""
    posts = stored.read("posts", ["id", "clean"])
    ids = posts["id"].filter(wordless(posts["clean"]))
    if len(ids) <= 0.05 * len(posts):
        return None
    return (
        f"{len(ids):,} of {len(posts):,} posts of {stored.step.name} have no words, such as "
        f"{ids[:5].to_pylist()}. Check that the right column was read as text."
    )


VIEWS = {
    "clean": View(
        "One row per post: its original text, its cleaned tokens, and how mixed it is.",
        "posts",
        lambda stored: (
            figures(stored.facts)
            | {"class balance": balance(stored.manifest.facts["raw"]["classes"])}
        ),
        warnings=[texts_keep_their_words],
    )
}
