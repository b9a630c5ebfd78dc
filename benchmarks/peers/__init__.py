"""Published packages as entrants. Each tries a grid of settings, and the truth picks the winner."""

from importlib import import_module

import numpy as np

from benchmarks.cases import Case
from benchmarks.timing import Entrant
from nullsight_core.schemas import Blur

# A peer's module, and the kinds of operator that it takes.
PEERS = {
    "skimage": ("scikit_image", {"identity", "mask", "blur"}),
    "deepinv-tv": ("deepinv_tv", {"identity", "mask", "blur", "mri"}),
    "sporco-cdl": ("sporco_cdl", {"mask"}),
    "bm3d": ("block_matching", {"identity"}),
    "dip-original": ("deep_image_prior", {"mask"}),
}


def entrant(name: str) -> Entrant:
    """Raises ModuleNotFoundError if the peer is not installed."""
    module, kinds = PEERS[name]
    attempts = import_module(f"benchmarks.peers.{module}").attempts
    return Entrant(name, attempts, lambda case: case.spec.kind in kinds and _is_plain(case))


def _is_plain(case: Case) -> bool:
    """The peers are set up for grey pictures, explicit masks, and odd kernels with unknown boundaries."""
    spec = case.spec
    if isinstance(spec, Blur):
        sides = np.shape(spec.kernel) if spec.kernel is not None else ()
        return case.truth.ndim == len(sides) == 2 and spec.boundary == "unknown" and all(side % 2 for side in sides)
    return case.truth.ndim == 2 and np.shape(getattr(spec, "mask", case.truth)) == case.truth.shape
