"""From the items' solutions to the result and its report."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from time import monotonic
from typing import Any

import numpy as np
import torch

from nullsight_core.problem import Problem, Result, digest
from nullsight_core.problem.coils import calibration_box
from nullsight_core.problem.plan import steps_of
from nullsight_core.schemas import Array, Finding, Mri, Noise, OperatorSpec, Radon, Recipe, Report, Spectra
from nullsight_core.schemas.report import NoiseLevel, Provenance
from nullsight_solvers.complexes import split_complex
from nullsight_solvers.diagnostics import scores
from nullsight_solvers.diagnostics.findings import far_from_data, find, misfit_findings, noise_findings
from nullsight_solvers.diagnostics.spectra import Rings
from nullsight_solvers.driver import Driver, SolverError
from nullsight_solvers.operators import as_tensor
from nullsight_solvers.solution import Solution

_DEADLINE = Finding(code="deadline", message="The time limit ended the run; this is the best iterate until then.")


@dataclass(frozen=True)
class Request:
    """The inputs as they came."""

    measurement: Array
    spec: OperatorSpec
    recipe: Recipe
    reference: Array | None
    device: torch.device


def assemble(request: Request, problem: Problem, solutions: list[Solution], driver: Driver) -> Result:
    recipe, signal, reference = request.recipe, problem.geometry.signal, problem.reference
    image = np.stack([solution.image for solution in solutions])
    if not np.isfinite(image).all():
        raise SolverError("the result is too large for float32; scale the measurement down")
    if problem.geometry.is_image:
        samples = np.where(problem.observed, problem.measurement, np.nan).astype(image.dtype)
        backprojection = problem.geometry.onto_signal(samples)
    else:
        backprojection = np.stack([solution.first_guess for solution in solutions if solution.first_guess is not None])

    def project(x: Array) -> Array:
        return np.stack([solution.project(part) for solution, part in zip(solutions, x, strict=True)])

    def mean(values: list[float]) -> float:
        return float(np.mean(values))

    range_part = project(image).astype(image.dtype)
    fraction = mean([solution.range.projection.fraction for solution in solutions])
    cutoff = mean([solution.range.projection.cutoff for solution in solutions])
    spectra = _spectra(solutions, backprojection, image, reference)
    far = far_from_data(problem)
    image[far] = range_part[far] = np.nan
    coverage = torch.stack([solution.range.coverage for solution in solutions]).mean(0).tolist()
    noise_ratio = mean([solution.noise_ratio for solution in solutions])
    findings = list(find(problem, far, dict(zip(spectra.frequency, coverage, strict=True)), noise_ratio))
    noise = _noise(request.spec, solutions)
    findings += noise_findings(noise, sum(solution.outliers for solution in solutions))
    findings += misfit_findings(max(solution.misfit for solution in solutions))

    psnr = snr = ssim = None
    if reference is not None:
        peak = recipe.peak or scores.peak_of(reference)
        psnr, snr = scores.subspace_scores(image, reference, peak, project, fraction)
        ssim = scores.ssim(image, reference, peak)
    parameters = [solution.parameters for solution in solutions]
    converged = all(solution.converged for solution in solutions)
    report = Report(
        method=recipe.method,
        parameters=parameters[0] if len(parameters) == 1 or signal.sliced else {"items": parameters},
        noise=noise,
        calibration=_calibration(request.spec, problem),
        tiles=solutions[0].tiles,
        axes=signal.axes,
        psnr=psnr,
        snr=snr,
        ssim=ssim,
        heldout_psnr=_heldout_psnr(request, problem, solutions),
        measured_fraction=fraction,
        range_cutoff=cutoff,
        spectra=spectra,
        findings=[*findings, _DEADLINE] if driver.timed_out else findings,
        stop_reason="deadline" if driver.timed_out else "converged" if converged else "iterations",
        iterations=driver.iterations,
        device=str(request.device),
        provenance=_provenance(request),
        seconds=monotonic() - driver.started,
    )
    atoms = [solution.atoms for solution in solutions if solution.atoms is not None]
    images = (signal.unpack(x) for x in (image, range_part, backprojection))
    return Result(next(images), next(images), next(images), report, np.concatenate(atoms) if atoms else None)


def _noise(spec: OperatorSpec, solutions: list[Solution]) -> NoiseLevel:
    """The mean over the items."""
    rows = []
    for model in (solution.noise for solution in solutions):
        growth = (
            (model.growth.least**0.5, model.growth.gain, model.growth.origin) if model.growth else (model.sigma, 0, 0)
        )
        rows.append((*growth, max(model.correlation.neighbours) if model.correlation else 0))
    fields = dict(zip(("sigma", "gain", "origin", "correlation"), np.mean(rows, 0).tolist(), strict=True))
    given = spec.noise.model_dump() if isinstance(spec.noise, Noise) else {}
    return NoiseLevel(**fields | given, estimated=not given)


def _calibration(spec: OperatorSpec, problem: Problem) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if isinstance(problem.background, np.ndarray):
        found["background"] = problem.background.squeeze().tolist()
    for step in steps_of(spec):
        if isinstance(step, Radon) and step.center == "estimate" and problem.geometry.rays:
            found["center"] = problem.geometry.rays.center
        if isinstance(step, Mri) and problem.geometry.coils and not isinstance(step.coil_maps, np.ndarray):
            found["coil_calibration"] = [part.stop - part.start for part in calibration_box(problem.observed[0].all(0))]
    return found


def _heldout_psnr(request: Request, problem: Problem, solutions: list[Solution]) -> float | None:
    errors = [solution.heldout_error for solution in solutions if solution.heldout_error is not None]
    if not errors:
        return None
    given = (
        problem.measurement
        if problem.is_absorption
        else problem.geometry.measured.pack(np.asarray(request.measurement))
    )
    return scores.decibels(
        (request.recipe.peak or scores.peak_of(given[problem.observed])) ** 2, float(np.mean(errors))
    )


def _spectra(solutions: list[Solution], backprojection: Array, image: Array, reference: Array | None) -> Spectra:
    rings = Rings(image.shape[2:], solutions[0].range.device)

    def power(x: Array) -> list[float]:
        planes = x.reshape(-1, *x.shape[2:]).astype(np.result_type(x, np.float32))
        planes[~np.isfinite(planes)] = 0
        size = float(np.abs(planes).max()) or 1.0
        channels = split_complex(planes / size)
        gain = size**2 * len(channels) / len(planes)
        return (rings.power(as_tensor(channels, rings.device)) * gain).tolist()

    return Spectra(
        frequency=rings.frequency.tolist(),
        measurement=power(backprojection),
        reconstruction=power(image),
        reference=None if reference is None else power(reference),
        transfer=torch.stack([solution.range.transfer for solution in solutions]).mean(0).tolist(),
    )


def _provenance(request: Request) -> Provenance:
    inputs = {"measurement": digest(np.asarray(request.measurement))}
    if request.reference is not None:
        inputs["reference"] = digest(np.asarray(request.reference))
    operator = request.spec.map_arrays(lambda _, array: f"sha256:{digest(np.asarray(array))}")
    return Provenance(
        inputs=inputs,
        operator=operator.model_dump(mode="json"),
        recipe=request.recipe.model_dump(mode="json"),
        seed=request.recipe.seed,
        versions=_versions(),
    )


@cache
def _versions() -> dict[str, str]:
    return {"nullsight": version("nullsight"), "numpy": np.__version__, "torch": str(torch.__version__)}
