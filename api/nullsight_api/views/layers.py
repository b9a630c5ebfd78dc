"""The layers of a job: its arrays, and what follows from them."""

from typing import Literal, TypeAlias

import numpy as np

from nullsight_api.views.cache import Cache
from nullsight_api.views.mapping import open_result
from nullsight_api.views.planes import Layer
from nullsight_core.problem import Problem, Result, build_problem, calibrate, resolve
from nullsight_core.schemas import parse_operator
from nullsight_core.schemas.jobs import JobInfo, ReconstructionRequest
from nullsight_core.store import ConflictError, NotFoundError, Store

LayerName: TypeAlias = Literal["measurement", "result", "range", "kernel", "residual", "reference", "error"]

MAX_RESIDUAL = 2**26  # samples; it is computed within the request, at several times its own size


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
        make = _residual if name == "residual" else read_reference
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


def read_reference(store: Store, job: JobInfo) -> Layer:
    """As it was scored: a larger scene is cropped to the result's frame."""
    if "reference" not in layer_names(store, job):
        raise NotFoundError("the job was given no reference")
    problem = _problem(store, job)
    assert problem.reference is not None
    return Layer(problem.geometry.signal.axes, problem.geometry.signal.unpack(problem.reference))


def _residual(store: Store, job: JobInfo) -> Layer:
    from nullsight_api.views.residual import residual  # SciPy would slow the server's start

    image = result_of(store, job).image
    if image.size > MAX_RESIDUAL or (problem := _problem(store, job)).measurement.size > MAX_RESIDUAL:
        raise ConflictError(f"a residual is computed only for jobs of up to {MAX_RESIDUAL:,} samples")
    return Layer(problem.geometry.measured.axes, residual(calibrate(problem), image))
