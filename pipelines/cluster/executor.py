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
# A step that has not started is checked at this interval, and given up after so many bad checks.
CHECK_SECONDS = 10
BAD_CHECKS = 3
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
        celery_app()  # This fails at once if Redis cannot be used.
        hold_run_lock(self.project, plan_context.instance, plan_context.run_id)
        run = plan_context.dagster_run
        job = portable_job(self.project, run.job_name, self.rebuild).get_subset(
            asset_selection=run.asset_selection, asset_check_selection=run.asset_check_selection
        )
        # dagster-celery reads these four from a plan's context. Ours has a job that can be sent.
        sent = SimpleNamespace(
            reconstructable_job=job, dagster_run=run, instance=plan_context.instance, executor=self
        )

        def submit(app: Celery, context: Any, step: Any, queue: str, *others: Any) -> "_Watched":
            log.info("%s: sent to the %s queue", step.key, queue)
            again = partial(_submit_task, app, sent, step, queue, *others)
            return _Watched(self.project, app, context.for_step(step), queue, again)

        return core_celery_execution_loop(plan_context, execution_plan, submit)


class _Watched:
    """A step's task. If its worker dies it is sent once more, and after that the step fails.

    dagster-celery's loop calls `ready`, `get` and `revoke`, as it would on Celery's own result.
    """

    def __init__(
        self,
        project: Project,
        app: Celery,
        context: Any,
        queue: str,
        submit: Callable[[], AsyncResult],
    ) -> None:
        self.project = project
        self.app = app
        self.context = context
        self.queue = queue
        self.submit = submit
        self.attempts = 0
        self.failure = ""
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
            except Exception as error:  # The task failed before the step began.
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
        self.task = self.submit()
        self.attempts += 1
        self.last_check = time.monotonic()
        self.checks_without_worker = 0
        self.checks_with_empty_queue = 0

    def _is_lost(self) -> bool:
        """Whether the worker that took the task has died."""
        state = self.task.state
        if state == states.STARTED:
            return self._died_at_work()
        if state == states.PENDING and time.monotonic() - self.last_check > CHECK_SECONDS:
            return self._died_before_starting()
        return state == states.FAILURE and isinstance(self.task.result, WorkerLostError)

    def _died_at_work(self) -> bool:
        # A live worker has the task's lock until the result is stored.
        lock = self.project.locks.take(task_lock(self.task.id), wait=False)
        if lock is None:
            return False
        lock.release()
        # The task may have finished since its state was read.
        return self.task.state == states.STARTED

    def _died_before_starting(self) -> bool:
        """Whether the task has left its queue and not begun. It fails if no worker serves it."""
        served = served_queues(self.app, period=int(time.monotonic() // CHECK_SECONDS))
        if self.queue in served:
            self.checks_without_worker = 0
        else:
            self.checks_without_worker += 1
        if self._queue_is_filled():
            self.checks_with_empty_queue = 0
        else:
            self.checks_with_empty_queue += 1
        self.last_check = time.monotonic()

        if self.checks_without_worker >= BAD_CHECKS:
            self.failure = f"no worker serves the {self.queue} queue. Start one with `snasa worker`"
            return False
        return self.checks_with_empty_queue >= BAD_CHECKS

    def _queue_is_filled(self) -> bool:
        with self.app.connection_for_read() as connection, suppress(ChannelError):
            queue = connection.default_channel.queue_declare(self.queue, passive=True)
            return queue.message_count > 0
        return False
