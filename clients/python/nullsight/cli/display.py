"""What a command shows: a progress bar on stderr, and the scores on stdout."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from nullsight_core.schemas import Progress, Report
from nullsight_core.schemas.models import ModelCard
from nullsight_core.schemas.report import CurvePoint

_STEPS = 200


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """Yield what moves the bar. Nothing is drawn unless stderr is a terminal."""
    with click.progressbar(
        [""] * _STEPS,
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
        show_eta=False,
        item_show_func=lambda stage: stage,
    ) as bar:
        yield lambda progress: bar.update(round(progress.fraction * _STEPS) - bar.pos, _caption(progress))
        bar.update(_STEPS - bar.pos, "done")


def print_report(report: Report) -> None:
    work = f"{report.iterations} iterations in {report.seconds:.3g} s on {report.device}"
    lines = {"method": f"{report.method}, {work}"}
    if psnr := report.psnr:
        lines["PSNR"] = f"{_decibels(psnr.full)} (range {_decibels(psnr.range)}, kernel {_decibels(psnr.kernel)})"
    if report.ssim is not None:
        lines["SSIM"] = f"{report.ssim:.3f}"
    if report.heldout_psnr is not None:
        lines["held-out"] = f"{_decibels(report.heldout_psnr)} on samples left out of the fit"
    lines["measured"] = f"{report.measured_fraction:.1%} of the signal"
    lines["noise"] = f"{report.noise.sigma:.3g} ({'estimated' if report.noise.estimated else 'given'})"
    for label, text in [*lines.items(), *(("note", finding.message) for finding in report.findings)]:
        print_line(label, text)


def print_card(card: ModelCard) -> None:
    print_line("method", f"{card.method}, {card.steps} steps in {card.seconds:.0f} s")
    print_line("data", f"{card.measurements} measurements through {len(card.operators)} operator(s)")
    if card.curve:
        print_line("last", _losses(card.curve[-1]))
    for finding in card.findings:
        print_line("note", finding.message)


def warn_of_no_atoms(report: Report, path: Path) -> None:
    click.echo(f"Warning: {report.method} learned no atoms, so {path} was not written", err=True)


def print_line(label: str, text: object) -> None:
    click.echo(f"{label:<10}{text}")


def _caption(progress: Progress) -> str:
    return f"step {progress.iteration}, {_losses(progress.curve[-1])}" if progress.curve else progress.stage


def _losses(point: CurvePoint) -> str:
    return f"loss {point.loss:.3g}" + ("" if point.validation is None else f", validation {point.validation:.3g}")


def _decibels(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f} dB"
