"""A denoiser D for plug-and-play, trained without a clean image.

The paper's preset is equation 9 of "Where prior learning can and can't work in unsupervised inverse problems": a
DnCNN that minimises ‖A(D(y + ε) − y)‖², and so learns nothing of the operator's kernel. The default first trains
a small reconstruction network. Its estimates, moved by symmetries, then stand in for clean images.
"""

from math import log

from torch import Tensor

from nullsight_core.schemas.training import MoiTraining, TrainingOptions
from nullsight_solvers.batches import Batch, each
from nullsight_solvers.training import losses
from nullsight_solvers.training.learners import Learner, Turn
from nullsight_solvers.training.moi import Moi

_WIDTH, _PAPER_WIDTH, _PAPER_LAYERS = 32, 64, 17
_RATE, _PAPER_RATE = 4e-3, 1e-3
# The share of the budget that trains the reconstruction network.
_TEACHING = 0.3
# The noise levels, at unit scale, that the plug-and-play loop goes through.
_LEVELS = (0.03, 0.8)
# A short plug-and-play run, for validation.
_VALIDATION_LEVELS = (0.3, 0.2, 0.1)


class Pnp(Learner):
    is_used_as_validated = False  # a reconstruction tunes its own loop

    def __init__(self, turn: Turn, options: TrainingOptions) -> None:
        if options.preset == "paper":
            super().__init__(turn, options, False, kind="dncnn", width=_PAPER_WIDTH, stages=_PAPER_LAYERS)
        else:
            super().__init__(turn, options, False, kind="denoiser", width=_WIDTH)
        self.rate = _PAPER_RATE if self.is_paper else _RATE
        self.teacher = Moi(turn, MoiTraining()) if options.loss == "default" and not self.is_paper else None
        if self.teacher and self.teacher.design.signal_shape:
            self.side, self.pixels, self.rate = self.teacher.side, self.teacher.pixels, self.teacher.rate

    def estimate(self, batch: Batch) -> Tensor:
        x = batch.first_guess
        for level in _VALIDATION_LEVELS:
            x = self.network(x + batch.correction(x), batch.sigma.clamp_min(level))
        return x + batch.correction(x) / each(1 + (batch.sigma / level) ** 2, x)

    def loss(self, turn: Turn) -> Tensor:
        if self.teacher and turn.fraction < _TEACHING:
            return self.teacher.loss(turn)
        sample = self.draw(turn)
        batch, (low, high) = sample.batch, map(log, _LEVELS)
        level = (low + (high - low) * turn.random.uniform(len(batch.y))).exp()

        def denoise(x: Tensor) -> Tensor:
            return self.network(x + each(level, x) * turn.random.normal(*x.shape), level)

        clean = self.teacher.imagine(turn, sample) if self.teacher else sample.reference
        if clean is not None:  # over the level, or only the highest levels would count
            return ((denoise(clean) - clean).square() / each(level, clean)).mean()
        if self.options.loss == "splitting":
            return losses.splitting(lambda part: denoise(part.first_guess), batch, turn.random)
        y = batch.first_guess
        if batch.is_image and not batch.is_blurred:
            y = sample.zero.lerp(y, batch.coverage)
        return batch.forward(denoise(y) - y).square().mean()
