"""Get a catalogue's file from its pinned URL or a local folder, and check its SHA-256."""

import csv
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib import resources
from pathlib import Path
from urllib.parse import quote

from snasa_core.base.errors import SnasaError

HOST = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 30.0
# A wrong answer must not fill the memory. This is several times the catalogue's largest file.
MAX_BYTES = 50_000_000

_BLOCK = 1 << 16


@dataclass(frozen=True)
class Pin:
    """One row of catalogue.tsv: where a file is published, and its checksum."""

    file: str
    github_repo: str
    commit: str
    upstream_path: str
    sha256: str

    @property
    def url(self) -> str:
        return f"{HOST}/{self.github_repo}/{self.commit}/{quote(self.upstream_path)}"


@cache
def pins() -> dict[str, Pin]:
    table = resources.files("snasa_core.catalogue").joinpath("catalogue.tsv").read_text("utf-8")
    return {row["file"]: Pin(**row) for row in csv.DictReader(table.splitlines(), delimiter="\t")}


def obtain(pin: Pin, target: Path, mirror: Path | None) -> None:
    """Write the file to `target` once all of it has arrived and its checksum is right."""
    blocks = _download(pin) if mirror is None else _copy(pin, mirror)
    content = bytearray()
    for block in blocks:
        content += block
        if len(content) > MAX_BYTES:
            break
    if hashlib.sha256(content).hexdigest() != pin.sha256:
        origin = "as downloaded" if mirror is None else f"in {mirror}"
        raise SnasaError(
            f"{pin.file} {origin} is not the published file: its SHA-256 should be {pin.sha256}. "
            f"Get it again, unchanged, from {pin.url}."
        )
    target.write_bytes(content)


def _copy(pin: Pin, mirror: Path) -> Iterator[bytes]:
    # The folder may hold a folder for each corpus, or be this corpus's own.
    parts = pin.file.split("/")
    places = [mirror.joinpath(*parts[start:]) for start in range(len(parts))]
    path = next((place for place in places if place.is_file()), places[0])
    try:
        with path.open("rb") as file:
            yield from iter(partial(file.read, _BLOCK), b"")
    except OSError as error:
        raise SnasaError(
            f"{path} cannot be read: {error.strerror}. Save {pin.url} there, or leave out --from."
        ) from error


def _download(pin: Pin) -> Iterator[bytes]:
    import requests

    from snasa_core.base.progress import progress_bar

    try:
        with (
            requests.get(pin.url, stream=True, timeout=TIMEOUT_SECONDS) as response,
            progress_bar(pin.file, unit="B", unit_scale=True) as progress,
        ):
            response.raise_for_status()
            for block in response.iter_content(_BLOCK):
                progress.update(len(block))
                yield block
    except requests.RequestException as error:
        cause = type(error).__name__
        if error.response is not None:
            cause = f"HTTP {error.response.status_code}"
        raise SnasaError(
            f"{pin.url} could not be downloaded ({cause}). Try again, or save it as "
            f"DIR/{pin.file} and pass --from DIR."
        ) from error
