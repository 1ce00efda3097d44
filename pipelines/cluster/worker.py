"""`snasa worker`: run the steps that launchers send."""

import os
import socket
import sys
from functools import partial
from typing import Any

from celery import current_app, signals
from dagster_celery.tasks import create_task

from assets.resource import ProjectResource
from pipelines.cluster.broker import HELP_TASK, celery_app, task_lock
from pipelines.cluster.portable import project_with, settings_of
from pipelines.environment import PROJECT_VARIABLE
from pipelines.instance import set_storage_url
from snasa_core.engine.build import help_with
from snasa_core.engine.fanout import Recruit
from snasa_core.project import Project
from snasa_core.project.locks import Lock
from snasa_core.stages.graph import steps


class WorkerProjectResource(ProjectResource):
    """A snasa project on a worker, whose steps can call other workers to help."""

    def recruit(self) -> Recruit:
        return partial(_recruit, self.open())


def work(project: Project, queues: list[str], processes: int) -> None:
    """Serve the queues until the worker is stopped."""
    app = celery_app()
    # Taking a lock makes a wrong setting fail now, and not in a step.
    with project.lock("starting a worker"):
        pass
    set_storage_url()
    os.environ[PROJECT_VARIABLE] = str(project.root)
    create_task(app)
    app.task(name=HELP_TASK, ignore_result=True)(_help)

    # A task's lock shows the launcher that its worker is alive.
    locks: list[Lock] = []

    @signals.task_prerun.connect(weak=False)
    def take_lock(task_id: str, **_: Any) -> None:
        lock = project.locks.take(task_lock(task_id), wait=True)
        assert lock is not None
        locks.append(lock)

    @signals.task_postrun.connect(weak=False)
    def release_lock(**_: Any) -> None:
        # Celery sends this signal after the result is stored.
        while locks:
            locks.pop().release()

    print(f"A worker is serving: {', '.join(queues)} (Ctrl-C stops it)", file=sys.stderr)
    name = f"snasa-{os.getpid()}@{socket.gethostname()}"
    options = ["-n", name, "-Q", ",".join(queues), "-c", str(processes), "-l", "warning"]
    options += ["--without-gossip", "--without-mingle"]
    app.worker_main(["--quiet", "--no-color", "worker", *options])


def _recruit(project: Project, path: str, count: int) -> None:
    """Ask `count` other workers to take some of the jobs of the step at `path`."""
    arguments = (path, settings_of(project))
    for _ in range(count):
        current_app.send_task(HELP_TASK, arguments, queue="cpu", expires=600, ignore_result=True)


def _help(path: str, settings: str) -> None:
    project = project_with(settings)
    for step in steps(project.config):
        if step.path == path:
            help_with(project, step)
