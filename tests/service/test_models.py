"""The model store, the choice of a model, and the analysis of operators."""

import os
import signal

import numpy as np
import pytest
import safetensors.numpy

from nullsight import Blur, JobError, Mask, Matrix, Noise, RequestError
from nullsight_core.formats.models import encode_model
from nullsight_core.problem import Model, Part
from nullsight_core.schemas.training import TrainingRecipe
from nullsight_solvers import train

from .cards import model_file

FRAME = np.random.default_rng(0).random((12, 12), np.float32)
SPEC = Blur(sigma=0.77)


@pytest.fixture
def store_model(client, tmp_path):
    def store(name, spec=SPEC, **changes):
        (tmp_path / "model.safetensors").write_bytes(model_file(spec, **changes))
        return client.upload_model(tmp_path / "model.safetensors", name)

    before = {model.id for model in client.models()}
    yield store
    for model in client.models():
        if model.id not in before:
            client.delete_model(model)


@pytest.fixture
def submit(service, client, store_model):
    """Submits jobs that stay unfinished, since the executor is frozen behind one that needs no model."""
    executor, jobs = service.executors()[-1], []

    def submit(spec=SPEC, **fields):
        jobs.append(client.submit(FRAME, spec, **fields))
        return jobs[-1]

    client.reconstruct(FRAME, method="pseudoinverse")
    os.kill(executor, signal.SIGSTOP)
    first = client.submit(FRAME, method="pseudoinverse")
    yield submit
    for job in jobs:
        job.delete()
    os.kill(executor, signal.SIGCONT)
    first.wait()


def test_a_name_has_versions_whose_numbers_are_never_reused(service, client, store_model, tmp_path):
    name = 'µ-scope "60×"'
    first, same, second = store_model(name), store_model(name), store_model(name, steps=2)
    assert (first.version, same, second.version) == (1, first, 2)
    assert [client.model(reference) for reference in (name, f"{name}@1", first.id)] == [second, first, first]
    client.download_model(f"{name}@1", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == model_file(SPEC)
    client.delete_model(name)
    assert not list(service.folder.rglob(f"{second.id}*"))
    with pytest.raises(RequestError, match="there is no model"):
        client.model(second)
    assert [model.version for model in (store_model(name, steps=3), *client.models(name=name))] == [3, 3, 1]


def test_models_are_listed_by_operator_whatever_its_noise(service, client, store_model):
    moi, pnp, _ = store_model("a"), store_model("b", method="pnp"), store_model("c", Blur(sigma=0.78))
    client.add_operator(Blur(sigma=0.77, noise=Noise(sigma=3), background=2), "lab/noisy")
    assert list(client.models(operator="lab/noisy")) == [pnp, moi]
    assert list(client.models(operator="lab/noisy", method="moi")) == [moi]
    page = service.http.get("/v1/operators/lab/noisy/models?limit=1").json()
    rest = service.http.get(f"/v1/operators/lab/noisy/models?cursor={page['next']}").json()
    assert [item["id"] for item in page["items"] + rest["items"]] == [pnp.id, moi.id]
    client.delete_operator("lab/noisy")


def test_a_job_gets_the_newest_model_that_fits_and_keeps_it(client, store_model, submit):
    with pytest.raises(RequestError, match="moi needs a model"):
        submit(method="moi")
    old, new, denoiser = store_model("m"), store_model("m", steps=2), store_model("d", method="pnp")
    store_model("colour", channels=3)
    chosen = {method: submit(method=method).info.model for method in ("moi", "pnp", "auto", "tv")}
    assert chosen == {"moi": new.id, "pnp": denoiser.id, "auto": denoiser.id, "tv": None}
    assert submit(model="none").info.model is submit(Blur(sigma=0.78)).info.model is None
    user = submit(method="moi", model="m@1")
    with pytest.raises(RequestError, match=f"in use by {user.id}"):
        client.delete_model(old)
    user.cancel()
    client.delete_model(old)

    first = submit(method="moi", idempotency_key="fixed")
    store_model("m", steps=3)
    again = client.submit(FRAME, SPEC, method="moi", idempotency_key="fixed")
    assert (again.id, again.info.model) == (first.id, new.id)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"model": "absent"}, "model: there is no model 'absent'"),
        ({"model": "m", "method": "tv"}, "of no use to the method tv"),
        ({"model": "m", "operator": Blur(sigma=2)}, "another operator"),
        ({"model": "none", "method": "moi"}, "moi needs a model"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(service, client, store_model, fields, cause):
    store_model("m")
    before = service.stored()
    with pytest.raises(RequestError, match=cause) as refusal:
        client.submit(FRAME, **{"operator": SPEC} | fields)
    assert (refusal.value.status, service.stored()) == (422, before)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"not a model", "m", "not a readable safetensors file"),
        (model_file(SPEC)[:-1], "m", "not a readable safetensors file"),
        (safetensors.numpy.save({"a": np.ones(1, np.float32)}), "m", "did not train it"),
        (model_file(SPEC, operators=["x" * 9000]), "m", "model.operators"),
        (model_file(SPEC), "m@2", "without @"),
    ],
    ids=["text", "truncated", "foreign", "hashes", "name"],
)
def test_a_bad_upload_leaves_nothing(service, content, name, cause):
    before = service.stored()
    reply = service.http.post("/v1/models", params={"name": name}, content=content)
    assert (reply.status_code, service.stored()) == (422, before)
    assert cause in reply.json()["detail"]


def test_weights_that_belie_their_card_fail_the_job_and_nothing_else(service, client, store_model):
    executors = service.executors()
    with pytest.raises(JobError, match="not those of the network") as failure:
        client.reconstruct(FRAME, SPEC, method="moi", model=store_model("m"))
    assert (failure.value.code, service.executors()) == ("invalid_input", executors)


def test_a_model_that_overflows_fails_the_job_as_diverged(client, store_model, tmp_path):
    frames = Part("frames", SPEC, lambda: (np.stack([FRAME, FRAME.T]), "NYX"))
    model = train([frames], TrainingRecipe(options={"steps": 1, "width": 4}), device="cpu")
    huge = {name: np.full_like(weights, 1e30) for name, weights in model.weights.items()}
    (tmp_path / "huge.safetensors").write_bytes(encode_model(Model(model.card, huge)))
    with pytest.raises(JobError) as failure:
        client.reconstruct(FRAME, SPEC, method="moi", model=tmp_path / "huge.safetensors")
    assert failure.value.code == "diverged"


def test_operators_are_analysed_together(service, client):
    left = np.tile(np.arange(8) < 5, (8, 1))
    ids = [client.add_operator(Mask(mask=mask)).id for mask in (left, ~left)]
    address = f"/v1/operators/{ids[0]}/analysis"
    assert service.http.get(address).json()["unseen"]["count"] == 24
    both = service.http.get(address, params={"with": ids[1], "shape": "8,8", "dimension": 4}).json()
    assert (both["rank"], both["sufficient_m"]) == (64, 36)
    assert service.http.get(address, params={"shape": "eight"}).status_code == 422
    assert service.http.get(address, params={"with": "absent"}).status_code == 404

    before = service.stored()
    assert client.analyze(ids[0], Mask(mask=~left), dimension=4).model_dump(mode="json") == both
    assert not client.analyze([Matrix(matrix=np.eye(3, 8))]).learnable
    assert service.stored() == before
    for operator in ids:
        client.delete_operator(operator)
