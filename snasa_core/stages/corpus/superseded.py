"""Which files of an inbox are superseded. It goes by content, whatever a file is called."""

from snasa_core.project.config import CorpusConfig
from snasa_core.project.lake import Lake, Manifest

MEMO = "/superseded"  # in the memo of `raw`, whose other keys are the names of files


def flagged_contents(
    lake: Lake, corpus: CorpusConfig, raw: Manifest | None, hashes: dict[str, str]
) -> dict[str, str]:
    """For each name marked `superseded = true`, the hash of its content when the mark was new.

    `raw` is the corpus's last such step, and `hashes` are those of the inbox's files.
    The hash is empty for a name that had no file.
    """
    flagged = [file for file, own in corpus.files.items() if own.superseded]
    known = dict(hashes)
    if flagged and raw and MEMO in raw.memo:
        known |= raw.memo[MEMO]
    elif flagged and raw and lake.has_all([part.path for part in raw.tables["files"]]):
        rows = lake.read(raw, "files").to_pylist()
        known |= {row["file"]: row["sha256"] for row in rows if row["status"] == "superseded"}
    return {file: known.get(file, "") for file in flagged}


def superseded_files(
    corpus: CorpusConfig, flagged: dict[str, str], hashes: dict[str, str]
) -> set[str]:
    """The files whose content is superseded, unless it has been restored under their name."""
    contents = {*corpus.superseded, *flagged.values()} - {""}
    return {
        file
        for file, digest in hashes.items()
        if digest in contents and corpus.file(file).restored != digest
    }
