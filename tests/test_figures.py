"""The figure draws every kind of result. Results are made up here, so no solver runs."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from nullsight_core.figures import draw_figure
from nullsight_core.formats import read
from nullsight_core.problem import Result
from nullsight_core.schemas.report import Finding, NoiseLevel, Psnr, Report, Spectra


def made_up(image, axes, atoms=None, findings=()):
    curve = [4.0, 1.0, 0.0]
    report = Report.model_construct(
        method="cdl",
        noise=NoiseLevel(sigma=0.01, estimated=True),
        axes=axes,
        psnr=Psnr(full=30, range=33, kernel=None, peak=1),
        ssim=0.9,
        heldout_psnr=None,
        measured_fraction=0.5,
        spectra=Spectra(
            frequency=[0, 0.25, 0.5], measurement=curve, reconstruction=curve, reference=None, transfer=curve
        ),
        findings=[Finding(code="note", message=message) for message in findings],
        iterations=5,
        seconds=0.1,
        device="cpu",
    )
    return Result(image=image, range_part=image / 2, backprojection=image, report=report, atoms=atoms)


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def page(result, reference=None):
    return read(io.BytesIO(draw_figure(result, reference))).array


@pytest.mark.parametrize(
    ("image", "axes", "atoms"),
    [
        (noise(40), "X", noise(4, 1, 8)),
        (noise(1, 40), "YX", noise(4, 1, 1, 8)),
        (noise(7, 9, 3), "YXC", noise(5, 3, 4, 4)),
        (noise(2, 5, 4, 7, 9), "TCZYX", noise(3, 5, 2, 4, 4)),
        (noise(2, 7, 9) * 1j, "NYX", noise(1, 2, 4, 4)),
        (np.where(noise(7, 9) < 0.5, np.nan, 1e30).astype(np.float32), "YX", None),
        (np.zeros((7, 9), np.float32), "YX", None),
        (np.full((7, 9), np.nan, np.float32), "YX", None),
    ],
)
def test_a_reference_and_atoms_extend_the_page(image, axes, atoms):
    plain, full = page(made_up(image, axes)), page(made_up(image, axes, atoms), np.abs(image))
    assert full.shape[1] == plain.shape[1]
    assert full.shape[0] > plain.shape[0]


def test_colours_and_the_middle_slice_are_what_is_drawn():
    volume = np.zeros((3, 5, 8, 8), np.float32)
    volume[0], volume[:, 2] = 1, np.array([0, 1, 0])[:, None, None]
    pixels = page(made_up(volume, "CZYX"))
    assert (pixels == (0, 255, 0)).all(-1).mean() > 0.1
    assert not (pixels == (255, 0, 0)).all(-1).any()


def test_a_large_picture_keeps_its_colours_and_its_holes():
    picture = np.zeros((1101, 1030, 3), np.float32)
    picture[..., 1], picture[:, 700:] = 1, np.nan
    pixels = page(made_up(picture, "YXC"))
    green, purple = ((pixels == colour).all(-1).mean() for colour in ((0, 255, 0), (92, 33, 107)))
    assert green > 0.05
    assert purple > 0.05


def test_findings_stay_text():
    result = made_up(noise(7, 9), "YX", findings=[r"$\notacommand{$ <script>"])
    assert (page(result)[-80:-20] < 128).any()


def test_threads_draw_the_same_page():
    result = made_up(noise(7, 9), "YX")
    with ThreadPoolExecutor(3) as pool:
        pages = set(pool.map(draw_figure, [result] * 3))
    assert len(pages) == 1
    assert draw_figure(replace(result, image=result.image[::-1])) not in pages


def test_neither_torch_nor_pyplot_is_imported():
    code = "import sys, nullsight_core.figures; print({'torch', 'matplotlib.pyplot'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
