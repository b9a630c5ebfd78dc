"""Multi-operator imaging (Tachella, Chen and Davies 2022): train a network f from measurements to signals.

The poster's loss is ‖y − A f(y, A)‖² + ‖f(Aₛx, Aₛ) − x‖², with x = f(y, A) and another operator Aₛ. Its first
term learns the noise, and its second is slow to start. So the default takes splitting for the first, and adds the
second once the estimates are worth copying, with x held fixed and moved by a symmetry (Chen et al. 2021).
"""

from math import pi, prod

import torch
from torch import Tensor

from nullsight_core.problem import stages
from nullsight_core.schemas.training import MoiTraining
from nullsight_solvers.batches import Batch
from nullsight_solvers.training import losses, symmetry
from nullsight_solvers.training.learners import Learner, Turn
from nullsight_solvers.training.pool import Sample

# Through a matrix, a signal up to this size goes to a perceptron: neighbouring pixels have nothing special there.
_LARGEST_WHOLE = 4096
# Steps of the unrolled network: a mask needs few, since its operator mixes nothing.
_STAGES, _STAGES_FOR_MASKS = 4, 2
_WIDTH, _WHOLE_WIDTH = 24, 384
_PAPER_WIDTH, _PAPER_WHOLE_WIDTH = 64, 1000
_RATE, _WHOLE_RATE, _PAPER_RATE = 4e-3, 1e-3, 2e-4
# When the second term starts, its share of the steps, and its weight.
_START, _SHARE, _WEIGHT = 0.1, 0.5, 1.0
# An estimate is shrunk by a factor in this range, which moves its well measured band up to the finest scale.
_ZOOM = (0.5, 1.0)


class Moi(Learner):
    def __init__(self, turn: Turn, options: MoiTraining) -> None:
        geometry, shape = turn.pool.shelves[0].geometry, turn.survey.shape
        self.is_dense = any(isinstance(stage, stages.Dense) for stage in geometry.stages)
        self.only_masks, self.is_image = not geometry.stages, geometry.is_image
        is_small = self.is_dense and shape is not None and prod(shape) <= _LARGEST_WHOLE
        is_paper, network = options.preset == "paper", options.network or "unrolled"
        if is_paper and not options.network and not geometry.is_fourier:
            network = "mlp" if is_small else "unet"
        is_whole = network == "mlp" or (network == "unrolled" and is_small)
        is_residual = is_paper and network != "unrolled"
        widths = (_PAPER_WIDTH, _PAPER_WHOLE_WIDTH) if is_residual else (_WIDTH, _WHOLE_WIDTH)
        steps = 1 if network != "unrolled" else _STAGES_FOR_MASKS if self.only_masks else _STAGES
        kind = "residual" if is_residual else "unrolled"
        super().__init__(turn, options, is_whole, kind=kind, width=widths[is_whole], stages=steps)
        self.rate = _PAPER_RATE if is_paper else _WHOLE_RATE if is_whole else _RATE

    def estimate(self, batch: Batch) -> Tensor:
        return self.network(batch)

    def loss(self, turn: Turn) -> Tensor:
        sample = self.draw(turn)
        if self.options.loss == "supervised":
            return losses.supervised(self.network, sample)
        if self.options.loss == "splitting":
            return losses.splitting(self.network, sample.batch, turn.random)
        if self.is_paper:
            x, other = self.network(sample.batch), turn.pool.draw(turn.rng, self.side, items=len(sample.batch.y))
            x_other = symmetry.shift_into(x, other.batch.operator.signal_shape[1:], turn.rng)
            return losses.consistency(x, sample.batch) + losses.equivariance(self.network, x_other, other, None)
        if turn.fraction > _START and turn.rng.random() < _SHARE:
            return _WEIGHT * losses.equivariance(self.network, self.imagine(turn, sample), sample, turn.random)
        # A blurred picture's neighbours give a held-out sample away, and the holes would only mislead.
        return losses.splitting(self.network, sample.batch, turn.random, not losses.is_blurred(sample.batch))

    @torch.no_grad()
    def imagine(self, turn: Turn, like: Sample) -> Tensor:
        """Signals that the operator of `like` could have measured: estimates of others, moved by symmetries."""
        shape, rng = like.batch.operator.signal_shape[1:], turn.rng
        zoom = rng.uniform(*_ZOOM) if self.is_image or turn.survey.analysis.symmetry == "scale" else 1
        source = turn.pool.draw(rng, int(max(shape) / zoom) + 1, items=len(like.batch.y))
        x = self.network(source.batch)[:, :, *source.frame]
        if self.design.signal_shape and self.is_dense:
            return x
        if not self.is_image and len(shape) > 1:
            x = symmetry.rotate(x, rng.uniform(-pi, pi))
        return symmetry.shift_into(symmetry.reflect(symmetry.shrink(x, zoom) if zoom < 1 else x, rng), shape, rng)
