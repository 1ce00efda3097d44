"""A corpus's files, and the posts read from them."""

from typing import Any

from assets.base import Stored, View
from assets.metadata import balance, figures, records
from snasa_core.stages.corpus.raw import too_many_rejected, unused_files


def few_rows_are_rejected(stored: Stored) -> str | None:
    """No more than `max_rejected` of the corpus's rows are unusable."""
    return too_many_rejected(stored.project, stored.step.name, stored.manifest)


def every_file_is_used(stored: Stored) -> str | None:
    """No file is set aside as unreadable, or held for its labels."""
    return "\n".join(unused_files(stored.project, stored.step.name, stored.manifest)) or None


def _metadata(stored: Stored) -> dict[str, Any]:
    return figures(stored.facts) | {
        "class balance": balance(stored.facts["classes"]),
        "files": records(stored.read("files")),
        "rejected rows": records(stored.read("rejected"), 20),
    }


VIEWS = {
    "inbox": View("One row per file in the corpus's inbox, with its SHA-256.", "files"),
    "raw": View(
        "One row per post, as it was written. Unusable rows are in a table beside it.",
        "posts",
        _metadata,
        blocking=[few_rows_are_rejected],
        warnings=[every_file_is_used],
    ),
}
