"""A project's own Dagster instance, so that its history persists."""

import os
import shutil
from pathlib import Path

import dagster as dg

from snasa_core.base.errors import SnasaError, require_extra
from snasa_core.project import Project
from snasa_core.project.locks import postgres_url

_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
compute_logs:  # capturing stderr would hide progress bars; messages are in the event log
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
python_logs:
  python_log_level: INFO
  managed_python_loggers: [snasa_core]
retention:
  sensor:
    purge_after_days:
      skipped: 2
"""
_STORAGE_VARIABLE = "SNASA_DAGSTER_STORAGE_URL"
_POSTGRES = f"""\
storage:
  postgres:
    postgres_url:
      env: {_STORAGE_VARIABLE}
"""


def set_storage_url() -> None:
    """Put PostgreSQL's URL into the variable that Dagster's settings read.

    dagster-postgres is written for psycopg2, which SQLAlchemy uses only if the URL says so.
    """
    require_extra("dagster_postgres", "cluster")
    os.environ[_STORAGE_VARIABLE] = f"postgresql+psycopg2://{postgres_url().partition('://')[2]}"


def dagster_home(project: Project) -> Path:
    """The folder of the project's instance, which is set up on first use."""
    postgres = project.config.deployment.postgres
    home = project.state / ("dagster-postgres" if postgres else "dagster")
    if postgres:
        set_storage_url()
    # Dagster would read such a path as a pattern, miss its settings and send telemetry.
    if "[" in str(home):
        raise SnasaError(f"Dagster cannot work in {project.root}. Move it to a path without [ ].")
    with project.lock("dagster"):
        if not (home / "ready").exists():
            # A first start that was killed leaves half-made databases behind.
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir(parents=True)
            (home / "dagster.yaml").write_text(_SETTINGS + (_POSTGRES if postgres else ""))
            dg.DagsterInstance.from_config(str(home)).dispose()
            (home / "ready").touch()
    return home
