"""What a command loads and fetches, which is what decides how soon it starts and ends."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pytest

import nullsight as sdk
from nullsight_core.formats import read
from tests.service.servers import Deployment

SERVER_EXTRA = {"torch", "scipy", "tifffile", "h5py", "astropy", "skimage", "PIL", "imagecodecs", "safetensors"}
SERVICE = {"matplotlib", "sqlalchemy", "celery", "fastapi"}
RESTORE = "reconstruct holes.npy --operator mask.json --effort fast"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with ExitStack() as stack:
        yield Deployment(tmp_path_factory.mktemp("start"), stack)


@pytest.fixture
def remote(service, monkeypatch):
    monkeypatch.setenv("NULLSIGHT_KEY", service.key)
    return f"--server {service.url}"


def loaded_by(line, missing=()):
    """The modules that a command has loaded by its end, in a process that lacks some packages."""
    script = (
        f"import atexit, sys; sys.modules.update(dict.fromkeys({list(missing)})); "
        "atexit.register(lambda: print(*filter(sys.modules.get, sys.modules))); from nullsight.cli import main; main()"
    )
    run = subprocess.run([sys.executable, "-c", script, *line.split()], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    modules = set(run.stdout.splitlines()[-1].split())
    assert "click" in modules
    return modules


def test_help_loads_only_click():
    assert not loaded_by("reconstruct --help") & {"numpy", "pydantic", "httpx", *SERVER_EXTRA, *SERVICE}


def test_a_local_job_loads_only_what_it_uses(nullsight):
    unused = {"httpx", "tifffile", "h5py", "astropy", "skimage", *SERVICE}
    assert not loaded_by(f"{RESTORE} --method pseudoinverse") & unused


def test_a_remote_job_needs_only_the_base_install(nullsight, remote):
    line = f"{RESTORE} --method cdl --set atoms=4 --set atom_size=4 -o out.tif --atoms atoms.tif {remote}"
    assert not loaded_by(line, missing=SERVER_EXTRA | SERVICE) & {"rich", "nullsight_core.problem"}
    assert read(Path("out.tif")).array.shape == np.load("holes.npy").shape
    assert (read(Path("atoms.tif")).array.shape, read(Path("atoms.tif")).axes) == ((4, 1, 4, 4), "NCYX")


def test_an_image_is_downloaded_once_and_only_if_it_is_wanted(nullsight, service, remote, monkeypatch):
    send, routes = httpx.Client.send, []

    def noting(client, request, **options):
        routes.append(request.url.path.rpartition("/")[2])
        return send(client, request, **options)

    monkeypatch.setattr(httpx.Client, "send", noting)
    assert nullsight(f"{RESTORE} --method pseudoinverse {remote}").exit_code == 0
    assert (routes[0], [name for name in routes[1:] if name != "events"]) == ("reconstructions", ["report", "result"])
    with sdk.Client(service.url) as client:
        job = next(client.jobs())
        assert "measured" in nullsight(f"jobs show {job.id} {remote}").stdout
        lazy = job.result(lazy=True)
        assert routes.count("result") == 1
        np.testing.assert_array_equal(lazy.image, np.load("holes-reconstructed.npy"))
        eager = job.result()
        job.delete()
    np.testing.assert_array_equal(eager.image, lazy.image)


def test_every_public_name_loads_on_use():
    assert [getattr(sdk, name).__name__ for name in sdk.__all__] == sdk.__all__
    assert set(dir(sdk)) >= set(sdk.__all__)
    assert not hasattr(sdk, "Recipe")
