"""The commands, from files to files."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nullsight.cli.service import running_service
from nullsight_core.formats import read, write

RESTORE = "reconstruct holes.npy --operator mask.json --effort fast"
EVERYTHING = (
    f"{RESTORE} --method cdl --set atoms=4 --set atom_size=4 --reference clean.npy --seed 3 "
    "-o out.tif --report report.json --figure figure.png --atoms atoms.npy"
)


def check_everything(run):
    assert (run.exit_code, run.stderr) == (0, "")
    report, image = json.loads(Path("report.json").read_text()), read(Path("out.tif"))
    error = np.mean((image.array - np.load("clean.npy")) ** 2)
    assert report["psnr"]["full"] == pytest.approx(10 * np.log10(255**2 / error), abs=0.01)
    assert report["psnr"]["full"] > 18
    assert f"{report['psnr']['full']:.2f} dB" in run.stdout
    assert (report["method"], report["provenance"]["seed"], image.axes) == ("cdl", 3, "YX")
    assert np.load("atoms.npy").shape == (4, 1, 4, 4)
    assert read(Path("figure.png")).axes == "YXC"
    return image.array


def test_a_service_and_this_process_give_the_same_files(nullsight, tmp_path, monkeypatch):
    local = check_everything(nullsight(EVERYTHING))
    for name in ("out.tif", "report.json", "figure.png", "atoms.npy"):
        Path(name).unlink()
    with running_service(tmp_path / "data") as (url, key):
        monkeypatch.setenv("NULLSIGHT_KEY", key)
        remote = check_everything(nullsight(f"{EVERYTHING} --server {url}"))
        refused = nullsight(f"{RESTORE} --axes ZYX --server {url}")
    np.testing.assert_allclose(remote, local, atol=0.5)
    assert refused.exit_code == 2
    assert refused.stderr.count("\n") == 1
    assert "axes" in refused.stderr


def test_a_spec_as_notepad_saves_it(nullsight):
    Path("mask.npy").rename("5 µm.npy")
    Path("mask.json").write_text('{\r\n"kind": "mask",\r\n"mask": "5 µm.npy"}\r\n', "utf-8-sig")
    assert f"{np.load('5 µm.npy').mean():.1%} of the signal" in nullsight(f"{RESTORE} --method pseudoinverse").stdout


def test_the_default_output_never_replaces_a_file(nullsight):
    for name in ("holes-reconstructed.npy", "holes-reconstructed-2.npy"):
        assert name in nullsight(f"{RESTORE} --method pseudoinverse").stdout
        np.testing.assert_allclose(
            np.load(name)[np.load("mask.npy")], np.load("holes.npy")[np.load("mask.npy")], atol=0.5
        )


def test_axes_come_from_the_file_unless_given(nullsight):
    write(Path("stack.tif"), np.stack([np.load("clean.npy")] * 2), "TYX", "tiff")
    for option, axes in [("", "TYX"), ("--axes CYX", "CYX")]:
        nullsight(f"reconstruct stack.tif --method pseudoinverse -o out.tif {option}")
        assert read(Path("out.tif")).axes == axes


def test_a_method_without_atoms_still_saves_its_result(nullsight):
    run = nullsight(f"{RESTORE} --method pseudoinverse -o out.png --atoms atoms.npy")
    assert "learned no atoms" in run.stderr
    assert read(Path("out.png")).array.dtype == np.uint8


def test_simulate_adds_seeded_noise_in_the_images_units(nullsight):
    Path("identity.json").write_text('{"kind": "identity"}')
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        nullsight(f"simulate clean.npy --operator identity.json --noise 5 --seed {seed} -o {name}.npy")
    a, b, c = (np.load(f"{name}.npy") for name in "abc")
    assert np.std(a - np.load("clean.npy")) == pytest.approx(5, rel=0.1)
    assert (a == b).all()
    assert (a != c).any()


def test_a_simulated_blur_is_scored_against_its_larger_original(nullsight):
    Path("blur.json").write_text('{"kind": "blur", "sigma": 1}')
    nullsight("simulate clean.npy --operator blur.json --noise 1 -o blurred.tif")
    run = nullsight("reconstruct blurred.tif --operator blur.json --method tv --reference clean.npy --figure f.png")
    assert "PSNR" in run.stdout
    assert read(Path("blurred-reconstructed.tif")).array.shape == read(Path("blurred.tif")).array.shape


def test_a_terminal_gets_a_progress_bar(nullsight):
    screen, terminal = pty.openpty()
    subprocess.run(
        [sys.executable, "-m", "nullsight", *RESTORE.split(), "--method", "pseudoinverse"],
        stderr=terminal,
        check=True,
    )
    shown = os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert b"100%" in shown


def test_the_demo_restores_its_sample(nullsight):
    run = nullsight("demo")
    report = json.loads(Path("nullsight-demo/report.json").read_text())
    assert report["method"] == "cdl"
    assert report["psnr"]["full"] > 27
    assert f"{report['psnr']['full']:.2f} dB" in run.stdout
    assert read(Path("nullsight-demo/reconstruction.png")).array.shape == (256, 256)
    assert read(Path("nullsight-demo/figure.png")).axes == "YXC"
