"""Where the files that `snasa add` brings go in a corpus's inbox, and which they replace."""

from pathlib import Path

from snasa_core.base.errors import SnasaError
from snasa_core.base.files import sha256
from snasa_core.data.ingestion import supplied_split
from snasa_core.project import Project
from snasa_core.readers.folders import is_data
from snasa_core.readers.names import Neighbours
from snasa_core.readers.options import ReadOptions
from snasa_core.stages.corpus.inbox import hashes, inbox_path
from snasa_core.stages.corpus.raw import RAW
from snasa_core.stages.corpus.superseded import flagged_contents, superseded_files


class Inbox:
    """A corpus's inbox as it is now, and the copies that are planned into it."""

    def __init__(self, project: Project, name: str) -> None:
        self.name = name
        self.hashes = hashes(project, name)
        corpus = project.corpus(name)
        raw = RAW.stored(project.lake, name)
        self.flagged = flagged_contents(project.lake, corpus, raw, self.hashes)
        self.current = self.hashes.keys() - superseded_files(corpus, self.flagged, self.hashes)
        self._neighbours = Neighbours(self.hashes)
        # Some file systems ignore case.
        self._taken = {file.lower() for file in self.hashes} | {"dev", "test"}
        self.copies: dict[str, Path] = {}
        self.placed: dict[str, str] = {}  # the files of this addition, with their hashes

    def place(
        self, path: Path, split: str, label: str | None = None, options: ReadOptions | None = None
    ) -> str:
        """Where a file is or will be, noting it in `copies` if new. Nothing is overwritten.

        If its name or folder gave it a `label` under the `options`, its place here gives that too.
        """
        digest = sha256(path)
        options = options or ReadOptions()
        same = [
            file
            for file, other in self.hashes.items()
            if other == digest and supplied_split(file) == split
            if label is None or self._neighbours.label(file, options) == label
        ]
        in_use = [file for file in same if file in self.current]
        if in_use:
            file = in_use[0]
        elif same:
            file = same[0]
        else:
            name = path.name
            if label and Neighbours([]).label(name, options) != label:
                name = f"{label}/{name}"
            file = self._new_place(path, name, split, digest)
        self.placed[file] = digest
        return file

    def _new_place(self, path: Path, name: str, split: str, digest: str) -> str:
        if not is_data([path.name]):
            raise SnasaError(
                f"{path} has the name of a hidden or temporary file or of documentation, which an "
                "inbox ignores. Rename it."
            )
        folder = "" if split == "train" else f"{split}/"
        if f"{folder}{name}".lower() in self._taken:
            folder += f"{digest[:8]}/"
        self.copies[folder + name] = path
        self._taken.add(f"{folder}{name}".lower())
        return folder + name


def earlier_file(inbox: Inbox, wanted: str) -> str:
    """The file that --replace means: by its path in the lake, or by a name that only one has."""
    paths = {inbox_path(inbox.name, file): file for file in sorted(inbox.current)}
    whole = f"/{Path(wanted).as_posix()}"
    name = Path(wanted).name
    found = [file for path, file in paths.items() if whole.endswith(f"/{path}")]
    if not found:
        found = [file for file in paths.values() if Path(file).name == name]
    if len(found) != 1:
        raise SnasaError(
            f"--replace: {len(found) or 'no'} earlier files are named {name!r}. Write `snasa add "
            f"{inbox.name} NEW --replace OLD`, with OLD one of: {', '.join(paths) or 'none'}."
        )
    return found[0]
