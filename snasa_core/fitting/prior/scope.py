"""A few labelled texts show little of a corpus, so its prior widens the model's scope."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from snasa_core.models.ready.lists import WordLists
from snasa_core.text.index import Index
from snasa_core.text.scope import Scope
from snasa_core.text.words import Words

WIDENED_BELOW = 100  # labels


def widened(scope: Scope, texts: Words, languages: list[str]) -> Scope:
    """The scope, with all that these texts and the word lists of these languages have."""
    entries = WordLists.of(languages).entries.filter(
        pc.field("language").isin(pa.array(languages, pa.string()))
    )
    others = [Scope.fit(texts), Scope.fit(Words.split(entries["text"]))]
    keys = np.concatenate([one.known.keys for one in (scope, *others)])
    return replace(scope, known=Index(np.unique(keys)))
