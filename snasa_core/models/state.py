"""What a fitted model is stored as."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class State:
    """A fitted model as JSON values and arrays. Nothing is pickled."""

    values: dict[str, Any]
    arrays: dict[str, np.ndarray]

    @classmethod
    def of(cls, **parts: "State") -> Self:
        arrays = {f"{name}/{k}": v for name, part in parts.items() for k, v in part.arrays.items()}
        return cls({name: part.values for name, part in parts.items()}, arrays)

    def part(self, name: str) -> "State":
        own = ((key.partition("/"), array) for key, array in self.arrays.items())
        return State(self.values[name], {key[2]: array for key, array in own if key[0] == name})
