"""Every random number of a job, from its seed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


class Random:
    """Draws on the device that will use the numbers, and never touches torch's global generator."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device = device
        self.generator = torch.Generator(device).manual_seed(seed)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def signs(self, *shape: int) -> Tensor:
        return (self.uniform(*shape) < 0.5) * 2.0 - 1


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Make a GPU add in a fixed order, as a processor does, so that a seed gives one result."""
    before = torch.are_deterministic_algorithms_enabled()
    if device.type != "cuda" or before:
        yield
        return
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
