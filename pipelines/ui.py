"""`snasa ui`: Dagster's web server and daemon, and the report's pages, on loopback."""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

from assets.links import REPORTS_VARIABLE
from pipelines.assembly import definitions
from pipelines.environment import PROJECT_VARIABLE
from pipelines.instance import dagster_home
from pipelines.report_server import HOST, ReportServer
from snasa_core.base.errors import SnasaError
from snasa_core.project import CONFIG, Project

_ANY_PORT = 0
_WORKSPACE = """\
load_from:
  - python_module:
      module_name: pipelines.standalone
      location_name: snasa
"""
# Counting new rows reads a whole corpus. With a year's files, that outlasts Dagster's one minute.
_TICK_LIMITS = {f"DAGSTER_{kind}_GRPC_TIMEOUT_SECONDS": "1800" for kind in ("SENSOR", "SCHEDULE")}


def serve(project: Project, port: int, report_port: int | None = None) -> int:
    """Run Dagster until it is interrupted, and give its exit code."""
    # A mistake in the settings is clearer here than in the daemon's log.
    definitions(project)
    lock = project.locks.take("ui", wait=False)
    if lock is None:
        raise SnasaError("`snasa ui` is already running for this project. Use that one.")
    atexit.register(lock.release)
    # Dagster's port is kept taken meanwhile, so that the reports cannot be given the same one.
    with _explaining_port(port, "--port"):
        reserved = socket.create_server((HOST, port))
    with reserved, _explaining_port(report_port, "--report-port"):
        reports = ReportServer(project.root, report_port or _ANY_PORT)
    reports.start()

    server = _start_dagster(project, port, reports.url)
    signal.signal(signal.SIGTERM, lambda *_: server.terminate())
    print(f"Dagster is starting at http://{HOST}:{port} (Ctrl-C stops it)", file=sys.stderr)
    print(f"The reports are at {reports.url}", file=sys.stderr)
    try:
        return _reload_on_changes(project, server, port)
    except KeyboardInterrupt:
        with suppress(subprocess.TimeoutExpired):
            return server.wait(timeout=10)  # Ctrl-C has reached the server too.
        server.terminate()
        return server.wait()


@contextmanager
def _explaining_port(port: int | None, option: str) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise SnasaError(f"Port {port} is in use. Choose another with {option}.") from None


def _start_dagster(project: Project, port: int, reports_url: str) -> subprocess.Popen[bytes]:
    home = dagster_home(project)
    (home / "workspace.yaml").write_text(_WORKSPACE)
    command = [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml"]
    command += ["--log-level", "warning", "-h", HOST, "-p", str(port)]
    environment = (
        _TICK_LIMITS
        | os.environ
        | {
            "DAGSTER_HOME": str(home),
            PROJECT_VARIABLE: str(project.root),
            REPORTS_VARIABLE: reports_url,
            # `dagster dev` would advise `dg dev`, which needs a checkout.
            "PYTHONWARNINGS": "ignore",
            "PYTHONUNBUFFERED": "1",
        }
    )
    # A shell's `&` ignores SIGINT. Dagster would inherit that, and then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # In the project's folder, a user's own `assets/` or `pipelines/` would be imported.
    server = subprocess.Popen(
        command, cwd=home, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    threading.Thread(target=_relay_log, args=[server.stdout], daemon=True).start()
    return server


def _relay_log(log: Iterable[bytes]) -> None:
    """Dagster's log quotes labels and file names, so it goes through our stream, which escapes."""
    for line in log:
        # If nobody reads our stream any more, Dagster must still not wait on a full pipe.
        with suppress(OSError):
            sys.stderr.write(line.decode(errors="replace"))


def _reload_on_changes(project: Project, server: subprocess.Popen[bytes], port: int) -> int:
    """Load the graph again whenever `snasa.toml` changes, until the server exits."""
    loaded = (project.root / CONFIG).read_bytes()
    while True:
        with suppress(subprocess.TimeoutExpired):
            return server.wait(timeout=2)
        # The file may be in the middle of being saved, or the server may still be starting.
        with suppress(OSError):
            current = (project.root / CONFIG).read_bytes()
            if current != loaded:
                _reload(port)
                loaded = current


def _reload(port: int) -> None:
    query = 'mutation { reloadRepositoryLocation(repositoryLocationName: "snasa") { __typename } }'
    with closing(HTTPConnection(HOST, port, timeout=120)) as connection:
        body = json.dumps({"query": query})
        connection.request("POST", "/graphql", body, {"Content-Type": "application/json"})
        connection.getresponse().read()
