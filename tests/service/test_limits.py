"""An API with no worker, tight limits and a JSON log."""

import json
import resource
import socket

import numpy as np
import psutil
import pytest
import tifffile
from prometheus_client.parser import text_string_to_metric_families

from nullsight import Client, Mask, RequestError
from nullsight_api.intake import LARGE

from .replies import assert_refused, npy
from .servers import deployed, eventually, is_alive

FRAME = {"measurement": ("frame.npy", npy(np.eye(8)))}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    limits = {"max_queued": 2, "max_storage": 3 * LARGE, "max_upload": 2 * LARGE, "max_training": 60}
    with deployed("serve", tmp_path_factory.mktemp("limits"), workers=0, log_format="json", **limits) as api:
        yield api


@pytest.fixture
def client(api):
    """Of a new project, which is also that of `api.http`."""
    api.http.headers["Authorization"] = f"Bearer {(key := api.new_project())}"
    with Client(api.url, key, retry_seconds=0) as client:
        yield client


def test_a_full_queue_asks_its_project_alone_to_wait(api, client):
    first = client.submit(np.eye(8), idempotency_key="first")
    client.submit(np.eye(8))
    reply = api.http.post("/v1/reconstructions", files=FRAME)
    assert_refused(reply, 429, "limit of 2 queued jobs")
    assert reply.headers["Retry-After"] == "10"
    assert client.submit(np.eye(8), idempotency_key="first").id == first.id
    assert Client(api.url, api.new_project()).submit(np.eye(8)).status == "queued"
    first.cancel()
    assert client.submit(np.eye(8)).status == "queued"


def test_a_full_project_takes_more_once_it_has_deleted(client):
    array = np.zeros(int(1.6 * LARGE), np.uint8)
    file = client.upload(array)
    with pytest.raises(RequestError, match="leaves no room") as refusal:
        client.upload(array)
    assert (refusal.value.status, refusal.value.retry_after) == (413, None)
    client.delete_file(file.id)
    client.delete_file(client.upload(array).id)


def test_a_training_may_not_ask_for_more_time_than_the_limit(client):
    with pytest.raises(RequestError, match="seconds: is over this server's limit of 60"):
        client.submit_training([{"measurements": np.eye(16)}], seconds=61)


def test_a_large_file_is_checked_in_another_process_with_the_same_answers(api, client, tmp_path):
    array = np.arange(LARGE // 8 + 2048.0).reshape(-1, 2048)
    tifffile.imwrite(path := tmp_path / "large.tif", array)
    decoded, streamed = client.upload(path), client.upload(array)
    assert (decoded.shape, decoded.digest) == (array.shape, streamed.digest)
    assert api.http.get(f"/v1/files/{streamed.id}/content").content == npy(array)
    client.delete_file(streamed.id)
    before = api.stored()
    with pytest.raises(RequestError, match="axes") as refusal:
        client.submit(path, axes="ZYX")
    assert (refusal.value.status, api.stored()) == (422, before)


def test_a_large_stored_operator_is_checked_apart_by_a_process_that_stays_or_is_replaced(api, client):
    seen = np.ones((2049, 2048))
    client.add_operator(Mask(mask=seen), "large")
    (checker,) = api.api.family()[1:]
    with pytest.raises(RequestError, match="mask"):
        client.submit(np.eye(8), "large")
    assert api.api.family()[1:] == [checker]
    checker.kill()
    eventually(lambda: not is_alive(checker))
    assert client.submit(seen.astype(np.uint8), "large", method="tv").status == "queued"
    (successor,) = api.api.family()[1:]
    assert successor != checker


@pytest.mark.parametrize("path", ["/v1/files", "/v1/reconstructions"])
def test_a_broken_upload_leaves_nothing(api, client, path):
    before = api.stored()
    data = npy(np.ones((600, 600)))
    body = {"content": data} if path == "/v1/files" else {"files": {"measurement": data}}
    request = api.http.build_request("POST", path, **body)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection((request.url.host, request.url.port)) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + request.read()[:-1000])
    api.api.logged(f"POST {path} 400")
    assert api.stored() == before
    assert "Traceback" not in api.api.log


def test_a_form_that_stops_inside_a_file_is_refused(api, client):
    request = api.http.build_request("POST", "/v1/reconstructions", files={"measurement": ("a.csv", b"1\n2\n3\n" * 40)})
    headers = {"Content-Type": request.headers["Content-Type"]}
    assert api.http.post("/v1/reconstructions", content=request.read()[:-100], headers=headers).is_client_error
    assert list(client.jobs()) == []


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="only Linux can limit another process's files")
@pytest.mark.parametrize("packed", [False, True], ids=["while receiving", "while storing"])
def test_a_full_disk_is_a_clear_error_and_leaves_nothing(api, client, tmp_path, packed):
    (np.savez_compressed if packed else np.savez)(path := tmp_path / "frame.npz", np.ones((1024, 1024)))
    process, before = api.api.family()[0], api.stored()
    usual = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (6 * 2**20, usual[1]))
    try:
        for send in (client.upload, client.submit):
            with pytest.raises(RequestError, match="disk is full") as refusal:
                send(path)
            assert (refusal.value.status, api.stored()) == (507, before)
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, usual)
    assert client.upload(path).shape == (1024, 1024)


def test_metrics_count_jobs_and_requests_without_naming_a_project(api, client):
    def read(name, **labels):
        families = text_string_to_metric_families(api.http.get("/metrics").text)
        return sum(
            s.value for f in families for s in f.samples if s.name == name and labels.items() <= s.labels.items()
        )

    counted = {"name": "nullsight_request_seconds_count", "route": "/v1/jobs/{job_id}/cancel", "status": "200"}
    cancelled, requests, stored = (
        read("nullsight_jobs", status="cancelled"),
        read(**counted),
        read("nullsight_stored_bytes"),
    )
    job = client.submit(np.eye(8)).cancel()
    assert (read("nullsight_jobs", status="cancelled"), read(**counted)) == (cancelled + 1, requests + 1)
    assert (read("nullsight_stored_bytes"), read("nullsight_workers")) == (stored + 8 * 64, 0)
    assert job.id not in api.http.get("/metrics").text
    assert api.http.get("/readyz").json() == {"status": "ok", "workers": {"reconstruction": 0, "training": 0}}


def test_the_log_names_jobs_and_never_a_key(api, client):
    key = api.http.headers["Authorization"].split()[1]
    api.http.delete(f"/v1/files/{key}?key={key}", headers={"Authorization": f"Bearer {key}x"})
    job = client.submit(np.eye(8)).cancel()
    eventually(lambda: f"{job.id}/cancel" in api.api.log)
    events = [json.loads(line) for line in api.api.log.splitlines() if not line.startswith("Listening")]
    queued, cancelled = (event for event in events if event.get("job") == job.id)
    assert (queued["message"], cancelled["status"]) == (f"{job.id} is queued", 200)
    assert queued["project"] == cancelled["project"]
    assert 401 in [event.get("status") for event in events]
    assert key not in api.api.log
