"""The benchmark corpora, split by the pipeline itself, so that every system gets the same rows."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from harness import scratch

from snasa_core.catalogue.corpora import CATALOGUE
from snasa_core.engine.build import materialize
from snasa_core.stages.graph import steps

CORPORA = ["sentimix_hinglish", "actsa", "cmtet", "iitp_product_midas", "umsab_spanish"]
# No default of a trained model was chosen on these.
OTHER_LANGUAGES = [
    "umsab_arabic", "umsab_french", "umsab_german", "umsab_italian", "umsab_portuguese",
    "roman_urdu", "dravidian_tamil", "dravidian_kannada", "wisesight", "waimai",
]  # fmt: skip
ENGLISH = "semeval2017_4a"
PARTS = ("train", "dev", "test", "helper", "unlabelled")


@dataclass(frozen=True)
class Task:
    """Each part has the columns `text` and `label`."""

    name: str
    train: pd.DataFrame
    dev: pd.DataFrame
    test: pd.DataFrame
    helper: pd.DataFrame  # English tweets
    unlabelled: pd.DataFrame  # the training rows that a budget left out, without their labels

    @property
    def language(self) -> str:
        return CATALOGUE[self.name].language

    def within(self, budget: float, seed: int) -> "Task":
        """A share of the train and dev labels or, above 1, that many, a fifth of them in dev."""
        if budget == 1:
            return self
        sizes = [budget * len(self.train), budget * len(self.dev)]
        if budget > 1:
            sizes = [0.8 * budget, 0.2 * budget]
        train, dev = (
            rows.sample(round(size), random_state=seed)
            for rows, size in zip((self.train, self.dev), sizes, strict=True)
        )
        rest = self.train.drop(train.index).assign(label=None)
        return replace(self, train=train, dev=dev, unlabelled=rest)


def load_task(name: str, mirror: Path | None, _: None, cache: Path) -> Task:
    files = {part: cache / f"{name}.{part}.parquet" for part in PARTS}
    if not all(file.exists() for file in files.values()):
        with scratch(mirror) as made:
            made.fetch(ENGLISH, "--no-model")
            made.fetch(name, "--with", ENGLISH, "--kind", "linear")
            for step in steps(made.project.config):
                materialize(made.project, step)
                if step.stage.name == "dataset":
                    break
            parts = {part: made.table(step.path, part).to_pandas() for part in PARTS[:3]}
        rows = parts["train"].dropna(subset="label")
        parts |= {"train": rows[~rows.helper], "helper": rows[rows.helper], "unlabelled": rows[:0]}
        cache.mkdir(parents=True, exist_ok=True)
        for part, rows in parts.items():
            rows[["text", "label"]].to_parquet(files[part], index=False)
    return Task(name, **{part: pd.read_parquet(file) for part, file in files.items()})
