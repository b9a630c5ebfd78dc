"""How long a large result takes to open in the console: python benchmarks/console.py

It is timed in headless Chromium, from the click in the job list until the measurement and the result are both
drawn. Each result is opened twice: each time in a new browser context.
"""

import os
import shutil
import statistics
import tempfile
from pathlib import Path

import click
import numpy as np
from playwright.sync_api import Browser, sync_playwright
from skimage import data

from nullsight import Client, Identity, Noise
from nullsight.cli.service import running_service

TIMED_CLICK = """(link) => new Promise((resolve) => {
    const start = performance.now();
    link.click();
    const check = () => document.querySelector('.pane[aria-busy="false"]')
        ? resolve((performance.now() - start) / 1000) : requestAnimationFrame(check);
    check();
})"""


def seconds_to_open(browser: Browser, url: str, key: str, job_id: str, density: int) -> float:
    with browser.new_context(viewport={"width": 1920, "height": 1080}, device_scale_factor=density) as context:
        page = context.new_page()
        page.goto(f"{url}/#key={key}")
        page.get_by_role("link", name="Jobs").click()
        return page.locator(f'[href$="{job_id}"]').evaluate(TIMED_CLICK)


@click.command(help=__doc__)
@click.option("--side", type=click.IntRange(min=2048), default=4096, show_default=True)
@click.option("--results", type=click.IntRange(min=1), default=5, show_default=True)
@click.option("--density", type=click.IntRange(1, 3), default=1, show_default=True, help="Screen pixels to a CSS one.")
def main(side: int, results: int, density: int) -> None:
    image = np.pad(data.camera(), (0, side - 512), "symmetric")
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service(Path(folder)) as (url, key),
        Client(url, key) as client,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        stored = client.upload(image)
        jobs = [client.submit(stored, Identity(noise=Noise(sigma=0)), method="pseudoinverse") for _ in range(results)]
        for job in jobs:
            job.wait()
        times = [[seconds_to_open(browser, url, key, job.id, density) for _ in range(2)] for job in jobs]
    for name, seconds in zip(("first", "again"), zip(*times, strict=True), strict=True):
        click.echo(f"{name}: median {statistics.median(seconds):.2f} s, from {min(seconds):.2f} to {max(seconds):.2f}")
    click.echo(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
