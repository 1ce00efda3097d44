"""A project's own Dagster instance, so that its history persists."""

import shutil
from pathlib import Path

import dagster as dg

from snasa_core.project import Project

_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
retention:
  sensor:
    purge_after_days:
      skipped: 2
"""


def dagster_home(project: Project) -> Path:
    home = project.state / "dagster"
    with project.lock("dagster"):
        if not (home / "ready").exists():
            # A first start that was killed leaves half-made databases behind.
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
            (home / "dagster.yaml").write_text(_SETTINGS)
            dg.DagsterInstance.from_config(str(home)).dispose()
            (home / "ready").touch()
    return home
