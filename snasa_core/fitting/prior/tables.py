"""The two tables that a prior learns from, and which models have a use for them.

`intended` is a sample of the unlabelled posts. `weak` has rows whose labels teach but never judge.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.data.posts import first_of_each
from snasa_core.data.taking import take
from snasa_core.fitting.preparation import Tables
from snasa_core.models.ready import weights
from snasa_core.readers.labels import SENTIMENTS
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings

# The `label_source` of a row of `weak`. A helper's rows are there only while labels are few.
WEAK, HELPER, FOREIGN = "weak", "helper", "helper in another language"
MOST_INTENDED = 5000
MOST_WEAK = 50_000


def has_ready_model(settings: ModelSettings, classes: list[str]) -> bool:
    """Whether the ready model says anything of these classes, and may be used."""
    return "bundled" in settings.lexicons and set(classes) <= set(SENTIMENTS)


def can_start(settings: ModelSettings, classes: list[str], tables: Tables) -> bool:
    """Whether anything can stand in for people's labels."""
    if "weak" in tables:
        kinds = tables["weak"].group_by("label_source").aggregate([("label", "count_distinct")])
        if pc.max(kinds["label_count_distinct"]).as_py() > 1:
            return True
    return has_ready_model(settings, classes) and classes == weights.CLASSES


def learns_from_posts(settings: ModelSettings, labels: int) -> bool:
    return labels < KINDS[settings.kind].self_trained_below


def rows_learned_from(tables: Tables) -> pa.Table:
    """The training rows, and once each, those that only the prior sees."""
    found = [tables[name] for name in ("train", "weak", "intended") if name in tables]
    rows = pa.concat_tables(found, promote_options="default")
    return rows.filter(first_of_each(rows["text_key"].to_numpy()))


def sample_of_posts(posts: pa.Table) -> pa.Table:
    """The table `intended`. A key is a hash, so the first ones are a random sample."""
    return take(posts, np.argsort(posts["text_key"].to_numpy())[:MOST_INTENDED])


def made_up_rows(posts: pa.Table, labels: pa.Array, weight: float) -> pa.Table:
    """Rows with the columns that training reads. They are never stored, and judge nothing."""
    return pa.table(
        {
            "text": posts["text"],
            "clean": posts["clean"],
            "label": labels,
            "given_label": labels,
            "label_source": pa.repeat("given", len(posts)),
            "weight": np.full(len(posts), weight, np.float32),
            "corpus": pa.repeat("", len(posts)),
            "helper": np.zeros(len(posts), bool),
            "near_key": posts["near_key"],
        }
    )
