import os
import re
import shutil
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from nullsight import Client
from tests.service.samples import small_scene
from tests.service.servers import Deployment

PATIENCE = 120_000  # milliseconds; only a failing test waits so long, but a loaded machine may take a good part of it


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
    return small_scene()


@pytest.fixture
def endless(client, photo):
    """A job that runs until it is cancelled."""
    job = client.submit(photo.blurred, method="dip", options={"steps": 100_000})
    yield job
    job.cancel()


@pytest.fixture(scope="module")  # any longer, and its event loop would stop other tests from running their own
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        reason = "Chromium is not installed (apt-get install chromium)"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def visitor(browser, service):
    """A tab that is not signed in. A script error, a broken policy or a request off the public API fails its test."""
    faults = []
    allowed = re.compile(rf"(blob:)?{re.escape(service.url)}/(?(1)|($|console/|v1/|openapi\.json$))")
    with browser.new_context(viewport={"width": 1280, "height": 800}, base_url=service.url) as context:
        context.set_default_timeout(PATIENCE)
        context.on("weberror", lambda error: faults.append(error.error.stack))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        context.on("request", lambda request: allowed.match(request.url) or faults.append(request.url))
        context.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        yield context.new_page()
    assert not faults


@pytest.fixture
def page(visitor, service):
    visitor.goto(f"/#key={quote(service.key)}")
    expect(visitor.get_by_role("heading", level=1)).to_have_text("Reconstruct")
    return visitor
