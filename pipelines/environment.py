"""Which project a process that Dagster or Celery has started is to work on."""

import os
from pathlib import Path

from snasa_core.project import CONFIG, Project
from snasa_core.workflows.starter import create_starter

PROJECT_VARIABLE = "SNASA_PROJECT"


def named_project() -> Project:
    """The project that SNASA_PROJECT names, or else the one in the working folder."""
    root = Path(os.environ.get(PROJECT_VARIABLE, ".")).resolve()
    # A fresh clone has no project yet, and becomes the starter.
    if root == Path(__file__).resolve().parents[1] and not (root / CONFIG).exists():
        create_starter(root)
    return Project.open(root)
