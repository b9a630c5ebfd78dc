"""Figures 4, 7 and B: results in colour, over their spectra."""

import numpy as np

from benchmarks.papers import plots, single
from benchmarks.papers.damage import DAMAGES
from benchmarks.papers.spectra import power_plane, radial_power
from benchmarks.papers.study import Study, middle
from nullsight_core.schemas import Array
from nullsight_solvers.diagnostics.scores import decibels

_DECIBELS = (-60.0, 0.0)
_METHODS = ["cdl", "dip", "wavelet", "tv"]
# Cycles per pixel past which the paper's blur leaves about a thousandth of the power.
_FINE = 0.3


def figure(task: str, level: float, noise: float, study: Study) -> plots.Page:
    rows = study.sweep(task, single.show, task=task, level=level, noise=noise, method=_METHODS)
    truth = study.flowers(rows[0]["side"], is_grey=False)
    measured = DAMAGES[task](truth.shape[-1], level, noise).measure(truth)
    images = {"truth": truth, "measurement": middle(measured, truth.shape[-1])}
    for row in rows:
        image = np.array(row["image"])
        row["psnr"] = decibels(1, float(np.mean((image.clip(0, 1) - truth) ** 2)))
        row["fine_power_over_truth"] = _fine_power(image) - _fine_power(truth)
        images[f"{row['method']}, {row['psnr']:.1f} dB"] = image
    panels = [
        [plots.picture(name, image.transpose(1, 2, 0)) for name, image in images.items()],
        [plots.picture("", power_plane(image), _DECIBELS, "magma") for image in images.values()],
    ]
    return plots.Page(f"{task.capitalize()} with noise of {noise}, and spectra over 60 dB", rows, panels, (2.3, 2.4))


def _fine_power(image: Array) -> float:
    frequency, power = map(np.array, radial_power(image))
    return float(power[frequency > _FINE].mean())
