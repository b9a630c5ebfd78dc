import pytest

from nullsight import Client

from .samples import small_scene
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
    return small_scene()
