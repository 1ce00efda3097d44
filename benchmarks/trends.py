"""How often a trend's 95% interval covers the true share of negative posts.

python benchmarks/trends.py [--from DIR]

A `snasa` model is trained on 6,000 CMTET rows. Each trial draws, from the other rows, a set to
measure its error rates on, and separate posts with a known share of negatives. The last lines use
the rates stored with a version, as `snasa trend` does: on CMTET, and on SentiMix, whose test set is
easier than the dev set that the rates come from.
"""

import numpy as np
import pyarrow as pa
from harness import distinct, parser, public_rows, scratch

from snasa_core.evaluation.metrics import confusion, positions
from snasa_core.evaluation.trends import trend
from snasa_core.registry import Registry

SHARES, TRIALS = (0.05, 0.2, 0.4, 0.6), 400


def coverage(model, rows, size, held_out=None):
    classes, rng = list(model.classes_), np.random.default_rng(0)
    posts = model.predict_table(rows["text"])
    truth, guesses = positions(rows["label"], classes), positions(posts["label"], classes)
    posts = posts.append_column("given_label", pa.nulls(len(rows), pa.string()))
    posts = posts.append_column("time", pa.repeat(pa.scalar(0, pa.timestamp("us")), len(rows)))
    for share in SHARES:
        found = []
        for _ in range(TRIALS):
            held, rest = np.split(rng.permutation(len(rows)), [held_out or 0])
            errors = np.array(model.about["held_out"]["confusion"])
            if held_out:
                errors = confusion(truth[held], guesses[held], len(classes))
            count = round(share * size)
            drawn = np.concatenate(
                [rest[truth[rest] == 0][:count], rest[truth[rest] > 0][: size - count]]
            )
            row = trend(posts.take(drawn), classes, errors, "day").to_pylist()[0]
            true = np.mean(truth[drawn][posts["in_scope"].to_numpy()[drawn]] == 0)
            covered = row["low"] <= true <= row["high"]
            found.append(
                [covered, row["share"], row["raw_count"] / row["n"], row["high"] - row["low"]]
            )
        covered, corrected, raw, width = 100 * np.mean(found, axis=0)
        print(
            f"{size} posts, {held_out or 'stored'} held out, {share:.0%} negative: covered "
            f"{covered:.1f}%, corrected {corrected:.1f}, raw {raw:.1f}, width {width:.1f}"
        )


if __name__ == "__main__":
    with scratch(parser(__doc__).parse_args().mirror) as made:
        rows = distinct(public_rows("cmtet", made.mirror))
        rows = rows.take(np.random.default_rng(0).permutation(len(rows)))
        made.add("cmtet", rows[:6000], "--language", "te-en")
        made.fetch("sentimix_hinglish")
        made.snasa("run")
        model = Registry(made.project, "cmtet").load()
        for size, held_out in [(200, 500), (200, 3000), (2000, 500), (2000, 3000), (500, None)]:
            coverage(model, rows[6000:], size, held_out)
        print("SentiMix")
        model = Registry(made.project, "sentimix_hinglish").load()
        coverage(model, distinct(public_rows("sentimix_hinglish", made.mirror, "test")), 500)
