"""SeaweedFS, PostgreSQL and Redis on loopback. Their programs must be on PATH."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg2
import pytest
import redis
import s3fs


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def until(condition, seconds=120):
    deadline, error = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except Exception as caught:  # a server that is still starting
            error = caught
        time.sleep(0.2)
    pytest.fail(f"gave up waiting: {error!r}")


@contextmanager
def running(command, log, **options):
    with log.open("a") as file:
        options |= {"stdout": file, "stderr": file, "start_new_session": True}
        process = subprocess.Popen([*map(str, command)], **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def postgres(password, *options):
    """A fresh server. Gives its URL."""
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL will not run as root
    (port,) = free_ports(1)
    url = f"postgresql://snasa:{password}@127.0.0.1:{port}/postgres"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text(password)
        if user:
            shutil.chown(folder, **user)
        start = ["initdb", "-D", "pg", "-U", "snasa", "-A", "scram-sha-256", "--pwfile", "password"]
        subprocess.run([*start, "-E", "UTF8", "--no-sync"], cwd=folder, check=True, **user)
        command = ["postgres", "-D", "pg", "-h", "127.0.0.1", "-p", port, "-k", folder, "-F"]
        with running([*command, *options], folder / "log", cwd=folder, **user):
            until(lambda: psycopg2.connect(url).close() is None)
            yield url


@pytest.fixture(scope="module")
def second_postgres():
    """It ends a session that has been idle for two seconds."""
    with postgres(secrets.token_hex(12), "-c", "idle_session_timeout=2s") as url:
        yield url


@pytest.fixture
def empty_postgres():
    with postgres(secrets.token_hex(12)) as url:
        yield url


@pytest.fixture(scope="module")
def servers():
    """Sets the environment that a user would. Gives the one password that all three have."""
    for program in ("weed", "initdb", "redis-server"):
        assert shutil.which(program), f"{program} is not on PATH; .ci/run shows how to get it"
    password, (broker, s3, *others) = secrets.token_hex(12), free_ports(9)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        patch, log = stack.enter_context(pytest.MonkeyPatch.context()), folder / "log"
        for name, value in {
            "SNASA_POSTGRES_URL": stack.enter_context(postgres(password)),
            "SNASA_REDIS_URL": f"redis://:{password}@127.0.0.1:{broker}/0",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3}",
            "AWS_ACCESS_KEY_ID": "snasa",
            "AWS_SECRET_ACCESS_KEY": password,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }.items():
            patch.setenv(name, value)
        keys = [{"accessKey": "snasa", "secretKey": password}]
        identity = {"name": "snasa", "credentials": keys, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        named = "master.port", "volume.port", "filer.port"
        named += tuple(f"{name}.grpc" for name in (*named, "s3.port"))
        weed = "weed server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3"
        weed += (
            f" -s3.config=s3.json -s3.port={s3} -s3.port.iceberg=0 -master.volumeSizeLimitMB=100"
        )
        weed += " -volume.max=100"
        for command in (
            f"redis-server --bind 127.0.0.1 --port {broker} --requirepass {password}",
            weed + "".join(f" -{n}={port}" for n, port in zip(named, others, strict=True)),
        ):
            stack.enter_context(running(command.split(), log, cwd=folder))
        until(redis.Redis.from_url(os.environ["SNASA_REDIS_URL"]).ping)
        store = s3fs.S3FileSystem(skip_instance_cache=True)
        until(lambda: store.exists("lakes") or store.mkdir("lakes"))
        until(lambda: store.pipe_file("lakes/ready", b"yes") or True)
        yield password


@pytest.fixture
def wait():
    return until


@pytest.fixture
def start_worker(tmp_path):
    """Each worker has a folder of its own, with nothing in it but where the lake is."""
    with ExitStack() as stack:

        def start(workspace, name, *queues):
            (folder := tmp_path / name).mkdir()
            lake = workspace.project.config.deployment.lake
            settings = f'[deployment]\nlake = "{lake}"\npostgres = true\nworkers = true\n'
            (folder / "snasa.toml").write_text(settings)
            command = [*workspace.command, "worker", *(f"--queue={one}" for one in queues)]
            process = stack.enter_context(
                running(command, log := tmp_path / f"{name}.log", cwd=folder)
            )
            process.log = log
            until(lambda: "is serving" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            return process

        yield start
