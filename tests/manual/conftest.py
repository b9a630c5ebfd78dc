from contextlib import ExitStack

import pytest

from nullsight import Client
from tests.manual.reader import Reader
from tests.service.servers import Deployment


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with ExitStack() as stack:
        yield Deployment(tmp_path_factory.mktemp("manual"), stack, checkpoint_seconds=30)


@pytest.fixture
def client(service, monkeypatch):
    """The examples find the same server, with a project that has nothing yet."""
    monkeypatch.setenv("NULLSIGHT_URL", service.url)
    monkeypatch.setenv("NULLSIGHT_KEY", service.new_project())
    with Client() as client:
        yield client


@pytest.fixture
def follow(place, tmp_path, monkeypatch):
    """Run the test's section, in a folder of its own, with the given names for its Python."""
    monkeypatch.chdir(tmp_path)
    return lambda **names: Reader(**names).follow(*place)
