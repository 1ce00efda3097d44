"""`snasa serve`, as a real process on loopback."""

import json
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from snasa_core.project.registry import Registry


def ask(server, body=None, path="/predict", **headers):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        body = json.dumps(body) if isinstance(body, dict | list) else body
        headers = {"Content-Type": "application/json"} | headers
        connection.request("GET" if body is None else "POST", path, body, headers)
        answer = connection.getresponse()
        content = answer.read()
        return answer.status, json.loads(content) if content.startswith(b"{") else content


def health(server):
    return ask(server, path="/health")[1]


@pytest.fixture
def server(trained, serve):
    with serve([*trained.command, "serve"], trained.root, ready=health) as running:
        yield running


def test_answers_limits_and_errors(server, trained):
    model, texts = Registry(trained.project, "en").load(), ["I love it", "awful \ud83d", "తెలుగు"]
    status, found = ask(server, {"texts": texts})
    assert status == 200 and found["version"] == health(server)["version"] == model.about.version
    for row, expected in zip(found["predictions"], model.predict_proba(texts), strict=True):
        assert list(row["probabilities"].values()) == pytest.approx(expected, abs=1e-5)
        assert row["confidence"] == row["probabilities"][row["label"]]
    assert [row["label"] for row in found["predictions"]] == list(model.predict(texts))
    assert [row["in_scope"] for row in found["predictions"]] == [True, True, False]
    assert ask(server, {"text": texts[0]})[1] == found["predictions"][0] | {
        "version": found["version"]
    }
    assert ask(server, {"texts": []})[1]["predictions"] == []
    assert len(ask(server, {"texts": ["ok"] * 1000})[1]["predictions"]) == 1000
    assert set(ask(server, path="/openapi.json")[1]["paths"]) == {"/predict", "/health"}

    large = json.dumps({"texts": ["x" * 20_000] * 101}).encode()
    for body, code, message in [
        ({}, 422, "send either"),
        ({"text": "a", "texts": ["b"]}, 422, "send either"),
        ({"txt": "a"}, 422, "txt"),
        ({"\ud83d": "a"}, 422, ""),
        ({"texts": ["fine", " "]}, 422, "texts.1: an empty text"),
        ({"texts": ["fine", None]}, 422, "texts.1"),
        ({"texts": "one"}, 422, "list"),
        ({"text": "x" * 20_001}, 422, "20,000 characters"),
        ({"texts": ["ok"] * 1001}, 422, "1000"),
        (["a"], 422, "JSON object"),
        (b"{not json", 422, "JSON object"),
        (b'{"text": "\xff"}', 400, "body"),
        (large, 413, "2,000,000 bytes"),
        (iter([large]), 413, "2,000,000 bytes"),  # in chunks, with no declared length
    ]:
        status, found = ask(server, body)
        assert status == code and message in found["detail"], (code, message, found)
    assert ask(server, {"text": "a"}, Host="elsewhere.example")[0] == 400
    assert "Try another --port" in trained.refused("serve", "--port", server.port)


@pytest.mark.slow
def test_a_promotion_under_load_fails_no_request_and_a_damaged_version_is_not_served(
    server, trained
):
    old, stop = health(server)["version"], threading.Event()

    def client(number):
        text, seen = ["I love it, wonderful", "I hate it, awful"][number % 2], []
        while not stop.wait(0.01) and len(seen) < 20_000:
            status, found = ask(server, {"texts": [text] * (number + 1)})
            labels = [row["label"] for row in found["predictions"]]
            assert (status, labels) == (200, [["positive", "negative"][number % 2]] * (number + 1))
            seen.append(found["version"])
        return list(dict.fromkeys(seen))

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(client, number) for number in range(4)]
        try:
            trained.set("models.en", seed=1)
            trained.build()
            new = trained.versions("en").promoted
            server.until(lambda: health(server)["version"] == new)
            (trained.root / f"data_lake/models/en/versions/{old}/arrays.npz").write_bytes(b"")
            with Registry(trained.project, "en").editing() as state:
                state.serve(old)
            server.until(lambda: health(server)["status"] == "stale")
        finally:
            stop.set()
    assert [one.result() for one in clients] == [[old, new]] * 4


HEAD = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n"


def stalled_clients(server, stack):
    """One that sends nothing, one that stops in its headers, and one that stops in its body."""
    for sent in (b"", HEAD[:30], HEAD + b"{"):
        client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60))
        client.sendall(sent)
        yield client


@pytest.mark.slow
def test_stalled_clients_are_dropped(trained, serve):
    impatient = "from pipelines import cli; import pipelines.serving.connections as c;"
    command = [sys.executable, "-c", f"{impatient} c.CLIENT_SECONDS = 1; cli.main()", "serve"]
    with serve(command, trained.root, ready=health) as server, ExitStack() as stack:
        assert [client.recv(1) for client in list(stalled_clients(server, stack))] == [b""] * 3
        assert ask(server, {"text": "good"})[0] == 200
    assert "Traceback" not in server.log.read_text()


@pytest.mark.slow
def test_stalled_clients_do_not_keep_a_server_from_stopping(server):
    with ExitStack() as stack:
        list(stalled_clients(server, stack))
        health(server)
        server.process.terminate()
        server.process.wait(25)
    assert "Traceback" not in server.log.read_text()


@pytest.mark.slow
def test_the_ready_model_serves_until_one_is_trained(workspace, starter, serve):
    with serve([*workspace.command, "serve"], workspace.root, ready=health) as server:
        found = ask(server, {"text": "kya mast gaana hai"})[1]
        assert (found["label"], found["language"], found["version"]) == ("positive", "hi", None)
        workspace.add("en", starter("english"), "--kind", "linear")
        workspace.build(until="promoted")
        server.until(lambda: health(server)["model"] == "en")
        assert "language" not in ask(server, {"text": "good"})[1]


@pytest.mark.slow
def test_a_removed_model_is_not_served_and_its_successor_is(server, trained, starter):
    old = health(server)["version"]
    trained.snasa("remove", "en", "--yes")
    server.until(lambda: ask(server, {"text": "good"})[0] == 503)
    trained.add("en", starter("spanish")[:90], "--kind", "linear", language="es")
    assert ask(server, {"text": "good"})[0] == 503
    trained.build(until="promoted")
    server.until(lambda: ask(server, {"text": "bueno"})[0] == 200)
    assert health(server)["version"] != old
