"""The result and comparison pages in Chromium. What their canvases show is checked against the arrays."""

import re
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from nullsight import Blur, Identity, Mask, Mri, Noise
from tests.service.servers import find_program

from .browsing import assert_shows, npy_file, pictures, role, set_contrast, visit

RANDOM = np.random.default_rng(0)
AS_IT_IS = Identity(noise=Noise(sigma=0))


def open_result(page, result):
    """At one screen pixel to a sample, from black at 0 to white at 1."""
    page.goto(f"/#/jobs/{result.job_id}")
    expect(role(page, "region", "How it was made")).to_contain_text(result.job_id)
    pictures(page)
    role(page, "button", "1:1").click()


def test_each_view_shows_its_arrays(page, client, photo):
    result = client.reconstruct(photo.blurred, Blur(sigma=1.5), reference=photo.clean, method="tv", effort="fast")
    open_result(page, result)
    for finding in result.report.findings:
        expect(role(page, "region", "Findings")).to_contain_text(finding.message)
    set_contrast(page, 0.1, 0.6)
    assert_shows(pictures(page)[0], np.hstack([photo.blurred[:, :20], result.image[:, 20:]]), 0.1, 0.6)
    role(page, "slider", "Divider").press("End")
    assert_shows(pictures(page)[0], photo.blurred, 0.1, 0.6)

    role(page, "radio", "Measured and guessed").check()
    measured, guessed = pictures(page, 2)
    assert_shows(measured, result.range_part, 0.1, 0.6)
    assert np.corrcoef((guessed[..., 0] - guessed[..., 2]).ravel(), result.kernel_part.ravel())[0, 1] > 0.9
    page.get_by_role("application").last.hover()
    expect(page.locator(".readout")).to_contain_text("x 20, y 16")
    values = [float(text.replace("−", "-")) for text in page.locator(".readout b").all_inner_texts()]
    assert values == pytest.approx([result.range_part[16, 20], result.kernel_part[16, 20]], rel=1e-3)

    for view, labels in [
        ("Residual", ["Reconstruction", "Residual"]),
        ("Reference", ["Reference", "Reconstruction", "Error"]),
    ]:
        role(page, "radio", view).check()
        expect(page.locator("figcaption span")).to_have_text(labels)
        assert pictures(page, 2)[1][..., :3].std() > 10


def test_slices_channels_holes_and_phases(page, client):
    volume = RANDOM.random((4, 3, 10, 12), np.float32)
    open_result(page, client.reconstruct(volume, AS_IT_IS, axes="ZCYX", method="pseudoinverse"))
    set_contrast(page, 0, 1)
    assert_shows(pictures(page)[0], volume[2].transpose(1, 2, 0))
    role(page, "slider", "Slice").press("End")
    assert_shows(pictures(page)[0], volume[3].transpose(1, 2, 0))
    role(page, "combobox", "Channel").select_option(label="2")
    expect(role(page, "spinbutton", "Black value")).not_to_have_value("0")  # a channel has its own contrast
    set_contrast(page, 0, 1)
    assert_shows(pictures(page)[0], volume[3, 1])

    holes = np.where(np.eye(12), np.nan, RANDOM.random((12, 12)))
    open_result(page, client.reconstruct(holes, Mask(), method="pseudoinverse"))
    role(page, "slider", "Divider").press("End")
    (picture,) = pictures(page)
    np.testing.assert_array_equal(picture[..., 2] > picture[..., 1], np.isnan(holes))

    result = client.reconstruct(RANDOM.normal(size=(12, 12, 2)) @ [1, 1j], Mri(), method="pseudoinverse")
    open_result(page, result)
    role(page, "slider", "Divider").press("Home")
    role(page, "combobox", "Part").select_option("phase")
    expect(role(page, "spinbutton", "Black value")).to_have_value(re.compile("^-"))
    set_contrast(page, -4, 4)
    assert_shows(pictures(page)[0], np.angle(result.image), -4, 4)


def test_a_vector_is_a_curve(page, client):
    result = client.reconstruct(np.linspace(0, 1, 700), AS_IT_IS, method="pseudoinverse")
    open_result(page, result)
    heights = pictures(page)[0][..., 3].argmax(0)[::50]
    assert len(heights) >= 14
    assert (np.diff(heights) < 0).all()


def test_a_large_result_comes_in_tiles_that_join_up(page, client):
    image = RANDOM.integers(0, 256, (1100, 1400), np.uint8)  # enough for the server to map it
    result, asked = client.reconstruct(image, AS_IT_IS, method="pseudoinverse"), []
    page.on("request", lambda request: asked.append(request.url))
    visit(page, f"#/jobs/{result.job_id}", "measurement.npy")
    pictures(page)
    assert not [url for url in asked if "level=0" in url or "/result" in url]
    role(page, "button", "1:1").click()
    set_contrast(page, 0, 255)
    (picture,) = pictures(page)
    top, left = (np.array(image.shape) - picture.shape[:2]) // 2
    assert_shows(picture, image[top : top + picture.shape[0], left : left + picture.shape[1]], 0, 255)


def test_the_mouse_zooms_pans_and_moves_the_divider(page, client):
    image = RANDOM.random((64, 64), np.float32)
    result = client.reconstruct(image, AS_IT_IS, method="pseudoinverse")
    visit(page, f"#/jobs/{result.job_id}", "measurement.npy")
    pictures(page)
    box, place = page.get_by_role("application").bounding_box(), page.locator(".readout span").first
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag(start, end):
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end)
        page.mouse.up()

    drag((x, y), (x - box["width"] / 4, y))
    expect(role(page, "slider", "Divider")).to_have_attribute("aria-valuenow", "25")
    pixel = box["height"] / 64
    start = (x + 0.5 * pixel, y - 9.5 * pixel)
    page.mouse.dblclick(*start)
    page.mouse.wheel(0, -100)
    expect(page.get_by_label("Zoom", exact=True)).to_have_text(f"{2 * 2 ** (50 / 120) * pixel:.0%}")
    drag(start, (x + 60, y + 40))
    page.mouse.move(x + 61, y + 41)
    expect(place).to_have_text("x 32, y 22")  # the same sample has stayed under the pointer


def test_methods_are_compared_with_one_zoom(page, client, photo):
    page.locator("[name=measurement]").set_input_files(npy_file("frame.npy", photo.blurred))
    role(page, "combobox", "Method").select_option("tv")
    role(page, "radio", "Fast").check()
    role(page, "checkbox", "Pseudoinverse").check()
    role(page, "button", "Run").click()
    role(page, "combobox", "Method to add").select_option("wavelet")
    role(page, "button", "Add this method").click()
    expect(page.locator("figcaption")).to_have_text(["Measurement", "Total variation", "Pseudoinverse", "Wavelet"])
    results = [client.job(job_id).result() for job_id in page.url.rpartition("/")[2].split(",")]
    expect(role(page, "table", "Scores")).to_contain_text(f"{results[0].report.heldout_psnr:.2f} dB")
    page.get_by_role("application").last.press("1")
    set_contrast(page, 0, 1)
    for picture, image in zip(pictures(page, 4), [photo.blurred, *(result.image for result in results)], strict=True):
        assert_shows(picture, image)


def test_the_curl_and_python_lines_repeat_the_job(page, service, client, photo):
    find_program("curl")
    recipe = {"method": "wavelet", "effort": "fast", "options": {"wavelet": "db2"}, "seed": 2**63 - 1, "force": True}
    first = client.reconstruct(photo.blurred, Blur(kernel=photo.psf), reference=photo.clean, **recipe)
    open_result(page, first)
    card, request = role(page, "region", "Repeat this job"), client.job(first.job_id).info.request
    for language, program in [("Python", sys.executable), ("curl", "sh")]:
        role(card, "radio", language).check()
        lines, before = card.locator("pre").inner_text(), next(client.jobs()).id
        assert service.key not in lines
        subprocess.run([program, "-c", lines], check=True, capture_output=True)
        again = next(client.jobs())
        assert again.id != before
        assert again.info.request == request
        np.testing.assert_array_equal(again.result().image, first.image)
