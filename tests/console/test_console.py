"""The console in Chromium: signing in, submitting, following jobs, and the stored things."""

import json
import re
from io import BytesIO

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from playwright.sync_api import expect

from nullsight import Blur, Mask
from nullsight.cli import main
from tests.service.cards import model_file

from .browsing import HOSTILE, downloaded, drop, npy_file, pictures, role, tab_to, visit


def choose(page, label, *files):
    page.locator(f'input[type=file][aria-label="{label}"]').set_input_files(files)


def run_fast(page, method):
    role(page, "combobox", "Method").select_option(method)
    role(page, "radio", "Fast").check()
    role(page, "button", "Run").click()


def shown_job(page, client):
    expect(role(page, "region", "Scores")).to_be_visible()
    return client.job(page.url.rpartition("/")[2])


def test_from_a_dropped_file_to_a_download(page, client, photo):
    assert "key" not in page.url
    drop(page, page.get_by_text("Drop files here"), npy_file("frame.npy", photo.blurred))
    page.get_by_text("Reference and axes").click()
    choose(page, "Reference", npy_file("frame.npy", photo.clean))
    role(page, "combobox", "Kind").select_option("blur")
    choose(page, "Kernel file", npy_file("frame.npy", photo.psf))  # three files of one name stay apart
    run_fast(page, "cdl")

    result = shown_job(page, client).result()
    same = client.reconstruct(photo.blurred, Blur(kernel=photo.psf), reference=photo.clean, method="cdl", effort="fast")
    np.testing.assert_array_equal(result.image, same.image)
    expect(role(page, "region", "Scores")).to_contain_text(f"{same.report.psnr.full:.2f} dB")
    expect(role(page, "region", "Spectra").locator("path")).to_have_count(4)
    expect(role(page, "region", "Learned atoms").get_by_role("img")).to_have_count(len(result.atoms))

    role(page, "combobox", "Format").select_option("tiff")
    name, content = downloaded(page, role(page, "button", "Download").click)
    assert name == "frame-reconstructed.tiff"
    np.testing.assert_array_equal(tifffile.imread(BytesIO(content)), result.image)
    role(page, "combobox", "Image").select_option("kernel")
    content = downloaded(page, role(page, "button", "Download").click)[1]
    np.testing.assert_array_equal(tifffile.imread(BytesIO(content)), result.kernel_part)
    assert json.loads(downloaded(page, role(page, "button", "Report").click)[1])["method"] == "cdl"


def test_an_error_names_its_field_and_loses_nothing(page, service, client, photo):
    before, alert, sigma = service.stored(), page.get_by_role("alert"), role(page, "textbox", "Sigma")
    role(page, "button", "Run").click()
    expect(alert).to_have_text("measurement: choose a file first.")
    choose(page, "Measurement", npy_file("frame.npy", photo.blurred))
    role(page, "combobox", "Kind").select_option("blur")
    for typed, cause in [("1,5", "write a decimal with a point"), ("-2", "greater than or equal to 0")]:
        sigma.fill(typed)
        run_fast(page, "pseudoinverse")
        expect(alert).to_contain_text(cause)
        expect(alert).to_be_in_viewport()
        expect(sigma).to_be_focused()
        expect(sigma).to_have_attribute("aria-invalid", "true")
    assert service.stored() == before

    sigma.fill("1, 0.5")
    choose(
        page, "Measurement", {"name": "cut.npy", "mimeType": "", "buffer": npy_file("", photo.clean)["buffer"][:300]}
    )
    page.keyboard.press("Enter")
    expect(alert).to_contain_text("(in cut.npy; the 1 before it are queued)")
    expect(page.locator(".files .name")).to_have_text(["cut.npy"])
    assert next(client.jobs()).info.request["operator"]["sigma"] == [1, 0.5]


def test_a_file_over_the_limit_gets_the_servers_reason(page, tmp_path):
    np.save(tmp_path / "large.npy", np.zeros((2048, 2048)))
    choose(page, "Measurement", tmp_path / "large.npy")
    role(page, "button", "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("over this server's limit")


def test_it_works_from_the_keyboard(visitor, service, client, photo):
    page, press = visitor, visitor.keyboard.press
    page.goto("/")
    expect(page.get_by_label("Key")).to_be_focused()
    page.keyboard.insert_text(service.key)
    press("Enter")
    expect(role(page, "heading", "Reconstruct")).to_be_focused()
    with page.expect_file_chooser() as chooser:
        tab_to(page, page.locator("[name=measurement]"))
        press("Space")
    chooser.value.set_files(npy_file("frame.npy", photo.blurred))
    tab_to(page, role(page, "combobox", "Method"))
    press("t")
    tab_to(page, role(page, "radio", "Balanced"))
    press("ArrowLeft")
    tab_to(page, role(page, "button", "Run"))
    press("Enter")

    job = shown_job(page, client)
    assert (job.info.request["method"], job.info.request["effort"]) == ("tv", "fast")
    pictures(page)
    tab_to(page, page.get_by_role("application"))
    press("1")
    press("+")
    expect(page.get_by_label("Zoom", exact=True)).to_have_text("141%")
    press("Tab")
    press("ArrowRight")
    expect(role(page, "slider", "Divider")).to_have_attribute("aria-valuenow", "55")
    tab_to(page, role(page, "button", "Download"))
    np.testing.assert_array_equal(np.load(BytesIO(downloaded(page, lambda: press("Enter"))[1])), job.result().image)

    tab_to(page, role(page, "button", "Delete"))
    press("Enter")
    expect(role(page, "button", "Keep")).to_be_focused()
    press("Tab")
    press("Enter")
    expect(role(page, "heading", "Jobs")).to_be_focused()
    assert job.id not in [other.id for other in client.jobs()]


def test_hostile_names_stay_text_and_fit_a_phone(page, client, photo, tmp_path):
    name, spec = f"{HOSTILE} {'W' * 60}", Blur(sigma=0.6)
    operator = client.add_operator(spec, f"{name} /../?#%41")
    (tmp_path / "model").write_bytes(model_file(spec, findings=[{"code": "x", "message": f"{HOSTILE}."}]))
    model = client.upload_model(tmp_path / "model", name)
    page.set_viewport_size({"width": 360, "height": 740})

    def check(text):
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator('main img[src="x"]').count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    visit(page, "#/operators", "Operators")
    check(operator.name)
    role(page, "link", operator.name).click()
    check("Sparsity")
    check(f"{name}@1")
    role(page, "link", "Reconstruct with it").click()
    choose(page, "Measurement", npy_file(f"{name}.npy", photo.blurred))
    check(operator.name)
    run_fast(page, "pseudoinverse")
    job = shown_job(page, client)
    assert job.info.request["operator"]["sigma"] == [0.6]
    check(f"{name}.npy")
    assert re.fullmatch(r"[\w .+-]+", downloaded(page, role(page, "button", "Download").click)[0])
    for address, heading in [("jobs", "Jobs"), (f"compare/{job.id}", "Comparison"), ("models", "Models")]:
        visit(page, f"#/{address}", heading)
        check(name)
    visit(page, f"#/models/{model.id}", f"{name}@1")
    check(f"{HOSTILE}.")
    visit(page, "#/operator/%3Cimg%20src=x%3E", "Not found")
    check("<img src=x>")


def test_the_list_follows_a_job_and_cancels_it(page, client, endless):
    visit(page, "#/jobs", "Jobs")
    row = page.get_by_role("row").filter(has=page.locator(f'[href$="{endless.id}"]'))
    expect(row.get_by_role("progressbar")).to_be_visible()
    expect(row.get_by_alt_text("The current iterate")).to_have_js_property("naturalWidth", 40)
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_have_text("The server is out of reach.")
    page.context.set_offline(False)
    waiting = client.submit(np.eye(8), method="pseudoinverse")
    expect(page.get_by_role("row").nth(1)).to_contain_text("Queued")
    expect(page.get_by_text("out of reach")).to_have_count(0)
    role(row, "button", "Cancel").click()
    expect(row).to_contain_text("Cancelled")
    assert endless.refresh().status == "cancelled"
    expect(page.get_by_role("row").nth(1)).to_contain_text("Succeeded")
    role(page, "radio", "Cancelled").check()
    expect(page.locator(f'[href$="{waiting.id}"]')).to_have_count(0)
    expect(row).to_be_visible()


def test_a_failed_job_says_why(page, client, photo, tmp_path):
    (tmp_path / "model").write_bytes(model_file(Blur(sigma=0.7)))  # its weights do not fill its network
    model = client.upload_model(tmp_path / "model", "hollow")
    job = client.submit(photo.blurred, Blur(sigma=0.7), method="moi", model=model)
    visit(page, f"#/jobs/{job.id}", "measurement.npy")
    expect(role(page, "heading", "The job failed")).to_be_visible()
    expect(page.locator("main")).to_contain_text(job.wait().info.error.message, ignore_case=True)


def test_an_operator_is_stored_analysed_and_shows_its_model_with_its_curves(page, client):
    masks = np.stack([np.eye(16, dtype=bool), ~np.eye(16, dtype=bool)])
    client.add_operator(Mask(mask=masks[0]), "diagonal")
    visit(page, "#/operators/new", "New operator")
    role(page, "textbox", "Name").fill("the rest")
    role(page, "combobox", "Kind").select_option("mask")
    choose(page, "Mask file", npy_file("mask.npy", masks[1]))
    role(page, "button", "Store").click()
    expect(role(page, "region", "Analysis")).to_contain_text("Unseen16pixels")
    role(page, "checkbox", "diagonal").check()
    role(page, "button", "Analyse").click()
    expect(role(page, "region", "Analysis")).to_contain_text("Unseen0pixels")

    stack = np.random.default_rng(0).random((6, 16, 16), np.float32).cumsum(-1) * masks[1]
    groups = [{"operator": "the rest", "measurements": stack, "axes": "NYX"}]
    job = client.submit_training(groups, options={"steps": 3}, name="learned")
    visit(page, f"#/jobs/{job.id}", "learned")
    expect(role(page, "link", "Open the model")).to_be_visible()
    visit(page, "#/operator/the%20rest", "the rest")
    role(page, "link", "learned@1").click()
    path = role(page, "region", "Training loss").locator("path").get_attribute("d")
    assert path.count("L") + 1 == len(job.result().card.curve)

    listed = [CliRunner().invoke(main, ["models", *more]).output for more in ([], ["--json"])]
    head, first, *_ = listed[0].splitlines()
    assert head.index("NAME") == first.index("learned@1")
    assert json.loads(listed[1])[0] == job.result().model_dump(mode="json")


def test_a_chain_is_made_from_the_form(page, client, photo):
    choose(page, "Measurement", npy_file("frame.npy", photo.blurred))
    role(page, "combobox", "Kind").select_option("chain")
    role(page, "textbox", "Kernel").fill("[[1, 2], [3, 4]]")
    role(page, "combobox", "Step").nth(1).select_option("downsample")
    role(page, "textbox", "Factor").fill("2")
    page.get_by_text("Noise and calibration").click()
    role(page, "textbox", "Noise sigma").fill("1e-2")
    run_fast(page, "pseudoinverse")
    spec = shown_job(page, client).info.request["operator"]
    assert [step["kind"] for step in spec["steps"]] == ["blur", "downsample"]
    assert (spec["steps"][1]["factor"], spec["noise"]["sigma"]) == ([2], 0.01)


@pytest.mark.parametrize("key", ["wrong", "wr%C3%B6ng%E2%80%9C", "%"])
def test_a_bad_link_says_so_and_shows_no_data(visitor, key):
    visitor.goto(f"/#key={key}")
    expect(visitor.locator(".toast")).to_contain_text("That link did not sign you in.")
    expect(role(visitor, "heading", "Sign in")).to_be_visible()
    assert "key" not in visitor.url


def test_a_key_is_shared_by_tabs_and_kept_only_on_request(page, service):
    kept = "Object.values(localStorage).concat(Object.values(sessionStorage))"
    other = page.context.new_page()
    other.goto("/#/models")
    expect(role(other, "heading", "Models")).to_be_visible()
    assert other.evaluate("localStorage.length") == 0
    role(page, "button", "Sign out").click()
    for tab in (page, other):
        expect(role(tab, "heading", "Sign in")).to_be_visible()
        assert tab.evaluate(kept) == []
    other.close()

    page.get_by_label("Key").fill("wrong")
    role(page, "button", "Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("does not know that key")
    page.get_by_label("Key").fill(service.key)
    page.get_by_label("Stay signed in").check()
    role(page, "button", "Sign in").click()
    expect(role(page, "heading", "Reconstruct")).to_be_visible()
    assert page.evaluate("Object.values(localStorage)") == [service.key]

    page.evaluate("sessionStorage.clear(); localStorage.setItem('nullsight-key', 'revoked')")
    page.reload()
    expect(page.get_by_text("no longer accepts your key")).to_be_visible()
    assert page.evaluate(kept) == []
