"""Real processes on free loopback ports: Redis, PostgreSQL, and nullsight deployed in both of its ways."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg
import pytest

NULLSIGHT = str(Path(sys.executable).with_name("nullsight"))
# For tests of what the stack has no say in, or that take long.
ONE_STACK = pytest.mark.parametrize("service", ["serve"], indirect=True, scope="session")
REDIS_STACK = pytest.mark.parametrize("service", ["redis+postgresql"], indirect=True, scope="session")


def eventually(condition):
    """Return the condition's first true value. The suite's own timeout ends a hopeless wait."""
    while not (value := condition()):
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if found := shutil.which(name) or (debian and str(debian[-1])):
        return found
    reason = f"{name} is not installed (apt-get install redis-server postgresql curl)"
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


def isolated_environment(folder):
    """Nothing of the user's own deployment, saved keys included."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NULLSIGHT_")}
    return inherited | {
        "XDG_CONFIG_HOME": str(folder / "config"),
        "NULLSIGHT_DATA": str(folder / "data"),
        "OMP_NUM_THREADS": "1",
    }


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
    def __init__(self):
        initdb, postgres = find_program("initdb"), find_program("postgres")
        # PostgreSQL will not run as root, and another user cannot enter pytest's own folders.
        self.folder, self._port, self._databases = Path(tempfile.mkdtemp()), free_port(), 0
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(self.folder, "nobody")
        data = ["-D", self.folder / "data"]
        initialise = [
            initdb,
            *data,
            "-U",
            "nullsight",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C",
            "--no-sync",
        ]
        subprocess.run(initialise, check=True, capture_output=True, cwd=self.folder, **user)
        command = [postgres, *data, "-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        super().__init__(command, self.folder / "postgres.log", signal.SIGINT, cwd=self.folder, **user)

    def start(self):
        super().start()
        self.logged("ready to accept connections")

    def new_database(self):
        self._databases += 1
        server = f"postgresql://nullsight@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE test{self._databases}")
        return f"{server}/test{self._databases}"


class Deployment:
    """`nullsight serve`; or, given a database and a Redis, `nullsight api` and `nullsight worker`."""

    def __init__(self, folder, stack, database_url=None, redis=None):
        self.folder, self.redis, self._stack = folder, redis, stack
        self.environment = isolated_environment(folder) | {
            "NULLSIGHT_LEASE": "3",
            "NULLSIGHT_CHECKPOINT_SECONDS": "0.01",
            "NULLSIGHT_MAX_UPLOAD": str(2**23),
            "NULLSIGHT_ALIVE_FILE": str(folder / "alive"),
        }
        if redis:
            self.environment |= {"NULLSIGHT_DATABASE_URL": database_url, "NULLSIGHT_BROKER_URL": redis.url}
        # All three start at once on an empty database, as they may under compose.
        self.api = self._start("api" if redis else "serve", "--port", str(free_port()))
        self.worker = self._start("worker") if redis else self.api
        creating = [NULLSIGHT, "keys", "create"]
        self.key = subprocess.check_output(creating, env=self.environment, text=True).strip()
        self.url = self.api.logged(r"Listening on (\S+)")[0]
        headers = {"Authorization": f"Bearer {self.key}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        stack.enter_context(self.http)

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
