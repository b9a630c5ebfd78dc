from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from nullsight import Client

from .servers import S3, STACKS, Postgres, deployed


@pytest.fixture(autouse=True)
def no_user_credentials(monkeypatch, tmp_path):
    (tmp_path / "config").mkdir()  # Astropy warns if it is missing
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for name in ("URL", "KEY", "DATABASE_URL", "BROKER_URL", "STORAGE_URL", "SECRETS"):
        monkeypatch.delenv(f"NULLSIGHT_{name}", raising=False)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    server = S3(tmp_path_factory.mktemp("s3"))
    yield server
    server.stop()


@pytest.fixture(scope="session", params=STACKS)
def service(request, tmp_path_factory):
    postgres = None if request.param == "serve" else request.getfixturevalue("postgres")
    with deployed(request.param, tmp_path_factory.mktemp("service"), postgres) as deployment:
        yield deployment


@pytest.fixture
def client(service):
    with Client(service.url, service.key) as client:
        yield client


@pytest.fixture(scope="session")
def scene():
    """A small photograph, with a blurred and a half-observed measurement of it."""
    random = np.random.default_rng(0)
    clean = data.camera()[100:228:4, 180:340:4].astype(np.float32) / 255
    psf = np.array([[0, 1, 0], [1, 4, 3], [0, 2, 1]], np.float32) / 12
    mask = random.random(clean.shape) < 0.6
    blurred = random.normal(ndimage.convolve(clean, psf), 0.005).astype(np.float32)
    return SimpleNamespace(clean=clean, psf=psf, blurred=blurred, mask=mask, holes=clean * mask)
