"""Keys, and the walls between projects."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from nullsight import Blur, Client, RequestError

from .cards import model_file
from .replies import assert_refused
from .servers import ONE_STACK, eventually

SPEC = Blur(kernel=np.array([[1.0, 2.0], [3.0, 4.0]]))
FRAME = np.random.default_rng(0).random((12, 12), np.float32)


@pytest.fixture
def owner(service, tmp_path):
    """A project with one of everything, by the names of the routes' parameters."""
    (tmp_path / "model.safetensors").write_bytes(model_file(SPEC))
    with Client(service.url, key := service.new_project()) as client:
        file, operator = client.upload(FRAME), client.add_operator(SPEC, "scope")
        model = client.upload_model(tmp_path / "model.safetensors")
        job = client.submit(file, "scope", method="pseudoinverse").wait()
        ids = {"job_id": job.id, "file_id": file.id, "name_or_id": operator.id, "model": model.id}
        yield SimpleNamespace(client=client, ids=ids, headers={"Authorization": f"Bearer {key}"})


@pytest.fixture
def stranger(service):
    with Client(service.url, key := service.new_project()) as client:
        yield SimpleNamespace(client=client, headers={"Authorization": f"Bearer {key}"})


def test_no_route_shows_or_changes_what_is_another_projects(service, owner, stranger):
    paths = service.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1/") for method in paths[path]]
    nobodys = {name: re.sub(r"[0-9a-f]{32}", "0" * 32, value) for name, value in owner.ids.items()}
    for method, path in routes:
        reply = service.http.request(method, path.format(**owner.ids), headers=stranger.headers)
        if "{" in path:
            absent = service.http.request(method, path.format(**nobodys), headers=stranger.headers)
            assert_refused(reply, 404, "there is no")
            assert re.sub(r"[0-9a-f]{32}", "0" * 32, reply.text) == absent.text
        elif method == "get":
            assert reply.json() == {"items": [], "next": None}
    # The same addresses do lead somewhere, and still do.
    for method, path in routes:
        if method == "get" and not path.endswith(("/atoms", "/preview.png")):
            assert service.http.get(path.format(**owner.ids), headers=owner.headers).status_code == 200, path


def test_no_request_can_name_what_is_another_projects(service, owner, stranger):
    theirs, own = owner.ids["file_id"], stranger.client.upload(FRAME).id
    spec = {"kind": "blur", "kernel": theirs}
    requests = [
        ("reconstructions", {"measurement": theirs}),
        ("reconstructions", {"measurement": own, "reference": theirs}),
        ("reconstructions", {"measurement": own, "operator": spec}),
        ("reconstructions", {"measurement": own, "operator": "scope"}),
        ("reconstructions", {"measurement": own, "operator": owner.ids["name_or_id"]}),
        ("reconstructions", {"measurement": own, "method": "moi", "model": owner.ids["model"]}),
        ("operators", spec),
        ("analysis", {"operators": [spec]}),
        ("analysis", {"operators": ["scope"]}),
        ("trainings", {"groups": [{"measurements": theirs}]}),
        ("trainings", {"groups": [{"measurements": own, "references": theirs}]}),
        ("trainings", {"groups": [{"measurements": own, "operator": spec}]}),
        ("trainings", {"groups": [{"measurements": own}], "attach": [theirs]}),
    ]
    for resource, body in requests:
        reply = service.http.post(f"/v1/{resource}", json=body, headers=stranger.headers)
        assert_refused(reply, 422, "there is no|is not a file of the collection")


def test_the_same_bytes_names_and_idempotency_keys_share_nothing(owner, stranger):
    assert stranger.client.add_operator(SPEC, "scope").id == owner.ids["name_or_id"]
    assert list(stranger.client.models(operator="scope")) == []
    with pytest.raises(RequestError, match="model"):
        stranger.client.submit(FRAME, SPEC, method="moi")
    first, second = (
        project.client.submit(FRAME, "scope", method="pseudoinverse", idempotency_key="frame 1").wait()
        for project in (owner, stranger)
    )
    assert first.id != second.id
    second.delete()
    stranger.client.delete_operator("scope")
    np.testing.assert_array_equal(
        owner.client.reconstruct(owner.ids["file_id"], "scope", method="pseudoinverse").image, first.result().image
    )


@ONE_STACK
def test_keys_are_created_listed_and_revoked(service):
    def status(key):
        return service.http.get("/v1/jobs", headers={"Authorization": f"Bearer {key}"}).status_code

    first, second = (service.run("keys", "create", "--project", "lab", "--name", name).strip() for name in "AB")
    listing = service.run("keys", "list")
    assert first not in listing
    assert status(first) == 200
    key_id = re.search(r"(\w+) +lab +A", listing)[1]
    service.run("keys", "revoke", key_id)
    eventually(lambda: status(first) == 401)
    assert status(second) == 200
    assert re.search(rf"{key_id} +lab +A( +[\d-]+ [\d:]+){{2}}\n", service.run("keys", "list"))
    for wrong in (["revoke", "absent"], ["create", "--project", "a b"]):
        assert service.run("keys", *wrong, status=2).count("\n") == 1
