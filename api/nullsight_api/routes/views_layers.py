"""A job's arrays as pictures: which there are, one plane of one, and one tile of that."""

import math
import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from nullsight_api.routes.views_cache import Cache
from nullsight_api.routes.views_mapping import open_result
from nullsight_core.problem import Problem, Result, build_problem, calibrate, resolve
from nullsight_core.schemas import Array, InputError, parse_operator
from nullsight_core.schemas.jobs import JobInfo, ReconstructionRequest
from nullsight_core.store import ConflictError, NotFoundError, Store

LayerName: TypeAlias = Literal["measurement", "result", "range", "kernel", "residual", "reference", "error"]
Component: TypeAlias = Literal["magnitude", "phase"]

TILE = 512
MAX_RESIDUAL = 2**26  # samples; it is computed within the request, at several times its own size
_SAMPLES = 2**17  # enough for a percentile


@dataclass(frozen=True)
class Layer:
    """`array`, or `array` less `minus`, which is subtracted only where someone looks."""

    axes: str
    array: Array
    minus: Array | None = None

    @property
    def picture_axes(self) -> str:
        """The axes down and across. A sinogram shows its angles, and a vector is one row."""
        spatial = [letter for letter in "ZYAX" if letter in self.axes]
        wide = [letter for letter in spatial if self.array.shape[self.axes.index(letter)] > 1]
        return "".join((wide or spatial)[-2:])

    def plane(self, at: str) -> "Layer":
        """As (channel, row, column), and a view of the same memory. `at` is like "Z12,C1"."""
        chosen, picture = self._choose(at), self.picture_axes
        sizes = dict(zip(self.axes, self.array.shape, strict=True))
        kept = ("C" if sizes.get("C") == 3 and "C" not in chosen else "") + picture
        index = tuple(slice(None) if letter in kept else chosen.get(letter, 0) for letter in self.axes)
        left = [letter for letter in self.axes if letter in kept]
        new = [axis for axis, lacking in enumerate(("C" not in kept, len(picture) == 1)) if lacking]

        def cut(array: Array) -> Array:
            return np.expand_dims(array[index].transpose([left.index(letter) for letter in kept]), new)

        return Layer("CYX", cut(self.array), None if self.minus is None else cut(self.minus))

    def values(self, region: tuple[slice, ...], component: Component) -> Array:
        values = self.array[region] if self.minus is None else self.array[region] - self.minus[region]
        if np.iscomplexobj(values):
            values = np.abs(values) if component == "magnitude" else np.angle(values)
        return values.astype(np.float32, copy=False)

    def _choose(self, at: str) -> dict[str, int]:
        chosen = {letter: int(number) for letter, number in re.findall(r"([A-Z])([0-9]+)", at)}
        for letter, number in chosen.items():
            if letter not in self.axes or letter in self.picture_axes:
                raise InputError(f"at: {letter} is not an axis to step along; this layer has {self.axes}")
            if number >= (size := self.array.shape[self.axes.index(letter)]):
                raise InputError(f"at: {letter} runs from 0 to {size - 1}")
        return chosen


def limits(plane: Layer, component: Component) -> tuple[float, float]:
    """Black and white, set so that a few hot pixels do not darken the rest."""
    step = math.ceil(math.sqrt(plane.array.size / _SAMPLES)) | 1  # odd, or it could see only a mask's holes
    for stride, share in ((step, 0.1), (1, 0)):
        values = plane.values((slice(None), *[slice(None, None, stride)] * 2), component)
        values = values[np.isfinite(values)]
        low, high = np.percentile(values, (share, 100 - share)).tolist() if values.size else (0.0, 0.0)
        if high > low:
            break
    return low, high


def tile(plane: Layer, level: int, row: int, column: int, component: Component) -> Array:
    """Each value is the mean of the finite ones in a block of 2^level pixels a side."""
    block, (_, height, width) = 2**level, plane.array.shape
    span = TILE * block
    if row * span >= height or column * span >= width:
        last = f"{(height - 1) // span} and {(width - 1) // span}"
        raise NotFoundError(f"at level {level}, the last row and column are {last}")
    region = (slice(None), slice(row * span, (row + 1) * span), slice(column * span, (column + 1) * span))
    values = plane.values(region, component)
    if level == 0:
        return values
    if component == "phase":  # angles have no mean
        return values[:, ::block, ::block]
    with np.errstate(invalid="ignore", over="ignore"):
        counts = np.outer(*(np.diff([*range(0, size, block), size]) for size in values.shape[1:]))
        means = _block_sums(values, block) / counts
        if not np.isfinite(means).all():
            finite = np.isfinite(values)
            means = _block_sums(np.where(finite, values, 0), block) / _block_sums(finite.astype(np.float32), block)
    return means.astype(np.float32)


def _block_sums(values: Array, block: int) -> Array:
    """Whole rows are added first, which is several times faster than a reduction over short axes."""
    for _ in range(2):
        sums = values[:, ::block].copy()
        for offset in range(1, min(block, values.shape[1])):
            rows = values[:, offset::block]
            sums[:, : rows.shape[1]] += rows
        values = sums.swapaxes(1, 2)
    return values


def _size_of(held: Result | Layer) -> int:
    return sum(value.nbytes for value in vars(held).values() if isinstance(value, np.ndarray))


# A job's arrays never change, and each request has first found the job in its own project.
_CACHE: Cache[Result | Layer] = Cache(capacity=2**29, idle=120, size_of=_size_of)


def layer_names(store: Store, job: JobInfo) -> list[LayerName]:
    scored: list[LayerName] = ["reference", "error"] if store.jobs.report(job).psnr else []
    return ["measurement", "result", "range", "kernel", "residual", *scored]


def result_of(store: Store, job: JobInfo) -> Result:
    result = _CACHE.get((job.id, job.status), lambda: open_result(store, job))
    assert isinstance(result, Result)
    return result


def layer_of(store: Store, job: JobInfo, name: LayerName) -> Layer:
    if name in ("residual", "reference"):
        make = _residual if name == "residual" else _reference
        layer = _CACHE.get((job.id, job.status, name), lambda: make(store, job))
        assert isinstance(layer, Layer)
        return layer
    result = result_of(store, job)
    axes, image = result.report.axes, result.image
    if name == "error":
        reference = layer_of(store, job, "reference").array
        return Layer(axes, image if np.iscomplexobj(reference) or np.isrealobj(image) else np.abs(image), reference)
    if name == "kernel":
        return Layer(axes, image, result.range_part)
    return Layer(axes, {"measurement": result.backprojection, "result": image, "range": result.range_part}[name])


def _problem(store: Store, job: JobInfo) -> Problem:
    request, read = ReconstructionRequest.model_validate(job.request), store.blobs.read_file
    spec = resolve(parse_operator(request.operator), read)
    reference = read(request.reference) if request.reference else None
    return build_problem(read(request.measurement), spec, request.recipe(), reference)


def _reference(store: Store, job: JobInfo) -> Layer:
    if "reference" not in layer_names(store, job):
        raise NotFoundError("the job was given no reference")
    problem = _problem(store, job)
    assert problem.reference is not None
    return Layer(problem.geometry.signal.axes, problem.geometry.signal.unpack(problem.reference))


def _residual(store: Store, job: JobInfo) -> Layer:
    from nullsight_api.routes.views_residual import residual  # SciPy would slow the server's start

    image = result_of(store, job).image
    if image.size > MAX_RESIDUAL or (problem := _problem(store, job)).measurement.size > MAX_RESIDUAL:
        raise ConflictError(f"a residual is computed only for jobs of up to {MAX_RESIDUAL:,} samples")
    return Layer(problem.geometry.measured.axes, residual(calibrate(problem), image))
