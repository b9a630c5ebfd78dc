"""A reconstruction network, trained on measurements alone. It has nothing to tune, and runs once on all the data."""

from nullsight_core.schemas.methods import Options
from nullsight_solvers.batches import Batch
from nullsight_solvers.networks.stored import network_for
from nullsight_solvers.task import Iterate, Outcome, Steps, Task


def moi(task: Task, options: Options) -> Steps:
    network, images = network_for(task), []
    for half, data in enumerate((task.validation.training, task.data), 1):
        batch, offset, scale = Batch.of(data).normalised()
        images.append((network(batch) * scale + offset)[0])
        yield Iterate(images[-1], "solving", half / 2)
    return Outcome(images[1], images[0], {}, converged=True)
