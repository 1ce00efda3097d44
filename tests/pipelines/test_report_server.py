import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest

from pipelines.report_server import ReportServer


@pytest.fixture
def get(trained):
    def request(path, **headers):
        with closing(HTTPConnection("127.0.0.1", server.server_port, timeout=60)) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read(), response.headers

    with ReportServer(trained.root, 0) as server:
        server.start()
        yield request
        server.shutdown()


def test_pages_are_served_as_they_are_now_and_can_run_nothing(trained, get):
    pages = trained.root / "data_lake/reports"
    assert get("/")[:2] == (200, (pages / "index.html").read_bytes())
    (pages / "en.html").write_text("తాజా", "utf-8")
    _, content, headers = get("/en.html?from=dagster")
    assert content.decode() == "తాజా" and headers["Content-Type"] == "text/html; charset=utf-8"
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")
    trained.set("models.en", experiment=True)
    assert get("/en.html")[0] == 404


def test_nothing_but_the_pages_is_served(trained, get):
    (trained.root / "data_lake/reports/notes.html").write_text("mine")
    (part,) = trained.manifest("reports/en/report").tables["results"]
    for path in (
        "/notes.html",
        "/en/report/manifest.json",
        part.path.removeprefix("reports"),
        "/../inbox/en/en.csv",
        "/%2e%2e/%2e%2e/snasa.toml",
        f"/{trained.root}/snasa.toml",
    ):
        assert get(path)[0] == 404, path
    assert get("/", Host="localhost:8080")[0] == 200
    assert get("/", Host="other.example")[0] == 400


def test_a_mistake_in_the_settings_is_explained_as_plain_text(trained, get):
    trained.set("retrain", poll_seconds="<b>")
    status, content, headers = get("/")
    assert status == 503 and b"retrain.poll_seconds" in content
    assert headers["Content-Type"].startswith("text/plain")


def test_a_port_in_use_is_named(workspace):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    said = workspace.refused("ui", "--port", port, "--report-port", port)
    assert "another with --report-port" in said
