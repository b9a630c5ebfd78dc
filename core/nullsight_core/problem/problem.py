"""A measurement and its operator, checked against each other."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nullsight_core.problem.arrays import numbers
from nullsight_core.problem.axes import Layout
from nullsight_core.problem.coils import calibration_box
from nullsight_core.problem.geometry import Geometry, fit_to_measurement
from nullsight_core.problem.plan import steps_of
from nullsight_core.problem.tomography import attenuation, beam
from nullsight_core.schemas import Array, InputError, Mri, Noise, OperatorSpec, Recipe

# Results are float32, and a deconvolution may overshoot the measurement.
_LARGEST_VALUE = 1e36
# Centred k-space has its power in the middle; this much more in the corners is no accident.
_CORNER_POWER = 10


@dataclass(frozen=True, eq=False)
class Problem:
    """Arrays are packed as (item, channel, *spatial)."""

    geometry: Geometry
    measurement: Array
    """Floating point, less a given background, and zero where it is not observed. Raw CT counts are their −log."""
    observed: Array
    missing: Array
    """Where the input was NaN or infinite, or has no logarithm."""
    reference: Array | None
    """In the type that it came in, since that decides the peak."""
    background: Array | Literal["estimate"] | None = None
    """Once `calibrate` has estimated it, as (item, channel). It is still in a picture, and gone from a sinogram."""
    is_absorption: bool = False
    """Whether the measurement is the −log of a transmission."""


def build_problem(
    measurement: Array, spec: OperatorSpec, recipe: Recipe | None = None, reference: Array | None = None
) -> Problem:
    """Check everything that can be checked without solving, and raise `InputError` for the first fault."""
    measurement = numbers(measurement, "measurement")
    geometry = fit_to_measurement(spec, measurement.shape, recipe.axes if recipe else None)
    values = geometry.measured.pack(measurement).astype(np.result_type(measurement.dtype, np.float32))
    levels = beam(spec, geometry.measured)
    if levels:
        values = attenuation(values, *levels)
    missing = ~np.isfinite(values)
    values[missing] = 0
    observed = geometry.sampled & ~missing
    if any(isinstance(step, Mri) and step.mask is None for step in steps_of(spec)) and values.any():
        observed &= (values != 0).any(1, keepdims=True)
    _check_observed(values, observed)
    _check_estimates(spec, geometry, values, observed)
    values = np.where(observed, values - (0 if spec.background == "estimate" else spec.background), 0)
    if np.abs(values).max() > _LARGEST_VALUE:
        raise InputError(f"measurement: holds values beyond {_LARGEST_VALUE:g}, too large for a float32 result")
    if geometry.is_fourier:
        _check_k_space(values)
    background = spec.background if spec.background == "estimate" else None
    return Problem(geometry, values, observed, missing, _pack_reference(reference, geometry), background, bool(levels))


def _check_estimates(spec: OperatorSpec, geometry: Geometry, values: Array, observed: Array) -> None:
    is_complex = np.iscomplexobj(values)
    if geometry.rays and is_complex:
        raise InputError("measurement: a sinogram must be real, but this array is complex")
    if spec.background == "estimate" and (is_complex or not (geometry.is_image or geometry.rays)):
        raise InputError("operator.background: can be estimated only in a real picture or a sinogram; give a number")
    if isinstance(spec.noise, Noise) and spec.noise.gain and (is_complex or not geometry.is_image):
        raise InputError("operator.noise.gain: applies only to a measurement that is a real picture")
    if geometry.rays and geometry.rays.center == "estimate" and min(geometry.measured.spatial) < 8:
        raise InputError("operator.center: an estimate needs at least 8 angles and 8 detector columns; give a number")
    if geometry.coils and geometry.coils.maps is None:
        for item in observed:
            calibration_box(item.all(0))


def _check_observed(values: Array, observed: Array) -> None:
    empty = ~observed.reshape(*observed.shape[:2], -1).any(-1)
    if empty.any():
        item, channel = np.argwhere(empty)[0]
        where = "" if empty.all() else f" in item {item}, channel {channel}"
        raise InputError(f"measurement: no sample is observed{where}; all are NaN, infinite or masked")
    if not values.any(where=observed) and values.any():
        raise InputError(
            "operator.mask: looks inverted, since the samples that it marks are all zero and its holes "
            "hold the data; non-zero means observed"
        )


def _check_k_space(values: Array) -> None:
    if not np.iscomplexobj(values):
        raise InputError("measurement: k-space must be complex, but this array is real")
    power = (np.abs(values / (np.abs(values).max() or 1)) ** 2).sum((0, 1))
    middle = tuple(slice(size // 2 - size // 8, size // 2 + size // 8 + 1) for size in power.shape)
    if min(power.shape) >= 8 and np.fft.fftshift(power)[middle].sum() > _CORNER_POWER * power[middle].sum():
        raise InputError(
            "measurement: this k-space has its peak in the corner, but the mri operator takes it centred; "
            "apply fftshift to it and to its mask"
        )


def _pack_reference(reference: Array | None, geometry: Geometry) -> Array | None:
    if reference is None:
        return None
    reference = numbers(reference, "reference")
    if not np.isfinite(reference).any():
        raise InputError("reference: has no finite value")
    signal, (scene, frame) = geometry.signal, geometry.scene
    given = reference.squeeze().shape
    if given == tuple(size for size in signal.shape if size > 1):
        return signal.pack(reference.reshape(signal.shape))
    # The clean image that `simulate` was given is larger than the frame.
    if reference.ndim == len(scene.shape):
        clean = Layout(scene.axes, reference.shape, scene.sliced)
        spare = np.subtract(clean.spatial, scene.spatial)
        block = np.array(signal.spatial) // geometry.measured.spatial if geometry.is_image else 1
        if (
            clean.without(scene.spatial_axes) == scene.without(scene.spatial_axes)
            and ((spare >= 0) & (spare < block)).all()
        ):
            return clean.pack(reference)[:, :, *frame]
    raise InputError(f"reference: shape {reference.shape} does not match the result's {signal.shape}")
