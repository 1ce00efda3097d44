"""The time of each feature, from no labels to forgetting a post, on a small and a large file.

python benchmarks/features.py [--from DIR]

The posts are Tamil-English comments, with made-up times and authors.
"""

import time
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import parser, public_rows, scratch

import snasa_core
from snasa_core.readers.writing import write_rows

SIZES = {1000: 200, 36_000: 2000}  # from the number of posts to the number of labels
LANGUAGE = "ta-en"
EXPLAINED = 100
DAYS = 90


def write_files(folder, rows, posts, labels):
    """Posts without labels, their labels as if from an LLM, and labels of other posts."""
    rng = np.random.default_rng(0)
    rows = rows.take(rng.permutation(len(rows)))
    seconds = 1_700_000_000 + np.sort(rng.integers(DAYS * 86_400, size=posts))
    stream = {
        "text": rows["text"][:posts],
        "created_at": pa.array(seconds, pa.timestamp("s", "UTC")),
        "brand": rng.choice(["a", "b", "c"], posts),
        "author": np.char.add("user", rng.integers(posts // 5, size=posts).astype(str)),
    }
    write_rows([pa.table(stream)], folder / "posts.csv")
    write_rows([pa.table(stream)[:EXPLAINED]], folder / "some.csv")
    write_rows([rows[:posts]], folder / "weak.csv")
    write_rows([rows[posts : posts + labels]], folder / "labels.csv")
    write_rows([rows[-100:].select(["text"])], folder / "new.csv")


def commands(made):
    """Yields each command, and the seconds that it took."""
    for command in [
        "predict posts.csv --model ready -o scored.csv",
        "predict posts.csv --model ready -o scored.xlsx",
        "evaluate weak.csv --model ready",
        f"add tamil posts.csv --language {LANGUAGE}",
        "run  # with no labels",
        "review tamil -o first.xlsx",
        "add tamil labels.csv",
        "run  # with the labels",
        "add tamil new.csv",
        "run --no-train  # 100 new posts",
        "run --no-train  # nothing new",
        "status",
        "report",
        "review tamil -o second.xlsx",
        "review tamil --audit 100 -o audit.xlsx",
        "trend tamil --by brand -o trend.html",
        "posts tamil -o posts.parquet",
        "predict posts.csv --model tamil -o routed.csv --model ready",
        "evaluate weak.csv --model tamil",
        f"explain some.csv --model tamil  # {EXPLAINED} texts",
        "export tamil exported",
        "add tamil weak.csv --weak",
        "run  # with weak labels too",
        "forget --where author=user7 --yes",
        "remove tamil --yes",
    ]:
        yield f"`snasa {command}`", made.snasa(*command.partition("#")[0].split()).seconds


def in_python(made, rows, posts, labels):
    texts = rows["text"][:posts].to_pylist()
    labelled = rows[-labels:].to_pandas()
    classifier = snasa_core.SentimentClassifier(LANGUAGE)
    model = snasa_core.load(made.root / "exported")
    for what, work in {
        "`ready().predict_table`": lambda: snasa_core.ready().predict_table(texts),
        "`load`": lambda: snasa_core.load(made.root / "exported"),
        "`predict_table`": lambda: model.predict_table(texts),
        "`embed`": lambda: model.embed(texts),
        "`explain`": lambda: model.explain(texts[:EXPLAINED]),
        "`SentimentClassifier.fit`": lambda: classifier.fit(labelled.text, labelled.label),
    }.items():
        start = time.perf_counter()
        work()
        yield what, time.perf_counter() - start


if __name__ == "__main__":
    comments = public_rows("dravidian_tamil", parser(__doc__).parse_args().mirror)
    comments = comments.filter(pc.field("label").isin(["negative", "neutral", "positive"]))
    found = defaultdict(list)
    for size in SIZES.items():
        with scratch() as made:
            write_files(made.root, comments, *size)
            timed = [*commands(made), *in_python(made, comments, *size)]
        for what, seconds in timed:
            found[what].append(f"{seconds:.2f} s")
    sizes = (f"{posts:,} posts, {labels:,} labels" for posts, labels in SIZES.items())
    print("| Work |", " | ".join(sizes), "|")
    for what, times in found.items():
        print(f"| {what} |", " | ".join(times), "|")
