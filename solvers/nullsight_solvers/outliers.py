"""Hot pixels, cosmic rays and zingers: samples sharper than the instrument can draw.

Inverting a blur spreads each into rings, and back-projection into a streak, so they are left out of the fit.
"""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from nullsight_core.problem import Geometry, stages
from nullsight_solvers.operators import as_tensor

# Deviations of the noise past what the kernel can draw: fewer find fainter faults, and take noise for them.
_DEVIATIONS = 5.0
# How many times sharper than the kernel a sample must be: less finds fainter faults, and takes stars for them.
_MARGIN = 2.5
# A sinogram has no kernel. A thin wire is as sharp as this, beside the same wire in the next projections.
_SHARPEST_TRACE = 4.0
# More than this share are the signal's own texture, or a blur that is given too wide.
_LARGEST_SHARE = 0.05
# At unit scale, for a picture with no noise.
_FAINTEST = 0.01


def find_outliers(geometry: Geometry, y: Tensor, observed: Tensor, sigma: Tensor | float) -> Tensor | None:
    """Where they are, if there are any. Neighbours lie in one plane, as a camera's faults are in every plane."""
    last = geometry.stages[-1] if geometry.stages else None
    if isinstance(last, stages.Filter) and max(last.factor) == 1:
        sharpness = _sharpness(as_tensor(last.kernel, y.device)[None])
    elif isinstance(last, stages.Rays):
        sharpness = _SHARPEST_TRACE
    else:
        return None  # a single bright sample may be the signal, and nothing spreads it
    # A quick test first: hardly any sample passes it.
    sides = y.roll(1, -1) + y.roll(-1, -1)
    places = torch.nonzero(((y - sides / 2).abs_() > _DEVIATIONS * sigma) & (observed > 0))
    if not len(places):
        return None
    known = torch.where(observed > 0, y, torch.nan)
    (excess, contrast), wider = _stand_out(known, places), _stand_out(known, places, 2)[1]
    noise = sigma[*places.T] if isinstance(sigma, Tensor) else sigma
    # The contrast of a flat spot is mostly noise, and needs no margin.
    drawn = sharpness * (_MARGIN * (contrast - 2 * noise).clamp_min(0) + 2 * noise + _FAINTEST)
    # A true peak may have a level ring round it, but not a level field.
    is_fault = (excess > _DEVIATIONS * noise + drawn) & (excess > wider)
    if not 0 < int(is_fault.sum()) <= _LARGEST_SHARE * y.numel():
        return None
    found = torch.zeros_like(y, dtype=torch.bool)
    found[*places[is_fault].T] = True
    return found


def _sharpness(kernel: Tensor) -> float:
    """The most that any bright part of a point's image stands out, over the contrast round it."""
    kernel = functional.pad(kernel, (2, 2, 2, 2) if kernel.ndim > 2 else (2, 2))
    excess, contrast = _stand_out(kernel, torch.nonzero(kernel > 0.2 * kernel.max()))
    return max(float((excess / (contrast + 1e-6 * kernel.max())).max()), 1.5)


def _stand_out(y: Tensor, places: Tensor, distance: int = 1) -> tuple[Tensor, Tensor]:
    """How far each place is from its neighbours' median, and their range without the two extremes."""
    is_line = y.ndim == 2 or y.shape[-2] == 1
    shifts = (
        [(-3,), (-2,), (-1,), (1,), (2,), (3,)] if is_line else [s for s in product((-1, 0, 1), repeat=2) if any(s)]
    )
    offsets = torch.tensor([(0,) * (y.ndim - len(shift)) + shift for shift in shifts], device=y.device)
    near, last = places[:, None] + distance * offsets, torch.tensor(y.shape, device=y.device) - 1
    values = y[*near.clamp(0 * last, last).unbind(-1)]
    values = torch.where(((near >= 0) & (near <= last)).all(-1), values, torch.nan).sort(1).values
    count = values.isfinite().sum(1, keepdim=True)
    # With few neighbours, as at the frame's edge, the extremes are needed.
    spare = (count > 5).long()
    low, middle, high = (values.gather(1, at.clamp_min(0))[:, 0] for at in (spare, count // 2, count - 1 - spare))
    return torch.where(count[:, 0] > 2, (y[*places.T] - middle).abs(), 0), high - low
