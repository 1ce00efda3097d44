"""`snasa ui`: Dagster's web server and daemon, on loopback."""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection

from pipelines.assembly import definitions
from pipelines.environment import PROJECT_VARIABLE
from pipelines.instance import dagster_home
from snasa_core.base.errors import SnasaError
from snasa_core.project import CONFIG, Project

HOST = "127.0.0.1"
_WORKSPACE = """\
load_from:
  - python_module:
      module_name: pipelines.standalone
      location_name: snasa
"""


def serve(project: Project, port: int) -> int:
    """Until interrupted. The graph is loaded again whenever `snasa.toml` changes."""
    definitions(project)  # a mistake in the settings is clearer here than in the daemon's log
    if not (lock := project.locks.take("ui", wait=False)):
        raise SnasaError("`snasa ui` is already running for this project. Use that one.")
    atexit.register(lock.release)
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise SnasaError(f"Port {port} is in use. Choose another with --port.") from None
    home = dagster_home(project)
    (home / "workspace.yaml").write_text(_WORKSPACE)
    command = [
        sys.executable,
        "-m",
        "dagster",
        "dev",
        "-w",
        "workspace.yaml",
        "--log-level",
        "warning",
    ]
    environment = os.environ | {"DAGSTER_HOME": str(home), PROJECT_VARIABLE: str(project.root)}
    environment["PYTHONWARNINGS"] = (
        "ignore"  # `dagster dev` advises `dg dev`, which needs a checkout
    )
    # A shell's `&` ignores SIGINT. Dagster would inherit that, and then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Not started in the project's folder, whose own `assets/` or `pipelines/` would be imported.
    server = subprocess.Popen([*command, "-h", HOST, "-p", str(port)], cwd=home, env=environment)
    signal.signal(signal.SIGTERM, lambda *_: server.terminate())
    print(f"Dagster is starting at http://{HOST}:{port} (Ctrl-C stops it)", file=sys.stderr)
    loaded = (project.root / CONFIG).read_bytes()
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return server.wait(timeout=2)
            with suppress(OSError):  # the file is being saved, or the server is still starting
                if (current := (project.root / CONFIG).read_bytes()) != loaded:
                    _reload(port)
                    loaded = current
    except KeyboardInterrupt:
        with suppress(subprocess.TimeoutExpired):
            return server.wait(timeout=10)  # Ctrl-C reached it too
        server.terminate()
        return server.wait()


def _reload(port: int) -> None:
    query = 'mutation { reloadRepositoryLocation(repositoryLocationName: "snasa") { __typename } }'
    with closing(HTTPConnection(HOST, port, timeout=120)) as connection:
        body = json.dumps({"query": query})
        connection.request("POST", "/graphql", body, {"Content-Type": "application/json"})
        connection.getresponse().read()
