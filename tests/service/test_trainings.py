"""Trainings on real processes: from a collection to a stored model, through restarts and kills."""

import json
import os
import signal

import numpy as np
import pytest
from click.testing import CliRunner

from nullsight import Client, InputError, JobError, Mask, Matrix, RequestError
from nullsight.cli import main
from nullsight_core.formats.models import decode_model

from .servers import ONE_STACK, eventually

pytestmark = ONE_STACK

SHORT = {"steps": 3}


def masked_groups(seed, count=2):
    """Groups whose masks belong to this seed alone, so that no other test's model fits them."""
    random = np.random.default_rng(seed)
    masks = random.random((count, 16, 16)) < 0.7
    pictures = random.random((count, 6, 16, 16), np.float32).cumsum(-1) / 8
    return [
        {"operator": Mask(mask=mask), "measurements": stack * mask, "axes": "NYX"}
        for mask, stack in zip(masks, pictures, strict=True)
    ]


def first_of(groups):
    return groups[0]["measurements"][0], groups[0]["operator"]


def checkpoints(service, job):
    return list((service.folder / "data" / "arrays" / "scratch" / job.id).glob("checkpoint.*.safetensors"))


def test_a_killed_training_resumes_from_its_checkpoint(service, client):
    job = client.submit_training(masked_groups(3), options={"steps": 25})
    (path,) = eventually(lambda: checkpoints(service, job))
    executor = service.executors(kind="training")[-1]
    os.kill(executor, signal.SIGSTOP)
    saved = decode_model(path.read_bytes()).card
    os.kill(executor, signal.SIGKILL)
    card = job.result().card
    assert job.info.attempt == 2
    assert int(service.worker.logged(rf"{job.id} resumes at step (\d+)")[0]) >= saved.steps > 0
    assert (card.steps, card.seconds > saved.seconds) == (25, True)
    assert eventually(lambda: not path.parent.exists())


def test_a_training_streams_its_curve_and_blocks_no_reconstruction(service, client, scene):
    before = service.stored()
    job = client.submit_training(masked_groups(4), options={"steps": 800})
    with service.http.stream("GET", f"/v1/jobs/{job.id}/events") as events:
        updates = (json.loads(line.removeprefix("data: ")) for line in events.iter_lines() if line.startswith("data: "))
        curve = next(update["progress"]["curve"] for update in updates if (update["progress"] or {}).get("curve"))
    other = client.submit(scene.holes, Mask(mask=scene.mask), method="pseudoinverse")
    assert (other.wait().status, job.refresh().status) == ("succeeded", "running")
    eventually(lambda: checkpoints(service, job))
    with pytest.raises(JobError, match="was cancelled"):
        job.cancel().result()
    assert job.info.progress.curve[0].model_dump() == curve[0]
    service.worker.logged(f"{job.id} stopped")
    job.delete()
    other.delete()
    assert eventually(lambda: service.stored() == before)


def test_one_matrix_is_refused_before_it_queues_unless_forced(service, client):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(20, 64)).astype(np.float32)
    measurements = random.random((30, 64), np.float32) @ matrix.T
    groups = [{"operator": Matrix(matrix=matrix, signal_shape=(8, 8)), "measurements": measurements, "axes": "NX"}]
    before = service.stored()
    with pytest.raises(RequestError, match=r"No prior can be learned.* 20 of the signal's 64") as refusal:
        client.submit_training(groups, options=SHORT)
    assert refusal.value.status == 422
    assert service.stored() == before
    model = client.train(groups, options=SHORT, force=True)
    assert "rank_deficient" in [finding.code for finding in model.card.findings]


def test_a_collection_file_is_uploaded_and_a_retry_adds_nothing(service, client, tmp_path):
    first, second = masked_groups(5)
    np.savez(tmp_path / "run.npz", y=first["measurements"], seen=first["operator"].mask)
    for index, picture in enumerate(second["measurements"]):
        np.save(tmp_path / f"frame{index}.npy", picture)
    client.add_operator(second["operator"], "second")
    groups = [
        {"operator": {"kind": "mask", "mask": "run.npz:seen"}, "measurements": "run.npz:y", "axes": "NYX"},
        {"operator": "second", "measurements": "frame*.npy"},
    ]
    path = tmp_path / "collection.json"
    path.write_text(json.dumps({"groups": groups}))
    job = client.submit_training(path, options=SHORT, idempotency_key="once")
    assert job.result().card.measurements == 12
    assert [model.id for model in client.models(operator="second")] == [job.info.model]
    eventually(lambda: not (service.folder / "data" / "arrays" / "scratch" / job.id).exists())
    before = service.stored()
    assert client.submit_training(path, options=SHORT, idempotency_key="once").id == job.id
    with pytest.raises(RequestError, match="different request"):
        client.submit_training(path, options=SHORT, seed=1, idempotency_key="once")
    assert service.stored() == before
    client.delete_operator("second")


def test_a_training_over_rest_keeps_the_files_that_it_was_given(service, client):
    file = client.upload(masked_groups(6)[0]["measurements"])
    body = {"groups": [{"measurements": file.id, "axes": "NYX"}], "method": "pnp", "options": SHORT}
    job = service.http.post("/v1/trainings", json=body, headers={"Prefer": "wait=100"}).json()
    assert (job["status"], client.model(job["model"]).name) == ("succeeded", "pnp")
    assert job["id"] in [item["id"] for item in service.http.get("/v1/jobs?kind=training").json()["items"]]
    assert service.http.delete(f"/v1/files/{file.id}").status_code == 409
    client.job(job["id"]).delete()
    client.delete_file(file.id)
    client.delete_model(job["model"])


@pytest.mark.parametrize(
    ("group", "fields", "cause"),
    [
        ({"measurements": "frames/*.npy"}, {}, "there is no file 'frames/*.npy'"),
        ({"operator": "absent"}, {}, "groups.0.operator: there is no operator"),
        ({"operator": {"kind": "mask", "mask": [[1, 0]]}}, {}, "array.npy: "),
        ({}, {"options": {"loss": "supervised"}}, "needs references"),
        ({}, {"name": "none"}, "name: "),
        ({}, {"attach": ["file_0"]}, "attach: "),
        ({}, {"minutes": 1}, "minutes: unknown field"),
    ],
)
def test_a_bad_training_leaves_nothing(service, client, group, fields, cause):
    file = client.upload(np.ones((16, 16)))
    before = service.stored()
    reply = service.http.post("/v1/trainings", json={"groups": [{"measurements": file.id} | group]} | fields)
    assert (reply.status_code, service.stored()) == (422, before)
    assert cause in reply.json()["detail"]
    client.delete_file(file.id)


def test_the_sdk_checks_a_collection_before_it_sends_anything(client):
    frame = np.eye(8)
    with pytest.raises(InputError, match=r"groups\.1\.measurements: no file matches"):
        client.submit_training([{"measurements": frame}, {"measurements": "absent/*.tif"}])
    with pytest.raises(InputError, match="file for file"):
        client.submit_training([{"measurements": [frame, frame], "references": frame}])


def test_the_commands_train_and_manage_models_on_a_server(service, client, tmp_path, monkeypatch):
    def run(line):
        ended = CliRunner().invoke(main, f"{line} --server {service.url}", catch_exceptions=False)
        assert ended.exit_code == 0, ended.stderr
        return ended.stdout

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NULLSIGHT_KEY", service.key)
    (group,) = masked_groups(7, count=1)
    np.savez("run.npz", y=group["measurements"], frame=group["measurements"][0], seen=group["operator"].mask)
    (tmp_path / "mask.json").write_text('{"kind": "mask", "mask": "run.npz:seen"}')
    (tmp_path / "set.json").write_text(
        '{"groups": [{"operator": "mask.json", "measurements": "run.npz:y", "axes": "NYX"}]}'
    )
    assert json.loads(run("analyze set.json"))["symmetry"] == "shifts"
    assert "typed@1" in run("train set.json --set steps=3 --name typed -o typed.safetensors")
    assert "moi" in run("reconstruct run.npz:frame --operator mask.json --method moi --model typed")
    run("models download typed -o again.safetensors")
    assert (tmp_path / "again.safetensors").read_bytes() == (tmp_path / "typed.safetensors").read_bytes()
    run("models delete typed@1")
    assert "typed@" not in run("models list")
    assert run("models upload typed.safetensors").startswith("typed@2")
    assert "typed@2" in run("models list")


# Last, since the restart leaves the executors cold.
def test_a_model_is_trained_stored_and_found_again_after_a_restart(service, client, tmp_path):
    groups = masked_groups(1)
    job = client.submit_training(groups, method="moi", options=SHORT, name="scope")
    model = job.result()
    assert (model.id, model.job, model.name, model.version) == (job.info.model, job.id, "scope", 1)
    assert (model.card.steps, model.card.measurements, len(model.card.operators)) == (3, 12, 2)
    assert client.job(job.id).info.progress.curve == model.card.curve != []
    assert model.id in service.http.get(f"/v1/jobs/{job.id}/result").json()["detail"]
    before = client.reconstruct(*first_of(groups), method="moi").image
    job.delete()

    service.restart()
    with Client(service.url, service.key) as later:
        found = later.submit(*first_of(groups), method="moi")
        assert found.info.model == found.info.request["model"] == model.id
        np.testing.assert_array_equal(found.result().image, before)
        later.download_model("scope", tmp_path / "copy.safetensors")
        from_file = later.submit(*first_of(groups), method="moi", model=tmp_path / "copy.safetensors")
        assert later.model(from_file.info.model).name == "copy"
        np.testing.assert_array_equal(from_file.result().image, before)

        stranger = first_of(masked_groups(2))
        with pytest.raises(RequestError, match="trained for another operator"):
            later.submit(*stranger, method="moi", model="scope")
        assert later.reconstruct(*stranger, method="moi", model="scope", force=True).report.method == "moi"
