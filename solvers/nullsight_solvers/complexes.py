"""The solvers' tensors are real. A complex channel is two: its real part, then its imaginary."""

import numpy as np
import torch
from torch import Tensor

from nullsight_core.schemas import Array


def split_complex(values: Array) -> Array:
    """(channel, *spatial) with each complex channel as two real ones."""
    if not np.iscomplexobj(values):
        return values
    return np.stack([values.real, values.imag], 1).reshape(-1, *values.shape[1:])


def join_complex(channels: Array) -> Array:
    return channels[::2] + 1j * channels[1::2]


def to_complex(x: Tensor, dimensions: int) -> Tensor:
    """Join each pair of channels into a complex one."""
    return torch.complex(*x.unflatten(-dimensions - 1, (-1, 2)).unbind(-dimensions - 1))


def to_channels(x: Tensor, dimensions: int) -> Tensor:
    return torch.stack([x.real, x.imag], -dimensions - 1).flatten(-dimensions - 2, -dimensions - 1)
