"""A bounded load on `snasa serve`, on loopback, while versions are promoted.

python benchmarks/serving.py [--from DIR]
"""

import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import count

import numpy as np
from harness import SNASA, parser, public_rows, scratch

from snasa_core.project.registry import Registry

MODEL, SECONDS = "sentimix_hinglish", 6


@contextmanager
def server(made):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [SNASA, "serve", "--model", MODEL, "--port", str(port)]
    with subprocess.Popen(command, cwd=made.root, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.2)
            yield port
        finally:
            process.terminate()


def client(port, size, numbers, until):
    found = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        while (start := time.perf_counter()) < until:
            at = next(numbers) * size % (len(texts) - size)
            body = json.dumps({"texts": texts[at : at + size]})
            connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            version = json.load(answer).get("version")
            found.append((time.perf_counter() - start, answer.status, version))
    return found


def load(port, what, clients, size, meanwhile=lambda: None):
    until, numbers = time.perf_counter() + SECONDS, count()
    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client, port, size, numbers, until) for _ in range(clients)]
        meanwhile()
    waits, statuses, versions = zip(*(row for one in running for row in one.result()), strict=True)
    middle, worst = 1000 * np.percentile(waits, [50, 99])
    print(
        f"| {what}, {clients} clients, {size} a request | {len(waits) * size / SECONDS:,.0f}/s "
        f"| {middle:.1f} ms | {worst:.1f} ms | {len(waits) - statuses.count(200)} failed of "
        f"{len(waits):,} | {len(set(versions))} versions |",
        flush=True,
    )


if __name__ == "__main__":
    mirror = parser(__doc__).parse_args().mirror
    texts = public_rows("sentimix_spanglish", mirror)["text"].to_pylist()
    texts += public_rows(MODEL, mirror)["text"].to_pylist()
    with scratch(mirror) as made:
        made.fetch(MODEL)
        for kind in ("linear", "blend"):
            made.set("models", MODEL, kind=kind)
            made.snasa("run")
        registry = Registry(made.project, MODEL)
        first, second = registry.read().versions
        for version, other in ((first, second), (second, first)):
            registry.pin(version.id)
            with server(made) as port:
                client(port, 100, count(), time.perf_counter() + 2)
                for clients, size in ((1, 1), (16, 1), (2, 1000)):
                    load(port, f"`{version.kind}`", clients, size)
                load(
                    port,
                    f"`{version.kind}` to `{other.kind}`",
                    16,
                    1,
                    lambda v=other: registry.pin(v.id),
                )
