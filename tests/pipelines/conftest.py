import json
import os
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

import pytest


class Server:
    """A server on loopback: Dagster's, with its daemon, or `snasa serve`."""

    def __init__(self, port, process, log):
        self.port, self.process, self.log = port, process, log
        self.url = f"http://127.0.0.1:{port}"

    def query(self, text):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            body = json.dumps({"query": text})
            connection.request("POST", "/graphql", body, {"Content-Type": "application/json"})
            return json.load(connection.getresponse())["data"]

    def answers(self):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200

    def assets(self):
        return {
            "/".join(n["assetKey"]["path"])
            for n in self.query("{assetNodes{assetKey{path}}}")["assetNodes"]
        }

    def links(self):
        """The address of the report, for each asset that has one."""
        fields = "assetKey{path} metadataEntries{...on UrlMetadataEntry{url}}"
        nodes = self.query("{assetNodes{" + fields + "}}")
        return {
            "/".join(node["assetKey"]["path"]): entry["url"]
            for node in nodes["assetNodes"]
            for entry in node["metadataEntries"]
            if entry
        }

    def runs(self):
        found = self.query("{runsOrError{...on Runs{results{jobName status}}}}")["runsOrError"]
        return [(run["jobName"], run["status"]) for run in reversed(found["results"])]

    def until(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self.process.poll() is None:
            with suppress(ConnectionError):
                if result := condition():
                    return result
            time.sleep(0.5)
        pytest.fail(f"gave up waiting:\n{self.log.read_text()[-4000:]}")


@pytest.fixture
def serve(tmp_path):
    @contextmanager
    def start(command, folder, ready=Server.assets, **environment):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        log = tmp_path / "server.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [*command, "--port", str(port)], cwd=folder, stdout=file, stderr=file,
                env=os.environ | environment, start_new_session=True,
            )  # fmt: skip
        try:
            server = Server(port, process, log)
            server.until(lambda: ready(server))
            yield server
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    return start
