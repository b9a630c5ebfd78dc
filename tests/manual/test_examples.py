"""The manual's examples, run as they are printed, on small generated files and a real server."""

import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image
from pylibCZIrw import czi
from scipy import ndimage

from nullsight import Blur, Mask
from nullsight_core.formats.models import decode_model
from tests.manual import test_instruments  # noqa: F401, its sections count as tested
from tests.manual.pages import ROOT, sections_of
from tests.manual.reader import TESTED, Reader, can_run, section
from tests.service.cards import model_file
from tests.service.servers import find_program
from tests.solvers.scenes import blobs, camera, holes, noise, psnr, spot

# The others are about running a server or a benchmark, or have no examples.
PAGES = "README architecture command-line console files instruments methods operators report rest-and-sdk training"
PSF = spot((5, 5), 1.0).astype(np.float32)


@pytest.fixture
def lab(follow):
    """frame.tif, blurred by psf.tif."""
    clean = camera(32)
    frame = (ndimage.convolve(clean, PSF) + noise(clean.shape, 0.005)).astype(np.float32)
    tifffile.imwrite("frame.tif", frame)
    tifffile.imwrite("psf.tif", PSF)
    Image.fromarray(np.rint(255 * camera(40)).astype(np.uint8)).save("clean.png")

    def is_sharper(image):
        return psnr(tifffile.imread(image) if isinstance(image, str) else image, clean) > psnr(frame, clean) + 2

    return SimpleNamespace(clean=clean, frame=frame, is_sharper=is_sharper)


@pytest.fixture
def runs(follow):
    """Two masks that together see every pixel, each with a stack of pictures; and the manual's collection of them."""
    masks = [np.indices((16, 16)).sum(0) % 3 != gap for gap in range(2)]
    stacks = [np.stack([blobs((16, 16), 10 * run + seed) for seed in range(4)]) * masks[run] for run in range(2)]
    Path("first").mkdir()
    for number, picture in enumerate(stacks[0]):
        tifffile.imwrite(f"first/{number}.tif", picture)
    tifffile.imwrite("frame.tif", stacks[0][0])
    np.savez("run.npz", y=stacks[1], seen=masks[1])
    for name, mask in {"first": masks[0], "operator": masks[0], "second": masks[1]}.items():
        Path(f"{name}.json").write_text(Mask(mask=mask).model_dump_json())
    Reader().follow("command-line", "The collection")
    return list(zip(masks, stacks, strict=True))


def is_filled(image):
    """Whether the holes of the first picture of `runs` are nearer the truth than they were."""
    clean = blobs((16, 16))
    return psnr(image, clean) > psnr(tifffile.imread("frame.tif"), clean) + 6


def is_picture(name):
    with Image.open(name) as picture:
        return picture.format == "PNG"


def test_every_section_with_an_example_is_tested():
    sections = ((page, *each) for page in PAGES.split() for each in sections_of(page).items())
    assert {(page, heading) for page, heading, blocks in sections if any(map(can_run, blocks))} == TESTED


@section("README", "nullsight")
def test_the_first_screen(follow, lab, client):
    reader = follow()
    assert "sharp.tif" in reader.printed[-1]
    assert is_picture("sharp.png")
    assert lab.is_sharper("sharp.tif")
    assert [job.id for job in client.jobs()] == [reader.names["result"].job_id]


@section("operators", "Operators")
def test_a_spec(follow, lab, client):
    follow()
    tifffile.imwrite("beads.tif", 50 + 1000 * np.pad(PSF, 14) + noise((33, 33), 0.1))
    result = client.reconstruct("beads.tif", "operator.json", method="tv", effort="fast")
    assert result.report.calibration["background"] == pytest.approx(50, abs=1)
    assert result.image[16, 16] > 50 + 2 * 1000 * PSF.max()


@section("operators", "chain")
def test_a_chain(follow, lab, client):
    follow()
    live, blurred = holes(lab.clean.shape, 0.8), ndimage.gaussian_filter(lab.clean, 1.2)
    Image.fromarray(live).save("live.png")
    result = client.reconstruct((blurred + noise(live.shape, 0.003)) * live, "operator.json", method="tv")
    assert psnr(result.image, lab.clean) > psnr(blurred, lab.clean) + 1


@section("report", "The report")
def test_reading_a_report(follow, lab, client, capsys):
    result = follow().names["result"]
    sigma, share = re.search(r"noise (\S+), (\d+)% measured", capsys.readouterr().out).groups()
    assert float(sigma) == pytest.approx(0.005, rel=0.5)
    assert 0 < int(share) < 100
    np.testing.assert_allclose(tifffile.imread("guessed.tif") + result.range_part, result.image, atol=1e-5)


@section("files", "From Python")
def test_reading_and_writing_files(follow, lab):
    stack = np.arange(3 * 6 * 8, dtype=np.uint16).reshape(3, 6, 8)
    with czi.create_czi("stack.czi") as file:
        for index, plane in enumerate(stack):
            file.write(plane[..., None], plane={"Z": index})
        file.write_metadata(scale_x=1e-7, scale_y=1e-7, scale_z=5e-7)
    Reader().follow("operators", "Operators")
    np.testing.assert_array_equal(follow().names["spec"].kernel, PSF)
    np.testing.assert_array_equal(tifffile.imread("stack.ome.tif"), stack)
    assert 'PhysicalSizeZ="0.5"' in tifffile.tiffcomment("stack.ome.tif")


@section("command-line", "reconstruct")
def test_reconstruct(follow, lab):
    follow()
    assert lab.is_sharper("sharp.tif")
    assert is_picture("sharp.png")


@section("command-line", "simulate")
def test_simulate(follow, lab):
    printed = follow().printed[-1]
    blurred, clean = tifffile.imread("blurred.tif"), 255 * camera(40)[6:-6, 6:-6]
    assert float(re.search(r"PSNR +(\S+)", printed)[1]) > psnr(blurred / 255, clean / 255) + 1


@section("command-line", "The collection")
def test_a_collection(follow, runs, client):
    follow()
    assert client.train("collection.json", method="cdl", options={"steps": 1}).card.measurements == 8


@section("command-line", "train")
def test_train(follow, runs):
    follow()
    assert len(decode_model(Path("scope.safetensors").read_bytes()).card.operators) == 2
    assert is_filled(tifffile.imread("frame-reconstructed.tif"))


@section("command-line", "analyze")
def test_analyze(follow, runs):
    for name, gap in [("first", 0), ("second", 1)]:  # the example states their size
        np.save(name, np.indices((256, 256)).sum(0) % 3 != gap)
    Path("second.json").write_text('{"kind": "mask", "mask": "second.npy"}')
    Path("first.json").write_text('{"kind": "mask", "mask": "first.npy"}')
    np.savez("run.npz", y=np.zeros((1, 256, 256)), seen=np.load("first.npy"))
    named, collected = map(json.loads, follow().printed)
    assert (named["rank"], named["sufficient_m"]) == (256**2, 40 + 256**2 / 2)
    assert collected["rank"] == np.load("first.npy").sum()


@section("command-line", "jobs and models")
def test_jobs_and_models(follow, lab, client, monkeypatch):
    client.add_operator(Blur(kernel=PSF), "scope-60x")
    job = client.submit(lab.frame, method="pseudoinverse").wait()
    monkeypatch.setenv("JOB_ID", job.id)
    Path("scope.safetensors").write_bytes(model_file(Blur(kernel=PSF)))
    listed, shown, *_, models, _, _ = follow().printed
    assert job.id in listed
    assert "100.0% of the signal" in shown
    assert [model["name"] for model in json.loads(models)] == ["scope"]
    assert Path("copy.safetensors").read_bytes() == Path("scope.safetensors").read_bytes()
    assert [*client.jobs(), *client.models()] == []


@section("training", "Training")
def test_training(follow, runs):
    assert json.loads(follow().printed[0])["learnable"]
    assert is_filled(tifffile.imread("frame-reconstructed.tif"))


@section("rest-and-sdk", "Python")
def test_the_sdk(follow, lab, client):
    names = follow(frame=lab.frame, psf=PSF).names
    assert lab.is_sharper("out.tif")
    assert (names["job"].status, names["atoms"].ndim) == ("succeeded", 4)


@section("rest-and-sdk", "Training from Python")
def test_training_with_the_sdk(follow, runs, client):
    names = follow(runs=runs).names
    assert client.job(names["result"].job_id).info.model == names["model"].id
    assert is_filled(names["result"].image)
    assert decode_model(Path("scope.safetensors").read_bytes()).card == names["model"].card


@section("rest-and-sdk", "REST")
def test_curl(follow, lab, client):
    find_program("curl")
    follow()
    assert lab.is_sharper("out.tif")


@section("rest-and-sdk", "Trainings")
def test_a_training_request(follow, runs, service, client):
    follow()
    mask, stack = runs[0]
    client.add_operator(Mask(mask=mask), "scope-60x")
    halves = iter(np.split(stack, 2))
    body = re.sub("file_…", lambda _: client.upload(next(halves)).id, Path("request.json").read_text("utf-8"))
    headers = {"Authorization": f"Bearer {os.environ['NULLSIGHT_KEY']}"}
    job = service.http.post("/v1/trainings", json=json.loads(body), headers=headers).raise_for_status().json()
    model = client.job(job["id"]).result()
    assert (model.name, model.method, model.card.measurements) == ("scope", "moi", 4)


@section("console", "A watched folder")
def test_a_watched_folder(follow, lab, client):
    client.add_operator(Blur(kernel=PSF), "scope-60x")
    Path("incoming").mkdir()
    Path("frame.tif").rename("incoming/frame.tif")
    follow()
    assert lab.is_sharper("results/frame-reconstructed.tif")
    assert json.loads(Path("results/frame-reconstructed.json").read_text("utf-8"))["method"] == "auto"


@section("console", "Notebooks")
def test_a_notebook_cell(follow, lab, client):
    result = follow().names["_"]
    assert lab.is_sharper(result.image)
    assert "data:image/png" in result._repr_html_()


@section("console", "Instrument PCs")
def test_the_shell_client(follow, lab, client):
    find_program("curl")
    client.add_operator(Blur(kernel=PSF), "scope-60x")
    Path("clients").symlink_to(ROOT / "clients")
    follow()
    assert lab.is_sharper("out.tif")


@section("architecture", "Adding an operator", "Adding a method")
def test_a_new_operator_and_a_new_method(follow, lab):
    follow()
    clean, scan = np.rint(255 * camera(40)), tifffile.imread("scan.tif")
    scan[1::2] = np.roll(scan[1::2], -3, 1)
    assert np.std(scan - clean) == pytest.approx(20, rel=0.1)
    report = json.loads(Path("report.json").read_text("utf-8"))
    assert report["method"] == "fourier"
    assert report["psnr"]["full"] > psnr(scan / 255, clean / 255) + 1
