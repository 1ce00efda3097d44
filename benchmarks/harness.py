"""What the benchmarks share: a scratch project, driven through the `snasa` command."""

import argparse
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import emoji
import pyarrow as pa
import pyarrow.parquet as pq

from snasa_core.catalogue.corpora import gather
from snasa_core.data.keys import text_keys
from snasa_core.data.posts import first_of_each
from snasa_core.project import Project, section
from snasa_core.readers.reading import read

SNASA = Path(sysconfig.get_path("scripts"), "snasa")
STORE = Path(__file__).parent / "results"
TWEETS = [
    "sentimix_hinglish", "sentimix_spanglish", "cmtet", "semeval2017_4a", "intertass2019",
    "tweeteval_emoji",
]  # fmt: skip


def parser(description: str) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument(
        "--from",
        dest="mirror",
        type=lambda path: Path(path).resolve(),
        help="a folder with the public corpora, as for `snasa fetch`",
    )
    return made


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    processor_seconds: float
    gigabytes: float  # peak resident memory


@dataclass(frozen=True)
class Scratch:
    root: Path
    mirror: Path | None

    @property
    def project(self) -> Project:
        return Project.open(self.root)

    def snasa(self, *arguments: object) -> Finished:
        usage, start = self.root / "usage", time.perf_counter()
        # Through a small process: a child's peak memory starts from that of its parent.
        measure = (
            "import resource, subprocess, sys; code = subprocess.call(sys.argv[2:]); "
            "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
            "print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=open(sys.argv[1], 'w')); "
            "sys.exit(code)"
        )
        command = [sys.executable, "-c", measure, usage, SNASA, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(done.stderr)
        processor_seconds, peak = map(float, usage.read_text().split())
        unit = 1e9 if sys.platform == "darwin" else 1e9 / 1024
        return Finished(done.stdout, seconds, processor_seconds, peak / unit)

    def fetch(self, name: str, *options: str) -> None:
        self.snasa("fetch", name, *options, *(["--from", self.mirror] if self.mirror else []))

    def add(self, name: str, rows: pa.Table, *options: object) -> None:
        self.snasa("add", name, self.save(name, rows), *options)

    def save(self, name: str, rows: pa.Table) -> Path:
        pq.write_table(rows, self.root / f"{name}.parquet")
        return self.root / f"{name}.parquet"

    def set(self, *table: str, **values: object) -> None:
        with self.project.editing() as document:
            section(document, *table).update(values)

    def table(self, step: str, name: str) -> pa.Table:
        lake = self.project.lake
        return lake.read(lake.manifest(step), name)


def show(what: str, finished: Finished) -> None:
    times = f"{finished.seconds:.2f} s | {finished.processor_seconds:.2f} processor-s"
    print(f"| {what} | {times} | {finished.gigabytes:.2f} GB |", flush=True)


def public_rows(corpus: str, mirror: Path | None, split: str | None = None) -> pa.Table:
    """The text and label of a public corpus, or of one of its published splits."""
    with tempfile.TemporaryDirectory() as folder:
        sources = [s for s in gather(corpus, Path(folder), mirror) if split in (s.split, None)]
        rows = pa.concat_tables(batch for s in sources for batch in read(s).batches())
    return rows.filter(rows["problem"].is_null()).select(["text", "label"])


def samples(mirror: Path | None) -> dict[str, list[str]]:
    """Distinct real texts of several sorts, shuffled."""

    def texts(*corpora: str) -> list[str]:
        found = {t for name in corpora for t in public_rows(name, mirror)["text"].to_pylist()}
        return random.Random(0).sample(sorted(found), len(found))

    return {
        "tweets": texts(*TWEETS),
        "long reviews": texts("pang_lee_scale"),
        "Hindi": texts("hindi_amazon_hsac", "iitp_product_midas"),
        "Telugu": texts("actsa"),
        "emoji-heavy tweets": [
            t for t in texts("cmtet", "sentimix_spanglish") if emoji.emoji_count(t) > 1
        ],
    }


def distinct(rows: pa.Table) -> pa.Table:
    """Without near-duplicates."""
    return rows.filter(first_of_each(text_keys(rows["text"].combine_chunks())[1]))


@contextmanager
def scratch(mirror: Path | None = None) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory() as folder:
        Project.create(Path(folder))
        yield Scratch(Path(folder), mirror)
