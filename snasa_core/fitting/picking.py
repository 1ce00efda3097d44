"""The unlabelled texts that are most worth a label: uncertain ones, and unlike each other."""

import numpy as np
import pyarrow as pa

from snasa_core.data.taking import take
from snasa_core.models.model import Model
from snasa_core.text.wording import wording

SHORTLIST = 4  # times as many texts as are wanted


def most_useful(model: Model, texts: pa.Array | pa.ChunkedArray, count: int) -> np.ndarray:
    """Positions in `texts`. Of the closest calls, each next one is the least like those taken."""
    ranked = np.sort(model.balanced(model.predict_proba(texts)), axis=1)
    margins = ranked[:, -1] - ranked[:, -2]
    shortlist = np.argsort(margins, kind="stable")[: SHORTLIST * count]
    if not len(shortlist):
        return shortlist
    closest = take(pa.table({"text": texts}), shortlist)["text"]
    vectors = np.concatenate(model.in_batches(closest, wording))
    likeness, taken = np.zeros(len(shortlist)), []
    for _ in range(min(count, len(shortlist))):
        taken.append(np.argmin(margins[shortlist] + likeness))
        likeness = np.maximum(likeness, vectors @ vectors[taken[-1]])
        likeness[taken[-1]] = np.inf
    return shortlist[taken]
