"""How each stage grows from 100,000 to a million posts, and what daily work costs on such a lake.

python benchmarks/scale.py [--from DIR] [--labelled SHARE]

The catalogue has fewer distinct tweets than that, so each text here joins parts of two of one
class. Training is held to two epochs, so that the sizes can be compared.
"""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from harness import parser, public_rows, scratch, show

from snasa_core.readers.writing import write_rows
from snasa_core.stages.graph import steps

SOURCES = ["sentimix_hinglish", "sentimix_spanglish", "semeval2017_4a", "cmtet"]
SIZES, PER_FILE = (100_000, 1_000_000), 20_000
START = datetime(2024, 1, 1, tzinfo=UTC).timestamp()


def tweets(first, count, labelled=0.0):
    rng = np.random.default_rng(first)
    labels, texts = rng.choice(list(words), count), []
    for label, places in zip(labels, rng.random((count, 2)), strict=True):
        a, b = (words[label][int(place * len(words[label]))] for place in places)
        texts.append(" ".join(a[: len(a) // 4] + b[len(b) // 4 :]))
    numbers = np.arange(first, first + count)
    return pa.table(
        {
            "id": (numbers + 1_400_000_000_000_000_001).astype(str),
            "text": texts,
            "label": pa.array(labels, mask=rng.random(count) >= labelled),
            "created_at": pa.array((START + numbers * 5).astype(int), pa.timestamp("s", "UTC")),
            "brand": rng.choice(["a", "b", "c"], count),
        }
    )


def full_run(made, size):
    """Gives the processor seconds of each stage."""
    (made.root / "new").mkdir()
    for first in range(0, size, PER_FILE):
        write_rows(
            [tweets(first, PER_FILE, given.labelled)], made.root / "new" / f"{first:07}.jsonl"
        )
    made.snasa("add", "posts", "new", "--language", "hi-en")
    made.set("models", "posts", "training", epochs=2)
    show(f"`snasa run` on {size:,} posts", made.snasa("run"))
    lake = made.project.lake
    for top in ("inbox", "corpora", "models/posts/predictions", "models"):
        print(f"{top}: {sum(size for size, *_ in lake.files(top).values()) / 1e6:,.0f} MB")
    return {
        step.stage.name: lake.manifest(step.path).seconds for step in steps(made.project.config)
    }


def daily_work(made):
    show("a run with nothing to do", made.snasa("run"))
    write_rows([tweets(SIZES[1], 1000)], made.root / "data_lake/inbox/posts/new.jsonl")
    show("1,000 new posts, ingested and scored", made.snasa("run"))
    show("a trend by day and brand", made.snasa("trend", "posts", "--by", "brand"))
    lake = made.project.lake
    baseline = lake.locate(lake.manifest("models/posts/baseline").facts["baseline"]["folder"])
    write_rows((tweets(at, PER_FILE) for at in range(0, SIZES[1], PER_FILE)), made.root / "all.csv")
    for kind, model in (("blend", "posts"), ("linear", baseline)):
        done = made.snasa("predict", "all.csv", "--model", model, "-o", "out.parquet")
        show(f"`snasa predict`, `{kind}`, a million rows", done)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--labelled", type=float, default=0.1, help="the share with labels")
    given = options.parse_args()
    rows = pa.concat_tables(public_rows(name, given.mirror) for name in SOURCES).to_pandas()
    words = {
        label: [text.split(" ") for text in some.text] for label, some in rows.groupby("label")
    }
    stages = []
    for size in SIZES:
        with scratch() as made:
            stages.append(full_run(made, size))
            if size == SIZES[1] and given.labelled < 1:
                daily_work(made)
    for name, small in stages[0].items():
        large = stages[1][name]
        print(f"| {name} | {small:.2f} s | {large:.2f} s | {large / max(small, 0.01):.1f}x |")
