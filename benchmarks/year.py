"""What a project takes after a year with a file every five minutes and a training every day.

python benchmarks/year.py [--runs 24] [--files 2000]

A year has 105,120 scoring runs, too many to make. So real runs are made, and after each the history
is back-dated by half a day, which lets the product's own pruning reach its steady state. The year
is worked out from what a kept run takes, and what a deleted one leaves behind. The second part
fills an inbox, to show the costs that grow with the number of files.
"""

import argparse
import sqlite3
import time
from collections import Counter
from contextlib import closing
from unittest.mock import patch

import dagster as dg
from harness import scratch

from pipelines.assembly import definitions
from pipelines.commands.results import bring_up_to_date
from pipelines.history import RUNS_BETWEEN_WIPES
from pipelines.instance import home_of, opened_instance
from snasa_core.project.lake import Lake
from snasa_core.stages import graph
from snasa_core.workflows.starter import FOLDER

RUNS_A_DAY = 288
RUNS_A_YEAR = 365 * RUNS_A_DAY
POSTS_A_FILE = 20


def drop_file(made, number):
    texts = (f"order {number} of shop {n} was good" for n in range(POSTS_A_FILE))
    made.project.lake.write(f"inbox/en/{number}.csv", "\n".join(["text", *texts]).encode())


def run(made, choose=graph.scoring):
    """Gives the processor seconds."""
    start = time.process_time()
    errors, _ = bring_up_to_date(made.project, choose(graph.steps(made.project.config)))
    assert not errors, errors
    return time.process_time() - start


def measure_history(made):
    """The bytes in use, and each table's rows. SQLite fills free pages before a file grows."""
    size, rows = 0, Counter()
    for file in home_of(made.project).rglob("*.db"):
        with closing(sqlite3.connect(file)) as database:
            size += database.execute("SELECT total(pgsize) FROM dbstat").fetchone()[0]
            tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
            for (name,) in tables.fetchall():
                rows[name] += database.execute(f"SELECT count(*) FROM {name}").fetchone()[0]
    return size, rows


def make_half_a_day_older(made):
    """Gives how many runs the history has."""
    with closing(sqlite3.connect(home_of(made.project) / "history/runs.db")) as runs, runs:
        older = "UPDATE runs SET create_timestamp = datetime(create_timestamp, '-12 hours')"
        return runs.execute(older).rowcount


def history(made, count):
    run(made, list)
    training, _ = measure_history(made)
    measured, kept = [], []
    for number in range(count):
        drop_file(made, number)
        run(made)
        measured.append(measure_history(made))
        kept.append(make_half_a_day_older(made))
    sizes, rows = zip(*measured, strict=True)
    print(f"Runs in the history: {kept}\nMB: {[round(size / 1e6, 2) for size in sizes]}")
    full = kept.index(max(kept))
    # The bound below holds only if all that a deleted run leaves goes with the next wipe.
    growing = rows[-1] - rows[full]
    assert growing.keys() == {"asset_check_executions"}, growing
    each = (sizes[full] - sizes[0]) / full
    left = (sizes[-1] - sizes[full]) / (count - 1 - full)
    limits = made.project.config.retrain
    scoring = limits.keep_run_days * RUNS_A_DAY
    most = scoring * each + RUNS_BETWEEN_WIPES * left + limits.keep_training_days * training
    print(f"A scoring run takes {each / 1e3:,.0f} KB, and leaves {left / 1e3:,.0f} KB when deleted")
    print(f"A training takes at most {training / 1e3:,.0f} KB")
    print(f"A year: {RUNS_A_YEAR * each / 1e9:.1f} GB if all is kept; at most {most / 1e9:.2f} GB")


def idle_tick(made):
    """The requests to the lake's file system, and the processor seconds."""
    loaded = definitions(made.project)
    sensor, cursor = loaded.resolve_sensor_def("inbox"), None
    with opened_instance(made.project) as instance:
        for _ in range(2):
            repository = loaded.get_repository_def()
            context = dg.build_sensor_context(instance, cursor, repository_def=repository)
            # Every request goes through this method.
            with patch.object(
                Lake, "_full_path", autospec=True, side_effect=Lake._full_path
            ) as spy:
                start = time.process_time()
                result = sensor.evaluate_tick(context)
                seconds = time.process_time() - start
            assert not result.run_requests
            cursor = result.cursor
    return spy.call_count, seconds


def costs(made):
    files = len(made.project.lake.files("inbox/en"))
    drop_file(made, f"after {files}")
    seconds = run(made)
    calls, tick = idle_tick(made)
    megabytes = sum(size for size, *_ in made.project.lake.files("").values()) / 1e6
    print(f"| {files:,} files | {megabytes:.1f} MB | {seconds:.1f} s | {calls} | {tick:.2f} s |")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--runs", type=int, default=24)
    options.add_argument("--files", type=int, default=2000)
    given = options.parse_args()
    with scratch() as made:
        made.set("retrain", settle_seconds=0)
        made.snasa("add", "en", FOLDER / "english.tsv", "--language", "en", "--kind", "linear")
        history(made, given.runs)
        print("| Inbox | Lake | Scoring one more file | Idle tick: lake calls | Its time |")
        costs(made)
        for number in range(given.runs, given.files):
            drop_file(made, number)
        run(made)
        costs(made)
