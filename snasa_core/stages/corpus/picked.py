"""Labels from a file for posts that somebody chose, by a model's scores or for their class.

Like a review's answers, they teach and count as themselves, but they are no random sample, so they
never judge or calibrate. Those chosen by scores, such as the most negative posts, can be told only
as they arrive, while the stored scores are still those by which they were chosen.
"""

import logging
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.base.errors import DamagedError
from snasa_core.data.one_class import collected_labels
from snasa_core.data.posts import first_of_each
from snasa_core.data.splits import supplied_splits
from snasa_core.project import Project
from snasa_core.project.lake import Lake, Manifest

PICKED = pa.schema({"text_key": pa.int64()})
# A score must tell the labelled posts from the others at least this well, as an area under the ROC
# curve. Labelling the first rows of a file is not random either, but is near enough.
LEAST_AUC = 0.7
SIGNIFICANCE = 1e-4
_FOUND = (
    "%s: the %d posts that %s labels are no random sample, to go by their scores. Their labels "
    "teach the model and count in trends, but do not measure it"
)
_COLLECTED = (
    "%s: %d posts are in files of a single class, such as %s, so they are no random sample. Their "
    "labels teach the model and count in trends, but do not measure it"
)
log = logging.getLogger(__name__)


def picked_texts(lake: Lake, clean: Manifest) -> np.ndarray:
    """The keys of the texts whose labels were picked, in either way."""
    return np.union1d(stored_keys(lake, clean, "picked"), stored_keys(lake, clean, "one_class"))


def stored_keys(lake: Lake, clean: Manifest, table: str) -> np.ndarray:
    """The keys in the table `picked` or `one_class`. Release 0.1.0 stored neither."""
    if table not in clean.tables:
        return np.empty(0, np.int64)
    return lake.read(clean, table)["text_key"].to_numpy()


def is_picked(lake: Lake, clean: Manifest, posts: pa.Table) -> np.ndarray:
    """A mask of the rows whose label was picked. An official dev or test set's never is."""
    found = np.isin(posts["text_key"], picked_texts(lake, clean))
    return found & posts["label"].is_valid().to_numpy() & (supplied_splits(posts) == "train")


def picked_for_class(corpus: str, labels: pa.Table, before: np.ndarray) -> np.ndarray:
    """The keys of the texts in files of one class. `before` are those of the last run."""
    collected = collected_labels(labels)
    new = collected.filter(~np.isin(collected["text_key"], before))
    if len(new):
        log.info(_COLLECTED, corpus, len(pc.unique(new["text_key"])), new["file"][0])
    return np.unique(collected["text_key"])


def newly_picked(project: Project, corpus: str, labels: pa.Table, before: pa.Table) -> np.ndarray:
    """The keys of the picked texts among those that have `labels` now, and had none `before`."""
    labels = labels.filter(~np.isin(labels["text_key"], before["text_key"]))
    labels = labels.filter(supplied_splits(labels) == "train")
    found = np.empty(0, np.int64)
    if not len(labels):
        return found
    for posts in _stored_scores(project, corpus):
        posts = posts.filter(~np.isin(posts["text_key"], before["text_key"]))
        posts = posts.filter(first_of_each(posts["text_key"].to_numpy()))
        # A random sample may come as one file for each class.
        if not stand_out(posts, np.isin(posts["text_key"], labels["text_key"])):
            continue
        for file in pc.unique(labels["file"]).to_pylist():
            in_file = labels.filter(pc.field("file") == file)["text_key"]
            chosen = np.isin(posts["text_key"], np.setdiff1d(in_file, found))
            if stand_out(posts, chosen):
                found = np.union1d(found, posts["text_key"].filter(chosen))
                log.info(_FOUND, corpus, chosen.sum(), file)
    return found


def stand_out(posts: pa.Table, chosen: np.ndarray) -> bool:
    """Whether the masked posts have clearly other scores than the other posts of their time.

    Random posts of one bad week differ from the rest of the year, but were not picked.
    """
    from scipy.stats import mannwhitneyu  # It is slow to import, and few runs come here.

    first, last = pc.min_max(posts["time"].filter(chosen)).values()
    time = posts["time"]
    in_span = pc.and_(pc.greater_equal(time, first), pc.less_equal(time, last)).fill_null(True)
    others = ~chosen & in_span.to_numpy()
    if not chosen.any() or not others.any():
        return False
    for name in _score_columns(posts):
        # In a stream, a post has no score for a class that its model lacks.
        scores = np.nan_to_num(posts[name].to_numpy())
        test = mannwhitneyu(scores[chosen], scores[others], method="asymptotic")
        auc = test.statistic / (chosen.sum() * others.sum())
        if max(auc, 1 - auc) >= LEAST_AUC and test.pvalue < SIGNIFICANCE:
            return True
    return False


def _score_columns(posts: pa.Table) -> list[str]:
    return [name for name in posts.column_names if name == "confidence" or name.startswith("p_")]


def _stored_scores(project: Project, corpus: str) -> Iterator[pa.Table]:
    """The corpus's posts as each of its models last scored them."""
    lake = project.lake
    for name, model in project.config.models.items():
        stored = lake.manifest(f"models/{name}/predictions") if corpus in model.corpora else None
        if not stored or not lake.has_all(stored.paths()):
            continue
        try:
            scores = _score_columns(lake.read_part(stored.tables["posts"][0]))
            posts = lake.read(stored, "posts", ["corpus", "text_key", "time", *scores])
        except DamagedError:
            continue  # The predictions cannot be rebuilt until this step is.
        if "text_key" in posts.column_names:
            yield posts.filter(pc.field("corpus") == corpus)
