"""From cleaned texts to their languages and features. Nothing here is fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from snasa_core.models.ready.features import Features
from snasa_core.models.ready.languages import Identified, Identifier
from snasa_core.models.ready.lists import WordLists
from snasa_core.models.ready.tagging import Tagger, shared_entries
from snasa_core.text.words import Words


@dataclass(frozen=True)
class Reader:
    lists: WordLists
    identifier: Identifier
    shared: list[str]  # the entries that have weights of their own
    _taggers: dict[str, Tagger] = field(default_factory=dict)  # each is made when first needed

    @classmethod
    def of(cls, lists: WordLists) -> Self:
        return cls(lists, Identifier.of(lists), shared_entries(lists))

    def features(self, texts: Words, found: Identified) -> Iterator[tuple[np.ndarray, Features]]:
        """For each language that was found, its rows and their features."""
        for language in np.unique(found.languages).tolist():
            rows = np.flatnonzero(found.languages == language)
            code = self.identifier.codes[language]
            if code not in self._taggers:
                self._taggers[code] = Tagger.of(self.lists, [code], self.shared)
            yield rows, Features.of(self._taggers[code](texts.take(rows)), len(self.shared))
