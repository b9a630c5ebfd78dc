"""Deblur large inputs, and compare tiled results with whole ones on sizes where both fit.

python -m benchmarks.large

Each run has a process of its own, whose peak memory includes the libraries and the scene. "At borders" is the PSNR
within a few samples of where the tiled run's tiles meet, which a seam would lower.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from scipy import ndimage
from skimage import color, data

from benchmarks.timing import Stopwatch
from nullsight_core.problem import build_problem
from nullsight_core.schemas import Array, Blur, MethodName, Recipe

_BLUR, _NOISE = 1.5, 0.02
_BORDER = 3
_PLENTY = 2**40


@dataclass(frozen=True)
class Case:
    method: MethodName
    shape: tuple[int, ...]
    memory: int | None = None
    """Small enough to force tiles, in a case that is also solved whole."""


CASES = {
    "tv-image": Case("tv", (4096, 4096)),
    "tv-stack": Case("tv", (64, 512, 512)),
    "auto-image": Case("auto", (2048, 2048)),
    "tv-image-both": Case("tv", (1024, 1024), 70_000_000),
    "tv-stack-both": Case("tv", (32, 256, 256), 300_000_000),
    "auto-image-both": Case("auto", (640, 640), 200_000_000),
}


def scene(shape: tuple[int, ...]) -> Array:
    """A mosaic of unlike photographs, so that the tiles differ; or a stack of cells with soft edges."""
    if len(shape) == 3:
        field = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(shape, np.float32), 4)
        return 0.5 + 0.4 * np.tanh(4 * (field / field.std() - 0.8))
    camera, astronaut, cell = data.camera() / 255, color.rgb2gray(data.astronaut()), data.cell()[:512, :512] / 255
    mosaic = np.block([[camera, cell], [astronaut, camera.T]]).astype(np.float32)
    return mosaic[np.ix_(*((np.arange(size) + 150) % len(mosaic) for size in shape))]


def run(case: Case, memory: int | None, output: Path | None) -> str:
    from nullsight_solvers import reconstruct

    clean, spec = scene(case.shape), Blur(sigma=_BLUR)
    measurement = ndimage.gaussian_filter(clean, _BLUR)
    measurement += _NOISE * np.random.default_rng(1).standard_normal(case.shape, np.float32)
    recipe = Recipe(method=case.method, axes="ZYX"[-len(case.shape) :])
    with Stopwatch() as watch:
        result = reconstruct(measurement, spec, recipe, device="cpu", memory=memory)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if output:
        np.save(output, result.image)
    error = (result.image - clean) ** 2
    borders = _borders(measurement, spec, recipe, case.memory)
    whole, near = (-10 * np.log10(part.mean(dtype=np.float64)) for part in (error, error[borders]))
    return (
        f"{result.report.tiles:3} tiles {watch.cpu:5.0f} CPU s {peak / 1e9:5.2f} GB "
        f"{whole:6.2f} dB, {near:.2f} at borders"
    )


def _borders(measurement: Array, spec: Blur, recipe: Recipe, memory: int | None) -> Array:
    import torch

    from nullsight_solvers.planning import plan_tiles

    near = np.zeros(measurement.shape, bool)
    for tile in plan_tiles(build_problem(measurement, spec, recipe), recipe, torch.device("cpu"), memory):
        for axis, (start, _) in enumerate(tile):
            if start:
                near.swapaxes(0, axis)[start - _BORDER : start + _BORDER] = True
    return near


@click.command(help=__doc__)
@click.option("--case", "names", type=click.Choice(list(CASES)), multiple=True, help="Only this; may be repeated.")
@click.option("--output", type=click.Path(exists=True, file_okay=False, path_type=Path), help="A folder for results.")
def main(names: tuple[str, ...], output: Path | None) -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in names or CASES:
            case = CASES[name]
            for label, memory in {name: case.memory, **({f"{name}-whole": _PLENTY} if case.memory else {})}.items():
                line = pool.submit(run, case, memory, output and output / f"{label}.npy").result()
                click.echo(f"{label:22}{'×'.join(map(str, case.shape)):12}{line}")


if __name__ == "__main__":
    main()
