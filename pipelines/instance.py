"""A project's own Dagster instance, so that its history persists."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import dagster as dg
from sqlalchemy.exc import DatabaseError, OperationalError

from snasa_core.base.errors import DamagedError, SnasaError, require_extra
from snasa_core.base.files import write_atomically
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
      started: 3
      success: 3
      failure: 3
  schedule:
    purge_after_days: 90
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


def home_of(project: Project) -> Path:
    """Where the project's instance is, or would be."""
    return project.state / ("dagster-postgres" if project.config.deployment.postgres else "dagster")


def dagster_home(project: Project) -> Path:
    """The folder of the project's instance, which is set up on first use."""
    postgres = project.config.deployment.postgres
    home = home_of(project)
    if postgres:
        set_storage_url()
    # Dagster would read such a path as a pattern, miss its settings and send telemetry.
    if "[" in str(home):
        raise SnasaError(f"Dagster cannot work in {project.root}. Move it to a path without [ ].")
    with project.lock("dagster"):
        is_ready = (home / "ready").exists()
        if not is_ready:
            # A first start that was killed leaves half-made databases behind.
            shutil.rmtree(home, ignore_errors=True)
        _write_settings(home / "dagster.yaml", _SETTINGS + (_POSTGRES if postgres else ""))
        if not is_ready:
            dg.DagsterInstance.from_config(str(home)).dispose()
            (home / "ready").touch()
    return home


@contextmanager
def opened_instance(project: Project) -> Iterator[dg.DagsterInstance]:
    """The project's instance. A failure of its databases is explained."""
    home = dagster_home(project)
    try:
        with dg.DagsterInstance.from_config(str(home)) as instance:
            yield instance
    except (OperationalError, sqlite3.OperationalError) as error:
        raise SnasaError(
            f"Could not write Dagster's history ({home}): {getattr(error, 'orig', error)}. "
            "The lake is whole. Check the disk's free space, then run again."
        ) from error
    except (DatabaseError, sqlite3.DatabaseError) as error:
        if project.config.deployment.postgres:
            raise
        raise DamagedError(
            f"Dagster's history is damaged: {getattr(error, 'orig', error)}. Stop `snasa ui` and "
            f"delete {home}. That loses the log of past runs, but no data and no model."
        ) from error


def _write_settings(file: Path, settings: str) -> None:
    """Replace settings that are missing, cut short or an earlier release's, but not a user's."""
    found = file.read_text(errors="replace") if file.exists() else ""
    if found != settings and settings.startswith(found.removesuffix(_POSTGRES)):
        write_atomically(file, BytesIO(settings.encode()))
