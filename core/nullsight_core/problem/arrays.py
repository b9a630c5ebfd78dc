"""The arrays of a spec: fetched, hashed and checked, before any measurement is in sight."""

import hashlib
from collections.abc import Callable

import numpy as np

from nullsight_core.schemas import Array, InputError, OperatorSpec


def resolve(spec: OperatorSpec, load: Callable[[str], Array]) -> OperatorSpec:
    """Replace each name of an array in the spec by `load(name)`."""

    def fetch(field: str, value: Array | str) -> Array:
        try:
            return load(value) if isinstance(value, str) else value
        except InputError as error:
            raise InputError(f"operator.{field}: {error}") from None

    return spec.map_arrays(fetch)


def digest(array: Array) -> str:
    """SHA-256 of the type, shape and values, whatever file or memory layout they came in."""
    plain = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    hasher = hashlib.sha256(f"{plain.dtype.str}{plain.shape}".encode())
    hasher.update(plain.reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()


def numbers(value: object, field: str) -> Array:
    """The value as a non-empty numeric array."""
    if isinstance(value, str):
        raise InputError(f"{field}: expected an array, not the name {value!r}")
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise InputError(f"{field}: expected numbers, not {array.dtype}")
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{field}: expected an array with samples in it, not shape {array.shape}")
    return array


def finite_reals(value: object, field: str) -> Array:
    array = numbers(value, field)
    if np.iscomplexobj(array):
        raise InputError(f"{field}: must be real, not complex")
    if not np.isfinite(array).all():
        raise InputError(f"{field}: holds NaN or infinite values")
    return array


def read_kernel(value: object) -> Array:
    kernel = _grey(finite_reals(value, "operator.kernel")).astype(np.float64)
    if sum(size > 1 for size in kernel.shape) > 3:
        raise InputError(f"operator.kernel: shape {kernel.shape} has more than three dimensions")
    return kernel


def unit_sum(kernel: Array) -> Array:
    total = kernel.sum()
    if total <= 1e-6 * np.abs(kernel).sum():
        raise InputError(f"operator.kernel: sums to {total:.3g}, but a blur's kernel has a positive sum")
    return kernel / total


def read_angles(value: object, unit: str) -> Array:
    """In radians."""
    angles = np.atleast_1d(finite_reals(value, "operator.angles").squeeze()).astype(np.float64)
    if angles.ndim != 1:
        raise InputError(f"operator.angles: expected one list of angles, not shape {angles.shape}")
    span = np.ptp(angles)
    if unit == "deg" and len(angles) > 7 and span <= 2.001 * np.pi:
        raise InputError(f"operator.angles: span only {span:.3g} degrees; if they are radians, set angle_unit to 'rad'")
    return np.radians(angles) if unit == "deg" else angles


def read_mask(value: object) -> Array:
    """True where observed."""
    mask = finite_reals(value, "operator.mask")
    observed = mask != 0
    if not observed.any():
        raise InputError("operator.mask: is zero everywhere, so no sample is observed")
    if ((mask != mask.flat[observed.argmax()]) & observed).any():
        levels = np.unique(mask)
        shown = ", ".join(f"{level:g}" for level in levels[:6]) + (", ..." if len(levels) > 6 else "")
        raise InputError(f"operator.mask: must hold zero and one other value, but holds {shown}")
    return observed


def _grey(array: Array) -> Array:
    """Undo the three equal channels that image editors give a grey picture."""
    is_picture = array.ndim == 3 and array.shape[-1] == 3 and array.dtype.kind == "u"
    return array[..., 0] if is_picture and (array == array[..., :1]).all() else array
