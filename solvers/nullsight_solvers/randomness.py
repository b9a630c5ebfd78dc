"""Every random number of a job, from its seed."""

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
