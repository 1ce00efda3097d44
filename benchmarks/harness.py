"""What the benchmarks share: a scratch project, driven through the `snasa` command."""

import argparse
import json
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from snasa_core.corpus.catalogue import gather
from snasa_core.corpus.ingestion import first_of_each
from snasa_core.corpus.keys import text_keys
from snasa_core.corpus.reading import read
from snasa_core.project import Project, section

SNASA = Path(sysconfig.get_path("scripts"), "snasa")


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
    gigabytes: float  # peak resident memory


@dataclass(frozen=True)
class Scratch:
    root: Path
    mirror: Path | None

    @property
    def project(self) -> Project:
        return Project.open(self.root)

    def snasa(self, *arguments: object) -> Finished:
        peak, start = self.root / "peak", time.perf_counter()
        # Through a small process: a child's peak memory starts from that of its parent.
        measure = (
            "import resource, subprocess, sys; code = subprocess.call(sys.argv[2:]); "
            "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss; "
            "open(sys.argv[1], 'w').write(str(peak)); sys.exit(code)"
        )
        command = [sys.executable, "-c", measure, peak, SNASA, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        unit = 1e9 if sys.platform == "darwin" else 1e9 / 1024
        return Finished(done.stdout, time.perf_counter() - start, int(peak.read_text()) / unit)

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

    def results(self) -> dict[str, dict]:
        return {row["model"]: row for row in json.loads(self.snasa("report", "--json").output)}

    def table(self, step: str, name: str) -> pa.Table:
        lake = self.project.lake
        return lake.read(lake.manifest(step), name)

    def rows(self, corpus: str, split: str = "train", distinct: bool = True) -> pa.Table:
        """The text and label of one published split of a public corpus."""
        with tempfile.TemporaryDirectory() as folder:
            sources = [s for s in gather(corpus, Path(folder), self.mirror) if s.split == split]
            rows = pa.concat_tables(batch for s in sources for batch in read(s).batches())
        rows = rows.filter(rows["problem"].is_null()).select(["text", "label"])
        near_keys = text_keys(rows["text"].combine_chunks())[1]
        return rows.filter(first_of_each(near_keys)) if distinct else rows


@contextmanager
def scratch(mirror: Path | None = None) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory() as folder:
        Project.create(Path(folder))
        yield Scratch(Path(folder), mirror)
