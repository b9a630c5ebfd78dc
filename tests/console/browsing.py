"""What the browser tests do to a page. They find things as a screen reader would, by role and name."""

import base64
from io import BytesIO

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.service.replies import npy

HOSTILE = "<img src=x onerror=alert(1)> '&amp; $(id) `id` =1+1 é"


def npy_file(name, array):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": npy(array)}


def visit(page, address, heading):
    page.evaluate("address => { location.hash = address }", address)
    expect(page.get_by_role("heading", level=1)).to_have_text(heading)


def role(page, kind, name):
    return page.get_by_role(kind, name=name, exact=True)


def drop(page, target, file):
    script = """([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], name));
        return transfer;
    }"""
    target.dispatch_event("drop", {"dataTransfer": page.evaluate_handle(script, [file["name"], list(file["buffer"])])})


def downloaded(page, action):
    """The name and the content of the file that `action` saves."""
    with page.expect_download() as waiting:
        action()
    return waiting.value.suggested_filename, waiting.value.path().read_bytes()


def pictures(page, count=1):
    """What each pane shows once it has loaded, as RGBA, without the empty margins."""
    expect(page.locator('.stage:not([aria-busy]) > figure[aria-busy="false"]')).to_have_count(count)
    addresses = page.locator(".pane canvas").evaluate_all("all => all.map((canvas) => canvas.toDataURL())")
    images = [Image.open(BytesIO(base64.b64decode(address.partition(",")[2]))) for address in addresses]
    return [np.asarray(image.crop(image.getbbox()), float) for image in images]


def set_contrast(page, black, white):
    for name, value in (("Black value", black), ("White value", white)):
        role(page, "spinbutton", name).fill(str(value))
        page.keyboard.press("Enter")


def assert_shows(picture, array, black=0, white=1):
    """The picture is the array in grey, or in colour if it has three channels last."""
    expected = 255 * np.clip((array - black) / (white - black), 0, 1)
    np.testing.assert_allclose(picture[..., :3], np.atleast_3d(expected) * np.ones(3), atol=1)


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"Tab does not reach {target}")
