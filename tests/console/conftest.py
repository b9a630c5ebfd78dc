from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from nullsight import Client
from tests.service.servers import Deployment


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with ExitStack() as stack:
        yield Deployment(tmp_path_factory.mktemp("console"), stack)


@pytest.fixture
def client(service, monkeypatch, tmp_path):
    """Commands and examples find the same server, and nothing of the user's own."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("NULLSIGHT_URL", service.url)
    monkeypatch.setenv("NULLSIGHT_KEY", service.key)
    with Client() as client:
        yield client


@pytest.fixture(scope="session")
def photo():
    clean = data.camera()[100:228:4, 180:340:4].astype(np.float32) / 255
    psf = np.array([[0, 1, 0], [1, 4, 3], [0, 2, 1]], np.float32) / 12
    blurred = np.random.default_rng(0).normal(ndimage.convolve(clean, psf), 0.005).astype(np.float32)
    return SimpleNamespace(clean=clean, psf=psf, blurred=blurred)


@pytest.fixture
def endless(client, photo):
    """A job that runs until it is cancelled."""
    job = client.submit(photo.blurred, method="dip", options={"steps": 100_000})
    yield job
    job.cancel()
