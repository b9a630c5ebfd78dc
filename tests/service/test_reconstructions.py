"""From a measurement to its result, in each way that a user can ask."""

import json
import subprocess
from io import BytesIO

import numpy as np
import pytest
import tifffile

from nullsight import Blur, Chain, Client, Mask, RequestError
from nullsight_core import formats
from nullsight_core.schemas import Recipe
from nullsight_solvers import reconstruct

from .servers import ONE_STACK, find_program

QUICK = {"method": "pseudoinverse"}
CURL = """curl -H "Authorization: Bearer $NULLSIGHT_KEY" -H "Prefer: wait=60" \\
     -F measurement=@frame.tif -F operator=@operator.json -F psf=@psf.tif -F method=auto \\
     $NULLSIGHT_URL/v1/reconstructions"""


def error(image, scene):
    return np.mean((image - scene.clean) ** 2)


@ONE_STACK
def test_one_curl_call_restores_a_frame(service, client, scene, tmp_path):
    find_program("curl")
    tifffile.imwrite(tmp_path / "frame.tif", scene.blurred)
    tifffile.imwrite(tmp_path / "psf.tif", scene.psf)
    (tmp_path / "operator.json").write_text('{"kind": "blur", "kernel": "psf.tif"}')
    variables = {"NULLSIGHT_URL": service.url, "NULLSIGHT_KEY": service.key, "no_proxy": "127.0.0.1"}
    reply = subprocess.check_output(CURL, shell=True, cwd=tmp_path, env=service.environment | variables)
    job = json.loads(reply)
    assert job["status"] == "succeeded"
    assert error(client.job(job["id"]).result().image, scene) < error(scene.blurred, scene) / 2


@ONE_STACK
def test_the_sdk_example(service, scene, tmp_path, monkeypatch):
    monkeypatch.setenv("NULLSIGHT_URL", service.url)
    monkeypatch.setenv("NULLSIGHT_KEY", service.key)
    client = Client()
    result = client.reconstruct(scene.blurred, Blur(kernel=scene.psf))
    result.save(tmp_path / "out.tif")
    assert error(result.image, scene) < error(scene.blurred, scene) / 2
    assert result.report.psnr is None
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), result.image)

    client.add_operator(Blur(kernel=scene.psf), "scope-60x")
    job = client.submit(scene.blurred, "scope-60x", method="cdl")
    assert job.wait(timeout=60).status == "succeeded"
    assert job.cancel().status == "succeeded"
    result = job.result()
    assert result.report.method == "cdl"
    assert result.atoms.ndim == 4
    atoms = service.http.get(f"/v1/jobs/{job.id}/atoms?format=tiff").content
    np.testing.assert_array_equal(formats.read(BytesIO(atoms)).array.squeeze(), result.atoms.squeeze())


def test_the_service_agrees_with_the_library(client, scene):
    spec = Chain(steps=[Blur(kernel=scene.psf), Mask(mask=scene.mask)])
    recipe = {"method": "tv", "effort": "fast", "options": {"weight": 0.01}, "seed": 7, "peak": 2.0}
    served = client.reconstruct(scene.blurred, spec, reference=scene.clean, **recipe)
    local = reconstruct(scene.blurred, spec, Recipe(**recipe), reference=scene.clean)
    np.testing.assert_allclose(served.image, local.image, atol=1e-3)
    assert served.report.psnr.full == pytest.approx(local.report.psnr.full, abs=0.01)
    assert served.report.provenance.inputs == local.report.provenance.inputs
    assert served.report.provenance.recipe == local.report.provenance.recipe


def test_every_part_of_a_result_can_be_fetched(service, client, scene, tmp_path):
    result = client.reconstruct(scene.holes, Mask(mask=scene.mask), method="tv", effort="fast")
    np.testing.assert_allclose(result.range_part, result.image * scene.mask, atol=1e-6)
    np.testing.assert_allclose(result.kernel_part, result.image * ~scene.mask, atol=1e-6)
    assert result.atoms is None
    base = f"/v1/jobs/{result.job_id}"
    assert service.http.get(f"{base}/spectra").json() == result.report.spectra.model_dump()
    for format, media_type in formats.FORMATS.items():
        reply = service.http.get(f"{base}/result", params={"format": format})
        assert reply.headers["content-type"] == media_type
        assert formats.read(BytesIO(reply.content)).array.shape == scene.clean.shape
    result.save(tmp_path / "run.2.npy", part="kernel")
    np.testing.assert_array_equal(np.load(tmp_path / "run.2.npy"), result.kernel_part)


@ONE_STACK
def test_the_figure_takes_a_reference_larger_than_the_frame(client, scene, tmp_path):
    frame = scene.blurred[1:-1, 1:-1]
    result = client.reconstruct(frame, Blur(kernel=scene.psf), reference=scene.clean, **QUICK)
    result.save_figure(tmp_path / "figure.png")
    assert formats.read(tmp_path / "figure.png").array.std() > 0


def test_a_refused_download_leaves_the_old_file(client, scene, tmp_path):
    result = client.reconstruct(scene.clean, **QUICK)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(RequestError, match="format: 'txt' is not one of npy"):
        result.save(tmp_path / "notes.txt")
    assert [path.read_text() for path in tmp_path.iterdir() if path.is_file()] == ["mine"]


def test_json_with_ids_and_the_event_stream(service, client, scene):
    measurement, mask = client.upload(scene.holes), client.upload(scene.mask)
    request = {"measurement": measurement.id, "operator": {"kind": "mask", "mask": mask.id}} | QUICK
    reply = service.http.post("/v1/reconstructions", json=request)
    assert (reply.status_code, reply.json()["status"]) == (202, "queued")
    stream = service.http.get(f"{reply.headers['location']}/events")
    assert stream.headers["content-type"].startswith("text/event-stream")
    name, data = stream.text.strip().split("\n\n")[-1].split("\n")
    job = json.loads(data.removeprefix("data: "))
    assert (name, job["status"], job["progress"]["fraction"]) == ("event: end", "succeeded", 1)


def test_a_spec_file_finds_its_arrays_beside_itself(client, scene, tmp_path):
    folder = tmp_path / 'odd "folder"'
    (folder / "masks").mkdir(parents=True)
    np.save(folder / 'a "b".npy', scene.holes)
    np.save(folder / "masks" / 'a "b".npy', scene.mask)
    (folder / "spec.json").write_text(json.dumps({"kind": "mask", "mask": 'masks/a "b".npy'}))
    result = client.reconstruct(folder / 'a "b".npy', str(folder / "spec.json"), **QUICK)
    assert result.report.measured_fraction == pytest.approx(scene.mask.mean())


def test_one_container_holds_measurement_and_mask(service, client, scene, tmp_path):
    path = tmp_path / "both.npz"
    np.savez(path, y=scene.holes, seen=scene.mask)
    by_sdk = client.reconstruct(f"{path}:y", Mask(mask=f"{path}:seen"), **QUICK)
    by_form = service.http.post(
        "/v1/reconstructions",
        files={"measurement": ("both.npz:y", path.read_bytes())},
        data={"operator": '{"kind": "mask", "mask": "both.npz:seen"}'} | QUICK,
    )
    assert by_sdk.report.measured_fraction == pytest.approx(scene.mask.mean())
    np.testing.assert_array_equal(client.job(by_form.json()["id"]).result().image, by_sdk.image)


def test_axes_come_from_the_file_unless_given(client, scene, tmp_path):
    formats.write(tmp_path / "stack.tif", np.stack([scene.clean] * 2), "CYX", "tiff")
    assert client.reconstruct(tmp_path / "stack.tif", **QUICK).report.axes == "CYX"
    assert client.reconstruct(tmp_path / "stack.tif", axes="TYX", **QUICK).report.axes == "TYX"


def test_a_masked_array_keeps_its_holes(client, scene):
    result = client.reconstruct(np.ma.array(scene.clean, mask=~scene.mask), Mask(), **QUICK)
    assert result.report.measured_fraction == pytest.approx(scene.mask.mean())


def test_a_retry_with_its_idempotency_key_is_the_same_job(service, client, scene):
    def submit(**recipe):
        return client.submit(scene.holes, Mask(mask=scene.mask), idempotency_key="frame 1", **QUICK, **recipe)

    job = submit().wait()
    before = service.stored()
    assert submit().id == job.id
    with pytest.raises(RequestError, match=job.id) as refusal:
        submit(seed=1)
    assert refusal.value.status == 409
    assert service.stored() == before
