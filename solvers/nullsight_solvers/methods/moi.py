"""A reconstruction network, trained on measurements alone. It has nothing to tune, and runs once on all the data."""

from dataclasses import replace

from nullsight_core.schemas.methods import Options
from nullsight_solvers.batches import Batch
from nullsight_solvers.grain import level_and_white
from nullsight_solvers.networks.stored import network_for
from nullsight_solvers.task import Iterate, Outcome, Steps, Task


def moi(task: Task, options: Options) -> Steps:
    network, grain, images = network_for(task), _grain(task), []
    for half, data in enumerate((task.validation.training, task.data), 1):
        batch, offset, scale = Batch.of(replace(data, sigma=(data.sigma**2 - grain) ** 0.5)).normalised()
        images.append((network(batch) * scale + offset)[0])
        yield Iterate(images[-1], "solving", half / 2)
    return Outcome(images[1], images[0], {}, converged=True)


def _grain(task: Task) -> float:
    """The part of the estimated variance that is the scene's texture, as training judged it in each picture."""
    assert task.model is not None
    data, usual = task.data, task.model.card.relative_sigma
    if task.noise.is_given or not task.only_masks or usual >= data.sigma:
        return 0
    return max(data.sigma**2 - max(level_and_white(data.y, data.observed)[1], usual) ** 2, 0)
