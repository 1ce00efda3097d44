"""The processor time of the first runs that a user makes, on one thread.

python benchmarks/small_runs.py [--from DIR] [--source DIR]

`--source` is a checkout of another version of snasa, to measure in place of this one.
"""

import os
import tempfile
from pathlib import Path

import pyarrow as pa
from harness import STORE, Scratch, parser, show
from tasks import ENGLISH, load_task

FIRST_LABELS, MORE_LABELS = 500, 100


def new_project(folder, mirror, *options):
    """Through the command, so that the version being measured writes its own files."""
    folder.mkdir()
    made = Scratch(folder, mirror)
    made.snasa("init", ".", *options)
    return made


def compile_loops(made, rows):
    """The first run after an install compiles the text loops, which is not what is measured."""
    made.add("mine", rows, "--language", "hi-en")
    made.snasa("run")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--source", type=Path)
    options.add_argument("--store", type=Path, default=STORE)
    given = options.parse_args()
    train = load_task("sentimix_hinglish", given.mirror, None, given.store).train
    drawn = train.sample(FIRST_LABELS + MORE_LABELS, random_state=0)
    rows = pa.Table.from_pandas(drawn, preserve_index=False)
    os.environ["OMP_NUM_THREADS"] = "1"
    if given.source:
        os.environ["PYTHONPATH"] = str(given.source.resolve())

    with tempfile.TemporaryDirectory() as folder:
        compile_loops(new_project(Path(folder, "warm"), given.mirror), rows[:100])

        made = new_project(Path(folder, "mine"), given.mirror)
        made.fetch(ENGLISH, "--no-model")
        made.add("mine", rows[:FIRST_LABELS], "--language", "hi-en", "--with", ENGLISH)
        show(f"`snasa run` on {FIRST_LABELS} labels, with a helper", made.snasa("run"))
        made.snasa("add", "mine", made.save("more", rows[FIRST_LABELS:]))
        show(f"A retraining after {MORE_LABELS} more", made.snasa("run"))

        starter = new_project(Path(folder, "starter"), None, "--starter")
        show("The starter", starter.snasa("run"))
