"""The time and peak memory of the commands that users run.

python benchmarks/interfaces.py [--from DIR]
"""

from functools import partial
from timeit import timeit

import numpy as np
import pyarrow as pa
from harness import parser, samples, scratch, show
from tasks import ENGLISH

from snasa_core.project.registry import Registry
from snasa_core.readers.writing import write_rows

MODEL = "sentimix_hinglish"


def median(made, *arguments):
    return sorted((made.snasa(*arguments) for _ in range(3)), key=lambda one: one.seconds)[1]


def from_python(model, texts):
    each = [timeit(partial(model.predict, [text]), number=1) * 1000 for text in texts[:2000]]
    middle, worst = np.percentile(each, [50, 99])
    print(f"| `predict`, `{model.kind}`, one text | {middle:.2f} ms; p99 {worst:.2f} ms | |")
    rate = len(texts) / timeit(partial(model.predict, texts), number=1)
    print(f"| `predict`, `{model.kind}`, tweets | {rate:,.0f}/s | |", flush=True)


if __name__ == "__main__":
    mirror = parser(__doc__).parse_args().mirror
    with scratch(mirror) as made:
        show("`snasa --help`", median(made, "--help"))
        made.fetch(ENGLISH, "--no-model")
        made.fetch(MODEL, "--with", ENGLISH)
        show("`snasa run`, SentiMix with English", made.snasa("run"))
        print(made.snasa("report").output)
        show("`snasa run`, nothing to do", median(made, "run"))
        made.snasa("distill", MODEL, "fast")
        show("`snasa run`, its student", made.snasa("run"))
        inputs = samples(mirror)
        for kind, model in (("linear", "fast"), ("blend", MODEL)):
            for name, texts in ({"one text": ["kya mast gaana hai"]} | inputs).items():
                write_rows([pa.table({"text": texts})], made.root / "texts.csv")
                command = "predict", "texts.csv", "--model", model, "-o", "scored.csv"
                done = median(made, *command) if len(texts) == 1 else made.snasa(*command)
                show(f"`snasa predict`, `{kind}`, {name} ({len(texts):,})", done)
            from_python(Registry(made.project, model).load(), inputs["tweets"])
    for corpus, sort in (("actsa", "native script"), ("pang_lee_scale", "long reviews")):
        with scratch(mirror) as made:
            made.fetch(corpus)
            show(f"`snasa run`, {corpus} ({sort})", made.snasa("run"))
