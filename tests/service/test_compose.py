"""The compose files, with no Docker engine: each service runs as a local process, with its own command and settings.

Volumes become folders, and hosts and ports become free loopback ports. An image's own entry point cannot run here, so
PostgreSQL is initialised as its image would do it, from the service's variables.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import httpx
import numpy as np
import psycopg
import pytest
import redis

from nullsight import Client, Mask

from .servers import NULLSIGHT, ROOT, S3, Postgres, Process, find_program, free_port, isolated_environment

BASE, CPU, CLUSTER, REMOTE = (f"docker-compose{part}.yml" for part in ("", ".cpu", ".cluster", ".remote"))


def configured(folder, *files):
    """The services, as `docker-compose config` checks and merges them."""
    for path in ROOT.glob("docker-compose*.yml"):
        shutil.copy(path, folder)
    command = [find_program("docker-compose"), *(f"--file={name}" for name in files), "config", "--format=json"]
    environment = isolated_environment(folder) | {"NULLSIGHT_CLUSTER": "127.0.0.1"}
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    return json.loads(ended.stdout.replace("$$", "$"))["services"]


class Host:
    """Stands in for a Docker engine. Hosts that are given the same `ports` reach each other's servers."""

    def __init__(self, folder, stack, ports):
        self.folder, self._stack, self.ports = folder, stack, ports
        folder.mkdir(exist_ok=True)

    def local(self, name, text):
        text = re.sub(r"(?<![\w/])/(secrets|bucket)\b", rf"{self.folder}/\1", text)
        text = text.replace("/tmp/alive", f"{self.folder}/{name}.alive")
        text = re.sub(r"(?<=[@/])(postgres|redis|s3)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        return re.sub(r"\b(5432|6379|8333|8000)\b", lambda match: str(self.ports.get(match[0], match[0])), text)

    def script(self, name, *arguments):
        """One that the Dockerfile puts on the path."""
        source = re.search(rf"(\S+) /usr/local/bin/{name}\n", (ROOT / "Dockerfile").read_text())[1]
        return subprocess.check_output(["sh", ROOT / source, *(self.local(name, a) for a in arguments)], text=True)

    def start(self, name, service):
        given = {key: self.local(name, value) for key, value in service.get("environment", {}).items() if value}
        command = [self.local(name, word) for word in service.get("command") or ()]
        environment, log = isolated_environment(self.folder) | given, self.folder / f"{name}.log"
        if name == "postgres":
            with open(given["POSTGRES_PASSWORD_FILE"]) as password:  # noqa: PTH123
                process = Postgres(given["POSTGRES_USER"], password.read())
            process.new_database(given["POSTGRES_USER"])
            self.ports["5432"] = process.port
        elif name == "s3":
            assert service["entrypoint"] == ["weed", "server"]
            (self.folder / "bucket").mkdir()
            process = S3(self.folder, command)
            self.ports["8333"] = process.port
        elif name == "redis":
            place = ["--bind", "127.0.0.1", "--port", str(self.ports["6379"])]
            process = Process([find_program(command[0]), *command[1:], *place], log, cwd=self.folder)
        else:
            assert command[0] == "nullsight"
            place = ["--port", str(self.ports["8000"])] if name == "api" else []
            process = Process([NULLSIGHT, *command[1:], *place], log, env=environment)
        self._stack.callback(process.remove if name == "postgres" else process.stop)
        return process

    def is_healthy(self, name, service, process):
        assert process.popen.poll() is None, process.log
        kind, *words = (self.local(name, word) for word in service["healthcheck"]["test"])
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        program = sys.executable if command[0] == "python" else find_program(command[0])
        return subprocess.run([program, *command[1:]], capture_output=True).returncode == 0

    def up(self, services, *names):
        processes = {name: self.start(name, services[name]) for name in names}
        for name, process in processes.items():
            while "healthcheck" in services[name] and not self.is_healthy(name, services[name], process):
                time.sleep(0.5)
        return processes

    def up_to_the_api(self, services):
        """Return the servers, and a client with the key that the README's command makes."""
        (secrets := self.folder / "secrets").mkdir()
        self.script(*services["secrets"]["command"])
        servers = self.up(services, *(name for name in ("postgres", "redis", "s3") if name in services))
        for path in secrets.glob("*_URL"):
            path.write_text(self.local("", path.read_text()))
        self.up(services, "api")
        given = {key: self.local("api", value) for key, value in services["api"]["environment"].items() if value}
        key = subprocess.check_output([NULLSIGHT, "keys", "create"], env=isolated_environment(self.folder) | given)
        client = Client(f"http://127.0.0.1:{self.ports['8000']}", key.decode(), retry_seconds=0)
        return servers, self._stack.enter_context(client)


@pytest.fixture
def new_host(tmp_path):
    ports = {"6379": free_port(), "8000": free_port()}
    with ExitStack() as stack:
        yield lambda name: Host(tmp_path / name, stack, ports)


def test_hadolint_passes():
    ended = subprocess.run([find_program("hadolint"), ROOT / "Dockerfile"], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (0, "")


def test_by_default_only_the_api_is_published_and_nothing_is_root(tmp_path):
    services = configured(tmp_path, BASE)
    assert {name: s["ports"][0]["host_ip"] for name, s in services.items() if "ports" in s} == {"api": "127.0.0.1"}
    assert services["worker"]["deploy"]["resources"]["reservations"]["devices"][0]["count"] == -1  # all
    assert re.findall(r"^USER (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["1000"]
    for service in configured(tmp_path, BASE, CLUSTER).values():
        assert "build" in service or service["user"] not in ("root", "0")
        assert not any(re.search("PASSWORD$|KEY$", name) for name in service.get("environment", {}))


def test_every_service_starts_and_a_job_runs(new_host, scene):
    host = new_host("host")
    services = configured(host.folder, BASE, CPU)
    assert set(services) == {"secrets", "postgres", "redis", "api", "worker", "trainer"}
    _, client = host.up_to_the_api(services)
    workers = host.up(services, "worker", "trainer")
    job = client.submit(scene.holes, Mask(mask=scene.mask), method="pseudoinverse")
    assert job.result().report.measured_fraction == pytest.approx(scene.mask.mean())
    assert job.id in [json.loads(line).get("job") for line in workers["worker"].log.splitlines()]
    assert httpx.get(f"{client.url}/readyz", trust_env=False).json()["workers"] == {"reconstruction": 1, "training": 1}


def test_the_workers_of_another_host_need_only_the_three_servers(new_host, scene):
    head, remote = new_host("head"), new_host("remote")
    servers, client = head.up_to_the_api(configured(head.folder, BASE, CPU, CLUSTER))
    (remote.folder / "remote.env").write_text(head.script("remote-settings", "/secrets", "127.0.0.1"))
    remote.up(configured(remote.folder, REMOTE, CPU), "worker", "trainer")

    spec, pictures = Mask(mask=scene.mask), np.stack([scene.holes, scene.holes * 0.5] * 3)
    training = client.submit_training(
        [{"operator": spec, "measurements": pictures, "axes": "NYX"}], options={"steps": 2}
    )
    model = training.result()
    result = client.reconstruct(scene.holes, spec, method="moi")
    np.testing.assert_allclose(result.range_part + result.kernel_part, result.image, atol=1e-6)
    assert client.job(result.job_id).info.model == model.id
    assert not any(path.is_file() for host in (head, remote) for path in (host.folder / "data").rglob("*"))

    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(f"postgresql://nullsight@127.0.0.1:{head.ports['5432']}/nullsight")
    with redis.Redis("127.0.0.1", head.ports["6379"]) as connection, pytest.raises(redis.AuthenticationError):
        connection.ping()
    assert httpx.get(f"{servers['s3'].url}/nullsight", trust_env=False).status_code == 403

    servers["s3"].stop()
    assert httpx.get(f"{client.url}/readyz", trust_env=False, timeout=60).json()["detail"] == "out of reach: storage"
