"""Locks that die with their owner: files on one machine, or PostgreSQL's on several."""

import hashlib
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from socket import gethostname
from typing import Any, Protocol

from filelock import FileLock, Timeout

from snasa_core.base.credentials import server_url
from snasa_core.base.errors import SnasaError, UnreachableError, require_extra

POSTGRES_VARIABLE = "SNASA_POSTGRES_URL"
# Both ends give up on a silent machine within a minute, and its locks are then free.
_CONNECTION = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "options": "-c tcp_keepalives_idle=30 -c tcp_keepalives_interval=10 -c tcp_keepalives_count=3",
    # A standby would grant locks of its own, which its primary knows nothing of.
    "target_session_attrs": "read-write",
}
# Any of these would end a wait for a lock, or the idle session that holds one. Older servers lack
# the last two, and would refuse a connection that named them among its options.
_NO_TIMEOUTS = """
    SELECT count(set_config(name, '0', false)) FROM pg_settings WHERE name IN
    ('statement_timeout', 'lock_timeout', 'idle_session_timeout', 'transaction_timeout')
"""
_IDENTITY = """
    SELECT datname || ' ' || oid || ' on server ' || system_identifier
    FROM pg_database, pg_control_system() WHERE datname = current_database()
"""


class Lock(Protocol):
    """A lock that this process has taken."""

    def confirm(self) -> None:
        """Fail if the lock has been lost. Call it just before the write that it guards."""

    def release(self) -> None: ...


class Locks(Protocol):
    """Where a project takes its locks."""

    def take(self, name: str, wait: bool) -> Lock | None:
        """Take the lock of this name. Without `wait`, give None if somebody else has it."""
        ...

    def identity(self) -> str:
        """A description that is the same for all processes that see each other's locks."""
        ...


class _FileLock(FileLock):
    def confirm(self) -> None:
        """A lock on a file cannot be lost while its process lives."""


@dataclass(frozen=True)
class FileLocks:
    folder: Path

    def identity(self) -> str:
        return f"files in {self.folder} on {gethostname()}"

    def file(self, name: str) -> Path:
        return self.folder / f"{name.replace('/', '.')}.lock"

    def take(self, name: str, wait: bool) -> Lock | None:
        lock = _FileLock(self.file(name), thread_local=False)
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            return None
        return lock


@dataclass(frozen=True)
class _Session:
    """A connection to PostgreSQL. Its lock lasts as long as it does."""

    connection: Any

    def ask(self, query: str, *values: object) -> Any:
        import psycopg2

        try:
            with self.connection.cursor() as cursor:
                cursor.execute(query, values)
                return cursor.fetchone()[0]
        except psycopg2.Error:
            raise UnreachableError(
                "The connection to PostgreSQL was lost, and with it a lock. What was stored before "
                "is unchanged. Run again."
            ) from None

    def confirm(self) -> None:
        self.ask("SELECT 1")

    def release(self) -> None:
        # Closing alone would free the lock too, but only a moment later.
        with closing(self.connection), suppress(UnreachableError):
            self.ask("SELECT pg_advisory_unlock_all()")


@dataclass(frozen=True)
class AdvisoryLocks:
    """PostgreSQL's advisory locks for one lake. Each lock has a connection of its own."""

    lake: str  # its id, which does not depend on how its path is spelled

    def identity(self) -> str:
        with closing(_connect()) as connection:
            return f"the PostgreSQL database {_Session(connection).ask(_IDENTITY)}"

    def take(self, name: str, wait: bool) -> Lock | None:
        digest = hashlib.sha256(f"{self.lake} {name}".encode()).digest()
        key = int.from_bytes(digest[:8], signed=True)
        session = _Session(_connect())
        query = "SELECT pg_advisory_lock(%s)" if wait else "SELECT pg_try_advisory_lock(%s)"
        # The query that waits gives no value, so only False means that the lock is taken.
        if session.ask(query, key) is False:
            session.connection.close()
            return None
        return session


def postgres_url() -> str:
    return server_url(POSTGRES_VARIABLE, "postgresql", "postgres")


def compact_postgres() -> None:
    """Rewrite the database's tables without their deleted rows. It skips those of other users."""
    with closing(_connect()) as connection, connection.cursor() as cursor:
        cursor.execute("VACUUM FULL")


def _connect() -> Any:
    require_extra("psycopg2", "cluster")
    import psycopg2

    try:
        connection = psycopg2.connect(postgres_url(), **_CONNECTION)
    except psycopg2.OperationalError as error:
        reason = str(error).splitlines()[0]
        raise UnreachableError(
            f"Cannot use the PostgreSQL of {POSTGRES_VARIABLE}: {reason}"
        ) from None
    except psycopg2.Error:  # Its message would quote the password.
        raise SnasaError(f"{POSTGRES_VARIABLE} is not a valid PostgreSQL URL.") from None
    connection.autocommit = True
    _Session(connection).ask(_NO_TIMEOUTS)
    return connection
