"""audit: the promoted version against the labels of audit sheets, month by month."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.engine.work import Stage, Work
from snasa_core.project.registry import Registry
from snasa_core.readers.labels import ordered
from snasa_core.stages.corpus.answered import audited
from snasa_core.stats import metrics

MONTHS = pa.schema(
    {"corpus": pa.string(), "month": pa.string(), "n": pa.int64()}
    | {
        name + end: pa.float64()
        for name in ("accuracy", "macro_f1")
        for end in ("", "_low", "_high")
    }
    | {"verdict": pa.string()}
)


def build(work: Work) -> None:
    promoted, *cleaned = work.inputs
    version, months = promoted.facts["promoted"]["version"], []
    work.facts |= {"model": work.name, "version": version}
    corpora = zip(work.project.model(work.name).corpora, cleaned, strict=True)
    found = {corpus: rows for corpus, clean in corpora if len(rows := audited(work.lake, clean))}
    registry, work.facts["left_out"] = Registry(work.project, work.name), 0
    for corpus, every in found.items():
        # A post that also came with a label, or was reviewed, may have trained this version.
        rows = every.filter(~registry.seen(version).includes_labels_of(every))
        work.facts["left_out"] += len(every) - len(rows)
        if not len(rows):
            continue
        model = registry.load(version, scoring=True)
        errors = np.array(model.about["held_out"]["confusion"])
        work.facts["held_out_accuracy"] = float(np.trace(errors) / errors.sum())
        expected = metrics.share_with_interval("accuracy", np.trace(errors), errors.sum())
        classes = ordered([*model.classes_, *rows["label"].to_pylist()])
        truth = metrics.positions(rows["label"], classes)
        guesses = metrics.positions(pa.array(model.predict(rows["text"])), classes)
        month = pc.strftime(rows["time"].cast(pa.timestamp("us")), "%Y-%m").to_numpy()
        for name in np.unique(month):
            matrix = metrics.confusion(truth[month == name], guesses[month == name], len(classes))
            scores = metrics.scores_with_intervals(matrix)
            scores |= metrics.share_with_interval("accuracy", np.trace(matrix), matrix.sum())
            worse = scores["accuracy_high"] < expected["accuracy_low"]
            months.append(
                {"corpus": corpus, "month": name, "n": matrix.sum(), **scores}
                | {"verdict": "worse" if worse else "not measurably worse"}
            )
    work.write("months", pa.Table.from_pylist(months, MONTHS))


AUDIT = Stage("audit", 1, build)
