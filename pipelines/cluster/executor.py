"""dagster-celery's executor, made to notice a dead worker. On its own it would wait for ever."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import dagster as dg
from celery import Celery, states
from celery.exceptions import WorkerLostError
from celery.result import AsyncResult
from dagster._core.execution.plan.objects import StepFailureData, UserFailureData
from dagster._core.execution.retries import RetryMode
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor, _submit_task
from kombu.exceptions import ChannelError

from assets.base import ERROR_TAG
from pipelines.cluster.broker import app_options, celery_app, served_queues, task_lock
from pipelines.cluster.portable import Rebuild, portable_job
from pipelines.runs import hold_run_lock
from snasa_core.project import Project

ATTEMPTS = 2
LOOK_EVERY, LOOKS = 10, 3  # seconds, for a step that has not started; and looks in vain
log = logging.getLogger("snasa_core.cluster")


def on_workers(project: Project, rebuild: Rebuild) -> dg.ExecutorDefinition:
    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def executor(_: dg.InitExecutorContext) -> dg.Executor:
        return _Executor(project, rebuild)

    return executor


class _Executor(CeleryExecutor):
    def __init__(self, project: Project, rebuild: Rebuild) -> None:
        super().__init__(RetryMode.DISABLED, **app_options())
        self.project = project
        self.rebuild = rebuild

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        celery_app()
        hold_run_lock(self.project, plan_context.instance, plan_context.run_id)
        run = plan_context.dagster_run
        job = portable_job(self.project, run.job_name, self.rebuild).get_subset(
            asset_selection=run.asset_selection, asset_check_selection=run.asset_check_selection
        )
        sent = SimpleNamespace(
            reconstructable_job=job, dagster_run=run, instance=plan_context.instance, executor=self
        )

        def submit(app: Celery, context: Any, step: Any, queue: str, *others: Any) -> "_Watched":
            log.info("%s: sent to the %s queue", step.key, queue)
            again = partial(_submit_task, app, sent, step, queue, *others)
            return _Watched(self.project, app, context.for_step(step), queue, again)

        return core_celery_execution_loop(plan_context, execution_plan, submit)


class _Watched:
    """A step's task. If its worker dies it is sent once more, and after that the step fails."""

    def __init__(
        self,
        project: Project,
        app: Celery,
        context: Any,
        queue: str,
        submit: Callable[[], AsyncResult],
    ) -> None:
        self.project, self.app, self.context, self.queue = project, app, context, queue
        self.submit, self.attempts, self.failure = submit, 0, ""
        self._send()

    def ready(self) -> bool:
        if self.failure:
            return True
        if self._is_lost():
            if self.attempts < ATTEMPTS:
                self.context.log.warning("Its worker died, so the step is sent again.")
                log.warning("%s: its worker died, so it is sent again", self.context.step.key)
                self.task.revoke()
                self._send()
                return False
            self.failure = (
                f"its worker died {ATTEMPTS} times. Check the worker's log and its memory"
            )
        return bool(self.failure) or self.task.state in states.READY_STATES

    def get(self) -> list[str]:
        if not self.failure:
            try:
                return self.task.get()
            except Exception as error:  # it failed before the step began
                self.failure = f"its worker could not start it. {str(error).strip().rstrip('.')}"
            finally:
                self.task.forget()
        self.task.revoke()
        description = f"{self.context.step.key} failed: {self.failure}."
        data = StepFailureData(None, UserFailureData("lost", description, {ERROR_TAG: True}))
        return [dg.serialize_value(dg.DagsterEvent.step_failure_event(self.context, data))]

    def revoke(self) -> None:
        self.task.revoke(terminate=True)
        self.failure = "the run was stopped"

    def _send(self) -> None:
        self.task, self.attempts = self.submit(), self.attempts + 1
        self.looked, self.unserved, self.missing = time.monotonic(), 0, 0

    def _is_lost(self) -> bool:
        state = self.task.state
        if state == states.STARTED and (
            lock := self.project.locks.take(task_lock(self.task.id), False)
        ):
            lock.release()
            return self.task.state == states.STARTED
        if state == states.PENDING and time.monotonic() - self.looked > LOOK_EVERY:
            served = served_queues(self.app, int(time.monotonic() // LOOK_EVERY))
            self.unserved = 0 if self.queue in served else self.unserved + 1
            self.missing = 0 if self._queue_is_filled() else self.missing + 1
            self.looked = time.monotonic()
            if self.unserved >= LOOKS:
                self.failure = (
                    f"no worker serves the {self.queue} queue. Start one with `snasa worker`"
                )
            # A worker took it off the queue, and died before it began.
            return not self.failure and self.missing >= LOOKS
        return state == states.FAILURE and isinstance(self.task.result, WorkerLostError)

    def _queue_is_filled(self) -> bool:
        with self.app.connection_for_read() as connection, suppress(ChannelError):
            return (
                connection.default_channel.queue_declare(self.queue, passive=True).message_count > 0
            )
        return False
