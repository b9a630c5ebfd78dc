"""What a notebook shows: a result's figure and scores, and a bar while a job runs. IPython is never required."""

import base64
import sys
from collections.abc import Callable
from html import escape

from nullsight_core.schemas import Report
from nullsight_core.schemas.jobs import JobInfo


def scores(report: Report) -> dict[str, str]:
    """The scores that the report has, as text."""
    psnr = report.psnr
    rows = [
        ("PSNR", psnr and psnr.full, "{:.2f} dB"),
        ("PSNR in the range", psnr and psnr.range, "{:.2f} dB"),
        ("PSNR in the kernel", psnr and psnr.kernel, "{:.2f} dB"),
        ("SSIM", report.ssim, "{:.3f}"),
        ("held-out prediction", report.heldout_psnr, "{:.2f} dB"),
        ("signal measured", report.measured_fraction, "{:.1%}"),
        ("noise σ", report.noise.sigma, "{:.3g}"),
    ]
    return {label: form.format(value) for label, value, form in rows if value is not None}


def result_html(report: Report, figure: bytes | None) -> str:
    """The scores are text as well as part of the figure, so that they can be copied and searched."""
    shown = scores(report)
    heads = "".join(f"<th>{label}</th>" for label in ("method", *shown))
    cells = "".join(f"<td>{escape(text)}</td>" for text in (report.method, *shown.values()))
    findings = "".join(f"<li>{escape(finding.message)}</li>" for finding in report.findings)
    picture = "<p>The server did not give the figure.</p>"
    if figure:
        source = f"data:image/png;base64,{base64.b64encode(figure).decode()}"
        picture = f'<img src="{source}" alt="The measurement, the result and their spectra" style="max-width:100%">'
    return f"<div>{picture}<table><tr>{heads}</tr><tr>{cells}</tr></table><ul>{findings}</ul></div>"


def progress_html(job: JobInfo) -> str:
    fraction = 1.0 if job.status == "succeeded" else job.progress.fraction if job.progress else 0.0
    caption = job.progress.stage if job.progress and job.status == "running" else job.status
    return f'<progress value="{fraction:.3f}" style="width:20em"></progress> {fraction:.0%} · {escape(caption)}'


def progress_bar(job: JobInfo) -> Callable[[JobInfo], None] | None:
    """In a notebook, show a bar and return what redraws it. Anywhere else, None."""
    ipython = sys.modules.get("IPython")
    if job.ended or ipython is None or not hasattr(ipython.get_ipython(), "kernel"):  # a terminal has no kernel
        return None
    from IPython.display import HTML, display

    shown = progress_html(job)
    handle = display(HTML(shown), display_id=True)

    def redraw(job: JobInfo) -> None:
        nonlocal shown
        if (html := progress_html(job)) != shown:
            handle.update(HTML(shown := html))

    return redraw
