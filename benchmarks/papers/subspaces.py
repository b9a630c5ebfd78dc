"""Figures 3, 6 and C to F: quality in the operator's range and in its kernel, as the damage grows."""

from types import ModuleType
from typing import Any

from benchmarks.papers import plots, plugged, single
from benchmarks.papers.damage import SPACES
from benchmarks.papers.study import Row, Study, levels, where

# The paper's "20 dB": a tenth of a photograph's deviation.
_MILD_NOISE = 0.02
_AXES = {"inpainting": ("share of pixels kept", "PSNR (dB)"), "deblurring": ("σ of the blur", "SNR (dB)")}


def at_mild_noise(task: str, study: Study) -> plots.Page:
    top, bottom = (_sweep(study, task, methods, noise=_MILD_NOISE) for methods in (single, plugged))
    panels = [_panels(task, top, "one picture"), _panels(task, bottom, "plug-and-play")]
    return plots.Page(f"{task.capitalize()}, with noise of {_MILD_NOISE}", top + bottom, panels)


def at_every_noise(task: str, methods: ModuleType, study: Study) -> plots.Page:
    rows = _sweep(study, task, methods)
    panels = [_panels(task, where(rows, noise=noise), f"noise {noise}") for noise in levels(rows, "noise")]
    return plots.Page(task.capitalize(), rows, panels)


def _sweep(study: Study, task: str, methods: ModuleType, **changes: Any) -> list[Row]:
    return study.sweep(f"{task}_pnp" if methods is plugged else task, methods.score, task=task, **changes)


def _panels(task: str, rows: list[Row], name: str) -> list[plots.Panel]:
    return [
        plots.lines(f"{space}, {name}", *_AXES[task], plots.curves(rows, "level", space, "method"), space == "full")
        for space in SPACES
    ]
