"""Bad requests get a clear 4xx, and leave nothing behind."""

import json
import re

import numpy as np
import pytest

from nullsight import Client, Mask, RequestError

from .replies import assert_refused, npy


def spec(**fields):
    return None, json.dumps(fields)


FRAME = ("frame.npy", npy(np.arange(64.0).reshape(8, 8)))
UNKNOWN_FILE = "file_" + "0" * 32
FORMS = {
    "mask of another shape": (
        {"operator": spec(kind="mask", mask="m.npy"), "m": ("m.npy", npy(np.ones((5, 6))))},
        r"mask.*\(5, 6\)",
    ),
    "reference of another shape": ({"reference": ("r.npy", npy(np.ones((3, 4))))}, "reference: shape"),
    "unknown text field": ({"metod": (None, "tv")}, "metod: unknown field"),
    "unknown file field": ({"refrence": FRAME}, "refrence: unknown field"),
    "unknown spec field": ({"operator": spec(kind="blur", sigma=1, size=3)}, "size: unknown field"),
    "unknown option": ({"method": (None, "tv"), "options": spec(lam=1)}, "lam: unknown field"),
    "unknown method": ({"method": (None, "magic")}, "method: .*'tv'"),
    "unknown operator": ({"operator": (None, "no\0ne")}, "operator: there is no operator"),
    "unknown file id": ({"measurement": (None, UNKNOWN_FILE)}, "measurement: there is no file"),
    "unreadable file": ({"measurement": ("frame.tif", b"hello")}, "measurement: frame.tif: is not a"),
    "truncated file": ({"measurement": ("frame.npy", FRAME[1][:-9])}, "measurement: .*truncated"),
    "too many samples": (
        {"measurement": ("frame.npy", FRAME[1].replace(b"(8, 8), }        ", b"(99999, 99999), }"))},
        "over the limit of 268,435,456",
    ),
    "pickle": ({"measurement": ("frame.npy", npy(np.array([{}])))}, "measurement: .*pickled"),
    "broken JSON": ({"operator": ("operator.json", b'{"kind": ')}, "operator: is not valid JSON"),
    "side file left out": ({"operator": spec(kind="blur", kernel="psf.tif")}, "operator.kernel: 'psf.tif'"),
    "kernel of zeros": ({"operator": spec(kind="blur", kernel=[[0, 0]])}, "operator.kernel: sums to 0"),
}
DOCUMENTS = {
    "no measurement": ("{}", "measurement: Field required"),
    "a number for an id": ('{"measurement": 3}', "measurement: .*string"),
    "a list": ("[]", "body: must be a JSON object"),
    "nothing": ("", "body: is not valid JSON"),
    "deep nesting": ("[" * 100_000, "body: is nested deeper than the limit"),
    "half a character": ('{"measurement": "\\ud800"}', "body: is not valid JSON"),
}


@pytest.fixture(autouse=True)
def nothing_is_stored(service):
    before = service.stored()
    yield
    assert service.stored() == before


@pytest.mark.parametrize(("parts", "detail"), FORMS.values(), ids=FORMS)
def test_bad_form(service, parts, detail):
    assert_refused(service.http.post("/v1/reconstructions", files={"measurement": FRAME} | parts), 422, detail)


@pytest.mark.parametrize(("document", "detail"), DOCUMENTS.values(), ids=DOCUMENTS)
def test_bad_json(service, document, detail):
    assert_refused(service.http.post("/v1/reconstructions", content=document), 422, detail)


def test_a_field_given_twice(service):
    reply = service.http.post("/v1/reconstructions", files=[("measurement", FRAME)] * 2)
    assert_refused(reply, 422, "measurement: given twice")


def test_a_path_on_the_server_is_not_opened(service, tmp_path):
    path = tmp_path / "frame.npy"
    path.write_bytes(FRAME[1])
    reply = service.http.post("/v1/reconstructions", json={"measurement": str(path)})
    assert_refused(reply, 422, "neither an uploaded file's id nor a file sent with this request")


def test_every_route_needs_a_key(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    routes = [(method, re.sub(r"{.*}", "x", path)) for path in paths for method in paths[path]]
    assert {path for _, path in routes if not path.startswith("/v1/")} == {"/healthz", "/readyz", "/metrics"}
    for method, path in routes:
        for header, detail in (("", "send a key"), ("Bearer wrong", "does not know that key")):
            reply = service.http.request(method, path, headers={"Authorization": header}, content="{")
            if path.startswith("/v1/"):
                assert_refused(reply, 401, detail)
            else:
                assert reply.is_success


@pytest.mark.parametrize("path", ["/v1/files", "/v1/reconstructions"])
@pytest.mark.parametrize("declared", [True, False])
def test_a_body_over_the_limit(service, path, declared):
    body = bytes(int(service.environment["NULLSIGHT_MAX_UPLOAD"]) + 1)
    assert_refused(service.http.post(path, content=body if declared else iter([body])), 413, "limit")


def test_bad_uploads_and_operators(service):
    post = service.http.post
    assert_refused(post("/v1/files?name=a.png", content=b"hello"), 422, "a.png: is not a")
    assert_refused(post("/v1/files", files={"file": FRAME}), 415, "--data-binary")
    assert_refused(post("/v1/operators", json={"kind": "blur", "kernel": [[0.0]]}), 422, "kernel: sums to 0")
    assert_refused(post("/v1/operators", json={"kind": "identity", "name": "a\nb"}), 422, "name: must be")


def test_bad_addresses(service):
    assert_refused(service.http.get("/v1/jobs/a%00b"), 404, "there is no job")
    assert_refused(service.http.get("/v1/jobs/none/events"), 404, "there is no job")
    assert_refused(service.http.get("/v1/nothing"), 404, "Not Found")
    assert_refused(service.http.get("/v1/jobs?limit=0"), 422, "limit")
    assert_refused(service.http.get("/v1/jobs?state=queued"), 422, "state: unknown field")


def test_the_sdk_raises_the_servers_words(service, client):
    with pytest.raises(RequestError, match=r"mask.*\(5, 6\)") as wrong_shape:
        client.submit(np.ones((8, 8)), Mask(mask=np.ones((5, 6))))
    with pytest.raises(RequestError, match="send a key") as no_key:
        Client(service.url).submit(np.ones((900, 900)))
    assert (wrong_shape.value.status, no_key.value.status) == (422, 401)
