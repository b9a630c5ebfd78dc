"""A small AmbientGAN (Bora, Price and Dimakis 2018), the poster's baseline for inpainting.

A critic learns to tell real measurements from measurements of generated pictures. The poster does not say how its
GAN reconstructs. Here the generator is MOI's own network f: its estimate x = f(y, A) is measured through another
operator for the critic, with a least-squares loss, and ‖Ax − y‖² ties it to y.
"""

import torch
from torch import Tensor, nn

from nullsight_solvers.batches import Batch
from nullsight_solvers.networks.layers import Convolution
from nullsight_solvers.randomness import Random
from nullsight_solvers.training.learners import Learner, Turn
from nullsight_solvers.training.losses import consistency

_WIDTH, _RATE = 24, 1e-3
# Of the critic's verdict against the misfit: more fills holes sooner, and disturbs the pixels that were seen.
_ADVERSARIAL = 0.1


class AmbientGan:
    """The loss of the learner's network. Each call also takes one step on the critic."""

    def __init__(self, learner: Learner, device: torch.device) -> None:
        self.learner, random = learner, Random(1, device)
        self.critic = nn.Sequential(
            *(Convolution(2, _WIDTH, (5, 5), random, 2), nn.LeakyReLU(0.2)),
            *(Convolution(_WIDTH, _WIDTH, (3, 3), random, 2), nn.LeakyReLU(0.2)),
            Convolution(_WIDTH, 1, (3, 3), random),
        )
        self.optimiser = torch.optim.Adam(self.critic.parameters(), _RATE, betas=(0.5, 0.99))

    def __call__(self, turn: Turn) -> Tensor:
        own, other = (self.learner.draw(turn).batch for _ in range(2))
        x = self.learner.network(own)
        fake = other.forward(x)
        self.optimiser.zero_grad()
        (self._doubt(other.y, other, 1) + self._doubt(fake.detach(), other, 0)).backward()
        self.optimiser.step()
        return consistency(x, own) + _ADVERSARIAL * self._doubt(fake, other, 1)

    def _doubt(self, y: Tensor, batch: Batch, label: float) -> Tensor:
        """How far the critic is from giving these measurements that label. It is told the mask."""
        return (self.critic(torch.cat([y, batch.observed], 1)) - label).square().mean()
