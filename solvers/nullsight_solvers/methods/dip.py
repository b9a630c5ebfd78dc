"""Deep image prior (Ulyanov, Vedaldi and Lempitsky 2018): min ‖A f(z) − y‖² over the weights of a network f.

The default network is small, and its input z is the `tv` result under fresh noise at every step, so it starts
near the answer and cannot simply copy it. Its outputs are averaged, and it stops when the estimated error does.
The paper's preset is the original: a SkipNet on a random input, for 1,000 steps.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn

from nullsight_core.schemas.methods import DipOptions
from nullsight_solvers.channels import ChannelBasis
from nullsight_solvers.data import Data
from nullsight_solvers.grids import filtered, smooth
from nullsight_solvers.methods.pilot import Pilot, pilot
from nullsight_solvers.networks.skipnet import SkipNet
from nullsight_solvers.networks.unet import SmallUNet
from nullsight_solvers.task import Iterate, Outcome, Steps, Task, portion

_MOST_STEPS = {"fast": 150, "balanced": 1500, "best": 6000}
_LEARNING_RATE = 0.01
# The input's noise at unit scale: more smooths more, less lets the network copy its input.
_JITTER = 0.25
# The network adds to a base that is blurred by so many pixels, and so need not learn the low frequencies.
_BASE_SIGMA = 0.8
# Sharp, the input would show which pixels were observed, and the network would learn nothing about the others.
_INPUT_SIGMA = 0.6
# Added to a blur's power spectrum before its inverse weighs the misfit: less is quicker, and fits noise sooner.
_DAMPING = 0.1
# The newest output's share of the average.
_FRESH = 0.02
_STEPS_BETWEEN_SCORES, _FEWEST_SCORES = 15, 10
# It stops when the last third of the run gained under 0.08 dB: three times the steps would then gain about 0.2.
_PLATEAU = 10 ** (-0.008)

_PAPER_STEPS, _PAPER_INPUTS, _PAPER_INPUT_SIZE, _PAPER_JITTER = 1000, 32, 0.1, 0.03


class Trainer:
    def __init__(self, task: Task, guide: Pilot) -> None:
        self.task, self.guide, self.random = task, guide, task.random()
        self.mean = guide.start(task.validation.training)
        self.basis = ChannelBasis(self.mean, task.is_complex)
        channels = len(self.mean)
        self.network = SmallUNet(channels, channels, self.mean.ndim - 1, self.random)
        self.optimiser = _adam(self.network)
        emphasis = task.validation.emphasis
        self.emphasis = None if emphasis is None else 1 / (1 / emphasis + _DAMPING)
        self.steps = 0
        self.data: Data | None = None

    def step(self, data: Data) -> Tensor:
        if data is not self.data:
            start = self.guide.start(data)
            self.data, self.base = data, smooth(start, _BASE_SIGMA)
            if self.task.only_masks:
                start = smooth(start, _INPUT_SIGMA)
            else:  # as in `cdl`: what the operator removes cannot be learned, so half comes from `tv`
                self.base = self.base.lerp(start, 0.5)
            self.input = self.basis.forward(start)[None]
        noisy = self.input.add(self.random.normal(*self.input.shape), alpha=_JITTER)
        with torch.enable_grad():
            image = self.base + self.basis.inverse(self.network(noisy)[0])
        image = _descend(self.optimiser, data, image, self.emphasis)
        self.steps += 1
        self.mean = self.mean.lerp(image, max(_FRESH, min(1, 5 / self.steps)))
        return self.mean


def dip(task: Task, options: DipOptions) -> Steps:
    if options.preset == "paper":
        return (yield from _paper(task, options.steps or _PAPER_STEPS))
    guide = yield from portion(pilot(task), 0, 0.02)
    trainer, validation = Trainer(task, guide), task.validation
    given = options.steps or task.choices.get("dip")
    most = given or _MOST_STEPS[task.effort]
    risks: list[float] = []
    has_levelled = False
    while trainer.steps < most and not has_levelled:
        image, risk = trainer.step(validation.training), None
        if trainer.steps % _STEPS_BETWEEN_SCORES == 0 or trainer.steps == most:
            risks.append(risk := validation.risk(image))
            if given or risk <= min(risks):
                best = trainer.mean, trainer.steps, deepcopy(trainer.network.state_dict())
            has_levelled = not given and _has_levelled(risks)
        yield Iterate(image, "training", 0.02 + 0.8 * trainer.steps / most, risk)
    validated, steps, weights = best
    trainer.mean, trainer.steps, task.choices["dip"] = validated, steps, steps
    trainer.network.load_state_dict(weights)
    # Long enough for the average to take in the held-out samples, and short enough not to overfit.
    final_steps = max(min(steps // 4, 300), 1)
    for step in range(1, final_steps + 1):
        image = trainer.step(task.data)
        yield Iterate(image, "solving", 0.82 + 0.18 * step / final_steps)
    return Outcome(image, validated, {"steps": steps}, has_levelled)


def _has_levelled(risks: list[float]) -> bool:
    earlier = min(risks[: max(2 * len(risks) // 3, 1)])
    return len(risks) >= _FEWEST_SCORES and earlier - min(risks) < (1 - _PLATEAU) * abs(earlier)


def _paper(task: Task, steps: int) -> Steps:
    data, random = task.data, task.random()
    channels, *shape = data.operator.signal_shape
    network = SkipNet(_PAPER_INPUTS, channels, len(shape), random)
    optimiser = _adam(network)
    code = _PAPER_INPUT_SIZE * random.uniform(1, _PAPER_INPUTS, *shape)
    # The network's output lies between 0 and 1, which stand for the signal's range with room to sharpen.
    low, high = data.first_guess.aminmax()
    for step in range(1, steps + 1):
        noisy = code.add(random.normal(*code.shape), alpha=_PAPER_JITTER)
        with torch.enable_grad():
            image = low + (high - low) * (1.4 * network(noisy)[0] - 0.2)
        image = _descend(optimiser, data, image)
        yield Iterate(image, "training", step / steps)
    return Outcome(image, None, {"steps": steps})


def _adam(network: nn.Module) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), _LEARNING_RATE, betas=(0.9, 0.99), fused=True)


def _descend(optimiser: torch.optim.Adam, data: Data, image: Tensor, emphasis: Tensor | None = None) -> Tensor:
    """One step on the misfit. `emphasis` lifts the frequencies that a blur damps, or they would take for ever."""
    residual = data.operator.forward(image.detach()) - data.y
    if emphasis is not None:
        residual = filtered(residual, emphasis)
    optimiser.zero_grad()
    image.backward(data.operator.adjoint(residual) / residual.numel())
    optimiser.step()
    return image.detach()
