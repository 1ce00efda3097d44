"""What Dagster shows of a corpus's stages."""

from typing import Any

from assets.base import View
from assets.metadata import balance, records
from snasa_core.engine.work import Output
from snasa_core.stages.corpus.clean import CLEAN, wordless
from snasa_core.stages.corpus.raw import RAW, unused_files


def every_file_is_used(output: Output) -> str | None:
    """No file is set aside as unreadable, or held for its labels."""
    return "\n".join(unused_files(output.project, output.name, output.manifest)) or None


def texts_keep_their_words(output: Output) -> str | None:
    """At most 5% of the posts are left with nothing but links and mentions."""
    posts = output.read("posts", ["id", "clean"])
    ids = posts["id"].filter(wordless(posts["clean"]))
    if len(ids) <= 0.05 * len(posts):
        return None
    return (
        f"{len(ids):,} of {len(posts):,} posts of {output.name} have no words, such as "
        f"{ids[:5].to_pylist()}. Check that the right column was read as text."
    )


def _class_balance(output: Output) -> dict[str, Any]:
    return {"class balance": balance(RAW.facts_in(output.manifest.facts).classes)}


def _raw(output: Output) -> dict[str, Any]:
    return _class_balance(output) | {
        "files": records(output.read("files")),
        "rejected rows": records(output.read("rejected"), 20),
    }


VIEWS = {
    RAW.name: View(_raw, [every_file_is_used]),
    CLEAN.name: View(_class_balance, [texts_keep_their_words]),
}
