"""Multi-operator imaging (Tachella, Chen and Davies 2022): train a network f from measurements to signals.

The poster's loss is ‖y − A f(y, A)‖² + ‖f(Aₛx, Aₛ) − x‖², with x = f(y, A) and another operator Aₛ. Its first
term learns the noise, and its second is slow to start. So the default takes splitting for the first, and adds the
second once the estimates are worth copying, with x held fixed and moved by a symmetry (Chen et al. 2021).
"""

from dataclasses import replace
from math import pi, prod

import torch
from torch import Tensor

from nullsight_core.schemas.training import MoiTraining
from nullsight_solvers.batches import Batch
from nullsight_solvers.training import losses, symmetry
from nullsight_solvers.training.learners import Learner, Turn
from nullsight_solvers.training.pool import Sample

# The largest signal that goes to a perceptron unasked.
_LARGEST_WHOLE = 4096
# Stages of an unrolled network: a mask needs few, since it mixes nothing.
_STAGES, _STAGES_FOR_MASKS = 4, 2
# The width and the learning rate, for a U-Net and for a perceptron.
_SIZES = {"default": ((24, 7e-3), (256, 2e-3)), "paper": ((64, 5e-4), (1000, 2e-4))}
# Undamped weights outgrow their steps, and learning stalls; more damping forgets sooner.
_DECAY = 7.0
# When the second term starts, and its share of the steps.
_START, _SHARE = 0.15, 0.7
# An estimate is shrunk by a factor in this range, which moves its well measured band up to the finest scale.
_ZOOM = (0.5, 1.0)


class Moi(Learner):
    def __init__(self, turn: Turn, options: MoiTraining) -> None:
        geometry = turn.pool.shelves[0].geometry
        self.is_dense = geometry.is_dense
        self.is_image = geometry.is_image
        network = options.network or self._usual_network(turn, options.preset)
        is_residual = options.preset == "paper" and network != "unrolled"
        width, self.rate = _SIZES["paper" if is_residual else "default"][network == "mlp"]
        kind = "residual" if is_residual else "passing" if network == "mlp" else "unrolled"
        count = 1 if is_residual or network == "unet" else _STAGES if geometry.stages else _STAGES_FOR_MASKS
        self.decay = _DECAY if kind == "unrolled" else 0.0
        super().__init__(turn, options, network == "mlp", kind=kind, width=options.width or width, stages=count)

    def _usual_network(self, turn: Turn, preset: str) -> str:
        """A convolution assumes that shifts change nothing. That is no safe guess for a matrix's bare vector, nor
        when it alone would fill a kernel that no measurement can check."""
        shape = turn.survey.shape or ()
        fits = self.is_dense and shape and prod(shape) <= _LARGEST_WHOLE
        if fits and (preset == "paper" or len(shape) == 1 or not turn.survey.analysis.learnable):
            return "mlp"
        return "unet" if preset == "paper" and self.is_image else "unrolled"

    def estimate(self, batch: Batch) -> Tensor:
        return self.network(batch)

    def loss(self, turn: Turn) -> Tensor:
        sample = self.draw(turn)
        if self.options.loss == "supervised":
            return losses.supervised(self.network, sample)
        if self.options.loss == "splitting":
            return losses.splitting(self.network, sample.batch, turn.random)
        if self.is_paper:
            x, other = self.network(sample.batch), turn.pool.draw(turn.rng, self.side, items=len(sample.batch.y)).batch
            moved = symmetry.shift_into(x, other.operator.signal_shape[1:], turn.rng)
            again = self.network(replace(other, y=other.forward(moved)))
            return losses.consistency(x, sample.batch) + (again - moved).square().mean()
        if turn.fraction > _START and turn.rng.random() < _SHARE:
            return losses.equivariance(self.network, self.imagine(turn, sample), sample, turn.random)
        # A blurred picture's neighbours give a held-out sample away, and the holes would only mislead.
        return losses.splitting(self.network, sample.batch, turn.random, not sample.batch.is_blurred)

    @torch.no_grad()
    def imagine(self, turn: Turn, like: Sample) -> Tensor:
        """Signals that the operator of `like` could have measured: estimates of others, moved by symmetries."""
        shape, count, rng = like.batch.operator.signal_shape[1:], len(like.batch.y), turn.rng
        zoom = 1 if self.is_dense else rng.uniform(*_ZOOM)
        is_turned = not self.is_image and not self.is_dense and len(shape) > 1
        # A turned picture must be whole, and then one is enough for all the windows.
        source = turn.pool.draw(rng, int(max(shape) / zoom) + 1, items=1 if is_turned else count)
        x = self.network(source.batch)[:, :, *source.frame]
        if self.is_dense:
            return symmetry.shift_into(x, shape, rng)
        x = symmetry.shrink(x, zoom) if zoom < 1 else x
        views = (symmetry.rotate(x, rng.uniform(-pi, pi)) for _ in range(count)) if is_turned else [x]
        return torch.cat([symmetry.shift_into(symmetry.reflect(view, rng), shape, rng) for view in views])
