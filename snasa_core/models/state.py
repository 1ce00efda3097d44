"""The form in which every classifier is saved: JSON values and named arrays, in nested parts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

# An array whose name starts with this is the same in many versions, and a lake stores it once.
SHARED = "shared/"


@dataclass(frozen=True)
class State:
    """A fitted model as JSON values and arrays. Nothing is pickled."""

    values: dict[str, Any]
    arrays: dict[str, np.ndarray]

    @classmethod
    def of(cls, **parts: "State") -> Self:
        """Join several states. An array is then named by its part, as in `network/head.bias`."""
        values = {name: part.values for name, part in parts.items()}
        arrays = {
            f"{name}/{key}": array
            for name, part in parts.items()
            for key, array in part.arrays.items()
        }
        return cls(values, arrays)

    def part(self, name: str) -> "State":
        """The state that `of` was given under this name."""
        prefix = f"{name}/"
        arrays = {
            key.removeprefix(prefix): array
            for key, array in self.arrays.items()
            if key.startswith(prefix)
        }
        return State(self.values[name], arrays)
