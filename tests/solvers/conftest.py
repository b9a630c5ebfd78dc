"""Every solver test names its device, with torch's default set to one that holds no data.

A tensor made without a device then fails at once, as it would beside a GPU. With CUDA, the tests run there too.
"""

import pytest
import torch

from nullsight_core.schemas import Recipe
from nullsight_solvers import reconstruct


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    with torch.device("meta"):
        yield torch.device(request.param)


@pytest.fixture
def solve(device):
    def run(measurement, spec, method="tv", *, reference=None, effort="fast", axes=None, seed=0, **options):
        if method == "dip" and effort == "fast":
            options.setdefault("steps", 40)
        recipe = Recipe(method=method, effort=effort, options=options, axes=axes, seed=seed)
        return reconstruct(measurement, spec, recipe, reference=reference, device=device)

    return run
