"""The code location that `snasa ui`, `dg dev` and `dagster dev` load."""

import os
from pathlib import Path

import dagster as dg

from pipelines.assembly import definitions
from snasa_core.project import CONFIG, Project
from snasa_core.starter import create_starter

PROJECT_VARIABLE = "SNASA_PROJECT"


@dg.definitions
def defs() -> dg.Definitions:
    root = Path(os.environ.get(PROJECT_VARIABLE, ".")).resolve()
    # A fresh clone has no project yet, and becomes the starter.
    if root == Path(__file__).resolve().parents[1] and not (root / CONFIG).exists():
        create_starter(root)
    return definitions(Project.open(root))
