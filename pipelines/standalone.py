"""The code location that `snasa ui`, `dg dev` and `dagster dev` load. It holds only the project."""

import dagster as dg

from pipelines.assembly import definitions
from pipelines.environment import named_project


@dg.definitions
def defs() -> dg.Definitions:
    return definitions(named_project(), standalone=True)
