"""From a beamline's counts to line integrals, and where its axis of rotation is."""

import numpy as np

from nullsight_core.problem.axes import Layout
from nullsight_core.problem.plan import steps_of
from nullsight_core.schemas import Array, InputError, OperatorSpec, Radon

# The share of the detector, at each end, that sees only air.
_AIR = 0.02
# More projections and slices steady the centre, at a cost that grows as the cube of the first.
_MOST_ANGLES, _MOST_SLICES = 180, 8
# Harmonics past a frequency's limit that an object still reaches, since Bessel functions end softly.
_SPARE_HARMONICS = 3
# With more of the half turn missing, a projection's mirror image has no neighbour to agree with.
_WIDEST_GAP = np.pi / 9
# The centre is looked for in steps of one part in so many of a pixel.
_STEPS_PER_PIXEL = 20


def beam(spec: OperatorSpec, layout: Layout) -> tuple[Array, Array] | None:
    """The mean flat and dark, packed to broadcast against the measurement, if the spec has flats."""
    step = next((step for step in steps_of(spec) if isinstance(step, Radon)), None)
    if step is None or step.flats is None:
        return None
    flat = _mean_frame(np.asarray(step.flats), layout, "flats")
    dark = np.zeros_like(flat) if step.darks is None else _mean_frame(np.asarray(step.darks), layout, "darks")
    if (flat > dark).mean() < 0.5:
        raise InputError("operator.flats: are no brighter than the darks over most of the detector")
    return flat, dark


def attenuation(counts: Array, flat: Array, dark: Array) -> Array:
    """Beer and Lambert's law. NaN at a dead pixel, and where no light came through."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(flat > dark, -np.log((counts - dark) / (flat - dark)), np.nan)


def air_level(sinogram: Array, observed: Array) -> float:
    """What the detector's ends read: not zero, if the beam has drifted since the flats."""
    columns = np.flatnonzero(observed.any(0))
    count = max(round(_AIR * len(columns)), 1)
    ends = np.concatenate([columns[:count], columns[-count:]])
    return float(np.median(sinogram[:, ends][observed[:, ends]]))


def find_center(values: Array, observed: Array, angles: Array) -> float:
    """The column about which the projections and their mirror images form one consistent sinogram.

    At the detector frequency ω, an object of radius R has no angular harmonic past ωR (Rattey and Lindgren 1981).
    The centre leaves the least energy there (Vo et al. 2014). Least squares lets the angles be any, and few.
    """
    width = values.shape[-1]
    sinograms, observed = values.reshape(-1, len(angles), width), observed.reshape(-1, len(angles), width)
    slices = np.argsort(sinograms.std(2).mean(1))[-_MOST_SLICES:]
    picked = np.argsort(angles)[np.unique(np.linspace(0, len(angles) - 1, _MOST_ANGLES).round().astype(int))]
    lines = _bridged(sinograms[slices][:, picked], observed[slices][:, picked])
    turn = np.sort(angles % np.pi)
    if np.diff(turn, append=turn[0] + np.pi).max() > max(_WIDEST_GAP, 2 * np.log(len(turn)) * np.pi / len(turn)):
        return _center_of_orbit(lines, angles[picked])
    # The slope is as consistent as the sinogram, and is blind to a beam that drifts between projections.
    slopes = np.diff(lines) / (np.abs(lines).max() or 1)
    count, length = len(picked), 4 * width
    spectra = np.fft.rfft(slopes, length)
    basis = _harmonics(np.concatenate([angles[picked], angles[picked] + np.pi]))
    cross = np.zeros(spectra.shape[-1], complex)
    for index in range(1, len(cross)):
        first = 2 * round(np.pi * index * width / length + _SPARE_HARMONICS) + 1
        if first > 2 * count - 2:
            break
        direct = spectra[..., index] @ basis[:count, first:]
        mirrored = -spectra[..., index].conj() @ basis[count:, first:]
        cross[index] = (direct * mirrored.conj()).sum()
    # Moving the origin to c turns the direct part by ωc, and the mirrored part back by as much.
    misfit = np.fft.irfft(cross, length * _STEPS_PER_PIXEL // 2)[: (width - 2) * _STEPS_PER_PIXEL]
    return float(misfit.argmin() / _STEPS_PER_PIXEL + 0.5) if misfit.any() else float(width // 2)


def _center_of_orbit(lines: Array, angles: Array) -> float:
    """The object's centre of mass circles the axis. This needs no half turn, but all of the object in view."""
    sinogram, width = lines.sum(0), lines.shape[-1]
    sinogram = sinogram - air_level(sinogram, np.ones(sinogram.shape, bool))
    orbit = sinogram.sum(1)[:, None] * np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], 1)
    offset = np.linalg.lstsq(orbit, sinogram @ (np.arange(width) - width // 2), rcond=None)[0][0]
    return float(np.clip(width // 2 + offset, 0, width - 1).round(2))


def _mean_frame(frames: Array, layout: Layout, field: str) -> Array:
    """Frames are stacked where the measurement has its angles, or there is just one."""
    for full in (layout, layout.without("NT")):
        at, frame = full.axes.index("A"), full.without("A").shape
        stack = np.expand_dims(frames, at) if frames.shape == frame else frames
        if stack.shape[:at] + stack.shape[at + 1 :] == frame and stack.ndim == len(full.shape):
            single = layout.with_spatial((1, layout.spatial[1]))
            shape = [size if letter in full.axes else 1 for letter, size in zip(single.axes, single.shape, strict=True)]
            return single.pack(stack.mean(at, np.float64).astype(np.float32).reshape(shape))
    raise InputError(f"operator.{field}: shape {frames.shape} is not one or more frames of shape {frame}")


def _bridged(lines: Array, observed: Array) -> Array:
    """With straight lines across each projection's holes."""
    lines, columns = lines.astype(np.float64), np.arange(lines.shape[-1])
    for index in map(tuple, np.argwhere(observed.any(-1) & ~observed.all(-1))):
        lines[index] = np.interp(columns, columns[observed[index]], lines[index][observed[index]])
    return lines


def _harmonics(angles: Array) -> Array:
    """An orthonormal basis whose first 2n + 1 columns span the harmonics up to n."""
    column = np.arange(len(angles))
    return np.linalg.qr(np.cos(np.outer(angles, (column + 1) // 2) - np.pi / 2 * (column % 2)))[0]
