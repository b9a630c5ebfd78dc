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
        x = network(batch)
        if data is task.data and task.effort != "fast" and _has_seen_flips(task):  # the two err differently
            axes = tuple(range(2, x.ndim))
            flipped = replace(Batch.plain(batch.y.flip(axes), batch.observed.flip(axes)), sigma=batch.sigma)
            x = x.lerp(network(flipped).flip(axes), 0.5)
        images.append((x * scale + offset)[0])
        yield Iterate(images[-1], "solving", half / 2)
    return Outcome(images[1], images[0], {}, converged=True)


def _has_seen_flips(task: Task) -> bool:
    """The default loss trains on flipped pictures; and a flipped mask is a mask."""
    assert task.model is not None
    card, options = task.model.card, task.model.card.recipe.get("options")
    is_default = isinstance(options, dict) and all(options.get(key) in (None, "default") for key in ("loss", "preset"))
    return is_default and card.architecture.kind == "unrolled" and task.only_masks


def _grain(task: Task) -> float:
    """The part of the estimated variance that is the scene's texture, as training judged it in each picture."""
    assert task.model is not None
    data, usual = task.data, task.model.card.relative_sigma
    if task.noise.is_given or not task.only_masks or usual >= data.sigma:
        return 0
    return max(data.sigma**2 - max(level_and_white(data.y, data.observed)[1], usual) ** 2, 0)
