"""How fast large files are read, and in how much memory.

python benchmarks/reading.py [--rows 1000000]
"""

import argparse
import csv
import json
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from snasa_core.readers.options import Source
from snasa_core.readers.reading import read

WORDS = (
    "yaar film bahut achhi thi lekin ending bekaar, kya baat hai service slow nahi chala bagundi "
    'सेवा बढ़िया नहीं है సినిమా బాగుంది qué día tan bonito "wow" @someone #weekend 😍 😡 really'
)
COLUMNS = ["id", "text", "label", "created_at", "author"]


def made_up_rows(count: int) -> Iterator[list[str]]:
    """Tweet-sized texts in several scripts, most with a comma or a quote to be escaped."""
    rng, words = random.Random(0), WORDS.split()
    for number in range(count):
        yield [
            str(1_400_000_000_000_000_001 + number),
            " ".join(rng.choices(words, k=rng.randint(8, 28))),
            rng.choice(["negative", "neutral", "positive"]),
            time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_700_000_000 + number)),
            f"user{rng.randrange(50_000)}",
        ]


def write_files(folder: Path, count: int) -> list[Path]:
    paths = [folder / "tweets.csv", folder / "tweets.jsonl"]
    with (
        paths[0].open("w", encoding="utf-8", newline="") as table,
        paths[1].open("w", encoding="utf-8") as lines,
    ):
        writer = csv.writer(table)
        writer.writerow(COLUMNS)
        for row in made_up_rows(count):
            writer.writerow(row)
            print(json.dumps(dict(zip(COLUMNS, row, strict=True)), ensure_ascii=False), file=lines)
    return paths


def measure(path: Path) -> str:
    start, cpu_start = time.perf_counter(), time.process_time()
    rows = sum(batch["problem"].null_count for batch in read(Source(path)).batches())
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return (
        f"{path.name:13}{path.stat().st_size / 1e6:5.0f} MB  {rows:,} usable rows  "
        f"{rows / seconds:,.0f} rows/s ({rows / cpu_seconds:,.0f} per CPU second)  "
        f"peak memory {megabytes:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    count = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        for path in write_files(Path(folder), count):
            # A process for each file, so that the peak is its own.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(measure, (path,)))


if __name__ == "__main__":
    main()
