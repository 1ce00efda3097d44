"""A large lake: a run with nothing to do, 1,000 new tweets, and scoring a million rows.

python benchmarks/scale.py [--from DIR]

The catalogue has fewer distinct tweets than that, so each text here joins the halves of two.
"""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from harness import parser, scratch

from snasa_core.corpus.writing import write_rows

SOURCES = ["sentimix_hinglish", "semeval2017_4a", "tweeteval_emoji", "spanish_emo50k", "cmtet"]
MODEL = "sentimix_hinglish"
START = datetime(2024, 1, 1, tzinfo=UTC).timestamp()


def tweets(words, first, count):
    rng = np.random.default_rng(first)
    pairs = ((words[a], words[b]) for a, b in rng.integers(len(words), size=(count, 2)))
    numbers = np.arange(first, first + count)
    return pa.table(
        {
            "id": (numbers + 1_400_000_000_000_000_001).astype(str),
            "text": [" ".join(a[: len(a) // 2] + b[len(b) // 2 :]) for a, b in pairs],
            "created_at": pa.array((START + numbers * 5).astype(int), pa.timestamp("s", "UTC")),
            "brand": rng.choice(["a", "b", "c"], count),
        }
    )


def show(what, finished):
    print(f"{what}: {finished.seconds:.1f} s, {finished.gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    with scratch(parser(__doc__).parse_args().mirror) as made:
        words = [t.split(" ") for name in SOURCES for t in made.rows(name)["text"].to_pylist()]
        made.fetch(MODEL)
        made.snasa("run")
        inbox = made.root / "data_lake" / "inbox" / MODEL
        for first in range(0, 500_000, 10_000):
            write_rows([tweets(words, first, 10_000)], inbox / f"{first:07}.jsonl")
        show("500,000 tweets in 50 files, ingested and scored", made.snasa("run"))
        show("a run with nothing to do", made.snasa("run"))
        write_rows([tweets(words, 500_000, 1000)], inbox / "new.jsonl")
        show("1,000 new tweets, ingested and scored", made.snasa("run"))
        show("a trend by day and brand", made.snasa("trend", MODEL, "--by", "brand"))

        made.set("models", "linear", kind="linear", corpora=[MODEL])
        made.snasa("run", "linear")
        for name, model in [
            ("million.csv", MODEL),
            ("million.jsonl", MODEL),
            ("million.csv", "linear"),
        ]:
            batches = (tweets(words, first, 100_000) for first in range(0, 1_000_000, 100_000))
            write_rows(batches, made.root / name)
            show(
                f"predict {name} with {model}",
                made.snasa("predict", name, "--model", model, "-o", "out.parquet"),
            )
