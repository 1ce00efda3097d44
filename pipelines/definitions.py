"""The project's definitions, to load in a Dagster deployment or to merge with your own."""

import dagster as dg

from pipelines.assembly import definitions
from pipelines.environment import named_project


@dg.definitions
def defs() -> dg.Definitions:
    return definitions(named_project())
