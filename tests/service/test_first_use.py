"""Starting a server, and how the SDK finds it."""

import os
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nullsight import Client, InputError, RequestError
from nullsight.credentials import credentials_path, find_server, save_key, saved_keys
from nullsight_core.settings import load_settings

from .servers import NULLSIGHT, Process, free_port, isolated_environment


def run(arguments, folder, **variables):
    environment = isolated_environment(folder) | variables
    return subprocess.run([NULLSIGHT, *arguments], env=environment, capture_output=True, text=True)


def test_serve_saves_a_key_and_stops_cleanly(tmp_path):
    command = [NULLSIGHT, "serve", "--port", "0"]
    serve = Process(command, tmp_path / "log", signal.SIGINT, env=isolated_environment(tmp_path))
    try:
        serve.logged("Listening on")
        assert Client().reconstruct(np.eye(8), method="pseudoinverse").image.shape == (8, 8)
        children = serve.logged(r"(?:worker|executor) (\d+)", 3)
    finally:
        assert serve.stop() == 0
    for pid in children:
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
    ((url, key),) = saved_keys().items()
    assert [line for line in serve.log.splitlines() if key in line] == [f"Sign in to the console: {url}/#key={key}"]
    assert "Traceback" not in serve.log
    assert stat.S_IMODE(credentials_path().stat().st_mode) == 0o600
    assert stat.S_IMODE((tmp_path / "data").stat().st_mode) == 0o700


def test_a_port_in_use_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ended = run(["serve", "--port", str(taken.getsockname()[1])], tmp_path)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1)
    assert "cannot listen" in ended.stderr


def test_an_absent_database_is_one_line_without_its_password(tmp_path):
    url = f"postgresql://me:hunter2@127.0.0.1:{free_port()}/nullsight"
    ended = run(["keys", "create"], tmp_path, NULLSIGHT_DATABASE_URL=url)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1)
    assert "cannot open the database" in ended.stderr
    assert "hunter2" not in ended.stderr


def test_an_unsupported_broker_is_refused(monkeypatch):
    monkeypatch.setenv("NULLSIGHT_BROKER_URL", "localhost:6379")
    with pytest.raises(InputError, match="broker_url: must start with one of redis://"):
        load_settings()


def test_compose_secrets_are_made_once_and_reach_the_settings(tmp_path, monkeypatch):
    script = Path(__file__).parents[2] / "docker" / "make-secrets.sh"
    subprocess.run(["sh", script, tmp_path], check=True)
    postgres, redis = ((tmp_path / f"{name}_password").read_text() for name in ("postgres", "redis"))
    subprocess.run(["sh", script, tmp_path], check=True)
    monkeypatch.setenv("NULLSIGHT_SECRETS", str(tmp_path))
    settings = load_settings()
    assert len(postgres) == 48
    assert postgres != redis
    assert f":{postgres}@postgres" in settings.database_url.get_secret_value()
    assert f":{redis}@redis" in settings.broker_url.get_secret_value()
    assert postgres not in repr(settings)


def test_a_saved_key_goes_only_to_its_own_server(monkeypatch):
    save_key("http://127.0.0.1:1", "one")
    save_key("http://127.0.0.1:2", "two")
    assert find_server(None, None) == ("http://127.0.0.1:2", "two")
    assert find_server("http://localhost:1/", None) == ("http://localhost:1", "one")
    assert find_server("http://127.0.0.1:3", None) == ("http://127.0.0.1:3", None)
    monkeypatch.setenv("NULLSIGHT_KEY", "mine\n")
    assert find_server(None, None) == ("http://127.0.0.1:2", "mine")


def test_the_sdk_explains_what_it_cannot_send(tmp_path):
    client = Client(f"http://127.0.0.1:{free_port()}", retry_seconds=0.2)
    with pytest.raises(RequestError, match="cannot reach") as failure:
        client.submit(np.eye(8))
    assert failure.value.status is None
    with pytest.raises(InputError, match=r"measurement: .*absent\.tif: No such file"):
        client.submit(tmp_path / "absent.tif")
    with pytest.raises(InputError, match="measurement: expected an array of numbers"):
        client.submit({"not": "an array"})
    with pytest.raises(InputError, match="must start with http"):
        Client("gpu-box:8000")


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("nullsight.client", {"torch", "scipy", "fastapi", "celery", "sqlalchemy", "tifffile", "matplotlib"}),
        ("nullsight_api.app", {"torch"}),
        ("nullsight_worker.app", {"torch"}),
    ],
)
def test_imports_stay_light(module, heavy):
    script = f"import sys, {module}; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
