"""Where the files of a removed corpus go. They are the user's, so they are only moved."""

from datetime import UTC, datetime

from snasa_core.base.errors import DamagedError
from snasa_core.project.config import CorpusConfig
from snasa_core.project.lake import Lake
from snasa_core.stages.corpus.inbox import inbox_path

REMOVED = "removed"
# This file beside them has the settings that they were read with.
SETTINGS = ".settings.json"


def move_out(lake: Lake, name: str, files: list[str], corpus: CorpusConfig | None) -> str:
    """Move these files out of a corpus's inbox, and give the folder that they went to."""
    folder = f"{REMOVED}/{name}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    if corpus:
        lake.write(f"{folder}/{SETTINGS}", corpus.model_dump_json(exclude_defaults=True).encode())
    for file in files:
        lake.move(inbox_path(name, file), f"{folder}/{file}")
    return folder


def removed_corpora(lake: Lake) -> dict[str, CorpusConfig]:
    """The settings of each removed corpus, by its folder."""
    found = {}
    for name in lake.files(REMOVED):
        folder, _, file = f"{REMOVED}/{name}".rpartition("/")
        if file == SETTINGS:
            try:
                found[folder] = CorpusConfig.model_validate_json(lake.content(f"{folder}/{file}"))
            except ValueError:
                raise DamagedError(
                    f"{lake.locate(f'{folder}/{file}')} is damaged. Restore it, or delete its "
                    "folder, which holds the files of a removed corpus."
                ) from None
    return found
