"""Storing, listing and deleting files, operators and jobs."""

import asyncio
import json
import re
from io import BytesIO

import numpy as np
import pytest

from benchmarks import load
from nullsight import Blur, Downsample, Identity, Mask, RequestError

from .servers import REDIS_STACK


def test_an_upload_comes_back_unchanged(service, client):
    array = np.arange(12, dtype=np.uint16).reshape(3, 4)
    info = client.upload(array)
    assert (info.shape, info.dtype) == ((3, 4), "uint16")
    assert info == next(client.files())
    assert service.http.get(f"/v1/files/{info.id}").json() == info.model_dump(mode="json")
    content = service.http.get(f"/v1/files/{info.id}/content").content
    np.testing.assert_array_equal(np.load(BytesIO(content)), array, strict=True)


def test_deleting_frees_everything_but_never_a_file_in_use(service, client, scene):
    before = service.stored()
    frame = client.upload(scene.holes)
    client.add_operator(Mask(mask=scene.mask), "short-lived")
    job = client.submit(frame, "short-lived", reference=scene.clean, method="pseudoinverse")
    client.delete_operator("short-lived")
    with pytest.raises(RequestError, match=f"in use by job {job.id}") as refusal:
        client.delete_file(frame.id)
    assert refusal.value.status == 409
    assert job.result().report.measured_fraction == pytest.approx(scene.mask.mean())
    job.delete()
    client.delete_file(frame.id)
    assert service.stored() == before
    assert service.http.get(f"/v1/jobs/{job.id}").status_code == 404


def test_an_operators_id_hashes_its_numbers(service, client):
    kernel = np.array([[1.0, 2.0], [3.0, 4.0]])
    inline = service.http.post("/v1/operators", json={"kind": "blur", "kernel": kernel.tolist()}).json()
    before = service.stored()
    assert client.add_operator(Blur(kernel=kernel)).id == inline["id"]
    assert service.stored() == before
    assert client.add_operator(Blur(kernel=client.upload(kernel).id), "alias").id == inline["id"]
    assert client.add_operator(Blur(kernel=kernel.T)).id != inline["id"]
    assert client.add_operator(Identity()).id != client.add_operator(Mask()).id
    client.delete_operator(inline["id"])
    assert inline["id"] not in [operator.id for operator in client.operators()]


def test_a_name_is_not_taken_from_another_operator(client):
    first = client.add_operator(Downsample(factor=2), "camera")
    with pytest.raises(RequestError, match="another operator is named 'camera'"):
        client.add_operator(Downsample(factor=3), "camera")
    assert client.operator("camera") == first


@pytest.mark.parametrize("name", ["<script>", "../x", "..", "=1+1", "a/b?c#d %41", "60× µ'; --"])
def test_a_name_stays_text(client, scene, name):
    stored = client.add_operator(Blur(sigma=1), name)
    assert client.operator(name) == stored
    assert stored.name == name
    assert client.submit(scene.clean, name, method="pseudoinverse").wait().status == "succeeded"
    client.delete_operator(name)
    assert name not in [operator.name for operator in client.operators()]


def test_pages_hold_every_item_once(service, client):
    added = [client.upload(np.full((2, 2), number)).id for number in range(53)]
    assert [info.id for info in client.files()][:53] == added[::-1]
    page = service.http.get("/v1/files?limit=2").json()
    client.upload(np.ones(2))
    following = service.http.get("/v1/files", params={"limit": 2, "cursor": page["next"]}).json()
    assert [item["id"] for item in page["items"] + following["items"]] == added[:-5:-1]


def test_jobs_are_listed_by_status(client, scene):
    job = client.submit(scene.clean, method="pseudoinverse").wait()
    assert next(client.jobs("succeeded")).id == job.id
    assert job.id not in [other.id for other in client.jobs("queued")]


def test_a_listed_job_is_as_it_is_alone(service, client, scene):
    job = client.submit(scene.clean, client.add_operator(Blur(sigma=1)), method="pseudoinverse").wait()
    other = client.submit(scene.clean, method="dip", options={"steps": 100_000}).cancel()
    page = service.http.get("/v1/jobs?limit=1").json()
    following = service.http.get("/v1/jobs", params={"limit": 1, "cursor": page["next"]}).json()
    alone = [service.http.get(f"/v1/jobs/{each.id}").json() for each in (other, job)]
    assert page["items"] + following["items"] == alone


@REDIS_STACK
def test_many_clients_at_once_are_all_answered(service):
    timings = asyncio.run(load.hammer(service.url, load.fill(service, 500), ["status", "list"], clients=50, calls=6))
    assert timings.statuses == {200: 300}


def test_the_openapi_document_is_whole(service):
    document = service.http.get("/openapi.json").json()
    named = set(re.findall(r'#/components/schemas/([^"]+)', json.dumps(document)))
    assert {"Blur", "ReconstructionRequest", "Report", "Problem"} <= named
    assert named <= set(document["components"]["schemas"])
