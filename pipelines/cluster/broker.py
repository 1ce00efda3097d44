"""The Celery app that launchers and workers share."""

from functools import lru_cache
from typing import Any

from celery import Celery
from dagster_celery.make_app import make_app

from snasa_core.base.credentials import server_url
from snasa_core.base.errors import SnasaError, UnreachableError
from snasa_core.engine.stage import QUEUES

BROKER_VARIABLE = "SNASA_REDIS_URL"
HELP_TASK = "snasa.help"
_SETTINGS = {
    "task_default_queue": QUEUES[0],
    "task_track_started": True,
    # Otherwise a training of over a day would look as if it had never begun.
    "result_expires": None,
    "worker_prefetch_multiplier": 1,
    # A busy worker must not sit on steps that another could run.
    "worker_disable_prefetch": True,
    "worker_max_memory_per_child": 2_000_000,  # kB; after a large step its process is replaced
    "worker_hijack_root_logger": False,
    "broker_transport_options": {"max_retries": 3, "socket_connect_timeout": 10},
    "redis_socket_timeout": 60,
}


def broker_url() -> str:
    return server_url(BROKER_VARIABLE, "redis", "rediss")


def celery_app() -> Celery:
    """The app. Redis is tried first, so that a wrong setting gets a clear error."""
    import redis

    url = broker_url()
    try:
        with redis.Redis.from_url(url, socket_connect_timeout=10, socket_timeout=10) as client:
            client.ping()
    except ValueError:  # Its message could quote the password.
        raise SnasaError(f"{BROKER_VARIABLE} is not a valid Redis URL.") from None
    except redis.RedisError as error:
        raise UnreachableError(f"Cannot use the Redis of {BROKER_VARIABLE}: {error}") from None
    return make_app(app_options())


def app_options() -> dict[str, Any]:
    url = broker_url()
    # Left alone, Celery's broker would trust any certificate, and its backend refuse to start.
    checked = {"ssl_cert_reqs": "required"} if url.startswith("rediss:") else None
    secure = dict.fromkeys(["broker_use_ssl", "redis_backend_use_ssl"], checked)
    return {"broker": url, "backend": url, "config_source": _SETTINGS | secure}


@lru_cache(1)
def served_queues(app: Celery, period: int = 0) -> set[str]:
    """The queues that workers are serving.

    Asking takes two seconds, so all who ask with the same `period` share the answer.
    """
    replies: dict[str, Any] = app.control.inspect(timeout=2).active_queues() or {}
    return {queue["name"] for queues in replies.values() for queue in queues}


def task_lock(task_id: str) -> str:
    """The name of the lock that a worker holds while it runs a task."""
    return f"tasks/{task_id}"
