"""Real processes on free loopback ports: Redis, PostgreSQL, S3, and nullsight deployed in both of its ways.

The service's benchmarks use them too.
"""

import json
import logging
import os
import random
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest
from click.testing import CliRunner

from nullsight.cli import main
from nullsight_core.settings import Settings
from nullsight_core.store import Store

ROOT = Path(__file__).parents[2]
NULLSIGHT = str(Path(sys.executable).with_name("nullsight"))
STACKS = ("serve", "redis+postgresql")
# For tests of what the stack has no say in, or that take long.
ONE_STACK = pytest.mark.parametrize("service", ["serve"], indirect=True, scope="session")
REDIS_STACK = pytest.mark.parametrize("service", ["redis+postgresql"], indirect=True, scope="session")


def eventually(condition):
    """Return the condition's first true value. The suite's own timeout ends a hopeless wait."""
    while not (value := condition()):
        time.sleep(0.02)
    return value


def free_port():
    """Below the ports that the system hands out itself, so that no connection takes it while its server restarts."""
    while True:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", random.SystemRandom().randrange(10_000, 32_000))) as listener,
        ):
            return listener.getsockname()[1]


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    places = os.pathsep.join([os.environ["PATH"], str(Path(NULLSIGHT).parent), str(ROOT / ".tools" / "bin")])
    if found := shutil.which(name, path=places) or (debian and str(debian[-1])):
        return found
    reason = f"{name} is not installed; .ci/install-programs installs it"
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


def isolated_environment(folder):
    """Nothing of the user's own deployment, saved keys included."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NULLSIGHT_")}
    return inherited | {
        "XDG_CONFIG_HOME": str(folder / "config"),
        "NULLSIGHT_DATA": str(folder / "data"),
        "OMP_NUM_THREADS": "1",
    }


def variables(settings):
    return {f"NULLSIGHT_{name.upper()}": "" if value is None else str(value) for name, value in settings.items()}


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Process:
    def __init__(self, command, log, stop_signal=signal.SIGTERM, **options):
        self._command, self._log, self._stop_signal, self._options = command, log, stop_signal, options
        self.start()

    def start(self):
        self._log.unlink(missing_ok=True)  # an orphan of the last run may still write to it
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)

    def stop(self):
        self.popen.send_signal(self._stop_signal)
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(30)
        self.popen.kill()
        return self.popen.wait()

    def family(self):
        """The process, then its descendants."""
        own = psutil.Process(self.popen.pid)
        return [own, *own.children(recursive=True)]

    def kill(self, whole_family=False):
        victims = self.family() if whole_family else self.family()[:1]
        for stroke in (signal.SIGSTOP, signal.SIGKILL):  # or a parent would see its children die
            for victim in victims:
                with suppress(psutil.NoSuchProcess):
                    victim.send_signal(stroke)
        self.popen.wait()
        eventually(lambda: not any(map(is_alive, victims)))

    @property
    def log(self):
        return self._log.read_text()

    def logged(self, pattern, count=1):
        """Wait until the log matches `count` times, and return every match."""

        def matches():
            assert self.popen.poll() is None, self.log
            found = re.findall(pattern, self.log)
            return found if len(found) >= count else None

        return eventually(matches)


class Redis(Process):
    def __init__(self, folder):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
        super().__init__([find_program("redis-server"), *options], folder / "redis.log")

    def start(self):
        super().start()
        self.logged("[Rr]eady to accept connections")


class Postgres(Process):
    def __init__(self, user="nullsight", password=None, fsync=False):
        initdb, postgres = find_program("initdb"), find_program("postgres")
        # PostgreSQL will not run as root, and another user cannot enter pytest's own folders.
        self.folder, self.port, self._databases = Path(tempfile.mkdtemp()), free_port(), 0
        self._server = f"postgresql://{user}:{password or ''}@127.0.0.1:{self.port}"
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}
        if owner:
            shutil.chown(self.folder, "nobody")
        (self.folder / "password").write_text(password or "unused")
        data = ["-D", self.folder / "data"]
        access = ["-U", user, "-A", "scram-sha-256" if password else "trust", "--pwfile", "password"]
        initialise = [initdb, *data, *access, "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run(initialise, check=True, capture_output=True, cwd=self.folder, **owner)
        command = [postgres, *data, "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", f"fsync={fsync}"]
        super().__init__(command, self.folder / "postgres.log", signal.SIGINT, cwd=self.folder, **owner)

    def start(self):
        super().start()
        self.logged("ready to accept connections")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self, name=None):
        self._databases += 1
        name = name or f"test{self._databases}"
        with psycopg.connect(f"{self._server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._server}/{name}"


class S3(Process):
    """SeaweedFS. `options` are in place of its folder and its keys."""

    def __init__(self, folder, options=None):
        self.keys, self.port, self._buckets = ("tester", "a secret"), free_port(), 0
        self.url = f"http://127.0.0.1:{self.port}"
        if options is None:
            credentials = [{"accessKey": self.keys[0], "secretKey": self.keys[1]}]
            identity = {"name": "tester", "credentials": credentials, "actions": ["Admin"]}
            (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
            options = ["-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}", "-volume.max=200"]
        names = (
            "s3.port.grpc",
            *(f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")),
        )
        ports = [f"-s3.port={self.port}", "-s3.port.iceberg=0", *(f"-{name}={free_port()}" for name in names)]
        private = ["-ip=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-master.telemetry=false"]
        small = ["-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=100MiB"]
        command = [find_program("weed"), "server", *options, *ports, *private, *small]
        super().__init__(command, folder / "s3.log", signal.SIGKILL, cwd=folder)

    def start(self):
        super().start()
        self.logged("Start Seaweed S3 API Server")
        self.logged("added volume server")

    def new_bucket(self):
        """The settings for it."""
        self._buckets += 1
        place = {"storage_url": f"s3://test{self._buckets}", "s3_endpoint": self.url}
        return place | {"s3_access_key": self.keys[0], "s3_secret_key": self.keys[1]}


class Deployment:
    """`nullsight serve`; or, given a database and a Redis, `nullsight api` and `nullsight worker`."""

    def __init__(self, folder, stack, postgres=None, redis=None, workers=1, **settings):
        self.folder, self.postgres, self.redis, self._stack = folder, postgres, redis, stack
        usual = {"lease": 3, "checkpoint_seconds": 0.01, "max_upload": 2**23, "alive_file": folder / "alive"}
        if redis:
            usual |= {"database_url": postgres.new_database(), "broker_url": redis.url}
        self.environment = isolated_environment(folder) | variables(usual | settings)
        # All three start at once on an empty database, as they may under compose.
        port, count = ["--port", str(free_port())], ["--workers", str(workers)]
        self.api = self._start("api", *port) if redis or not workers else self._start("serve", *port, *count)
        self.worker = self._start("worker", *count) if redis and workers else self.api
        self.key = self.run("keys", "create").strip()
        self.url = self.api.logged(r"Listening on (\S+)")[0]
        headers = {"Authorization": f"Bearer {self.key}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        stack.enter_context(self.http)

    def run(self, *arguments, status=0):
        """What a command prints. It runs in this process, which saves starting another."""
        root = logging.getLogger()
        handlers = root.handlers[:]
        environment = {name: None for name in os.environ if name.startswith("NULLSIGHT_")} | self.environment
        ended = CliRunner().invoke(main, list(map(str, arguments)), env=environment, catch_exceptions=False)
        root.handlers[:] = handlers  # the command's own writes to a stream that is closed now
        logging.captureWarnings(False)
        assert ended.exit_code == status, ended.output
        return ended.output

    def open_store(self):
        given = {name: self.environment.get(f"NULLSIGHT_{name.upper()}") for name in Settings.model_fields}
        return closing(Store(Settings(**{name: value for name, value in given.items() if value})))

    def new_project(self):
        """The key of a project that has nothing yet."""
        with self.open_store() as store:
            return store.keys.create(secrets.token_hex(4))

    def executors(self, count=1, kind="reconstruction"):
        """The ids of the executors so far, once there have been `count`."""
        return [int(pid) for pid in self.worker.logged(rf"{kind} executor (\d+) is ready", count)]

    def restart(self):
        processes = dict.fromkeys((self.worker, self.api))
        for process in processes:
            process.stop()
        for process in processes:
            process.start()
        self.api.logged("Listening on")

    def stored(self):
        """Everything that a request can leave behind."""
        arrays = {path for path in (self.folder / "data" / "arrays").rglob("*") if path.is_file()}
        lists = [self.http.get(f"/v1/{name}?limit=1000").json() for name in ("jobs", "files", "operators", "models")]
        return arrays, [[item["id"] for item in page["items"]] for page in lists]

    def _start(self, *arguments):
        process = Process([NULLSIGHT, *arguments], self.folder / f"{arguments[0]}.log", env=self.environment)
        self._stack.callback(process.stop)
        return process


@contextmanager
def deployed(stack_name, folder=None, postgres=None, **options):
    """One of `STACKS`, with a folder and a database server of its own unless it is given them."""
    with ExitStack() as stack:
        folder, redis = folder or Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if stack_name != "serve":
            stack.callback((redis := Redis(folder)).stop)
            if postgres is None:
                stack.callback((postgres := Postgres(fsync=True)).remove)
        yield Deployment(folder, stack, postgres, redis, **options)
