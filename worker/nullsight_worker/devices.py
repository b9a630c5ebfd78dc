"""Which workers a machine runs: for each GPU, some for reconstructions and one for trainings, dividing its memory."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nullsight_core.schemas.jobs import TRAINING
from nullsight_core.settings import Settings

USABLE = 0.9  # of a GPU's memory; the rest is for the driver's context in each process
_COUNT_GPUS = "import torch; print(torch.cuda.device_count())"


class Slot(NamedTuple):
    kind: str
    device: str
    share: float
    """Of the device's memory, if it is a GPU."""


def find_devices(settings: Settings) -> list[str]:
    if settings.device:
        return [device.strip() for device in settings.device.split(",") if device.strip()]
    return [f"cuda:{index}" for index in range(_count_gpus())] or ["cpu"]


def plan_slots(settings: Settings, kinds: Sequence[str], workers: int = 1) -> list[Slot]:
    """`workers` reconstructions on each device. A share is the same whether the other kind runs here or not."""
    slots = []
    for kind in kinds:
        count, share = (1, settings.training_share) if kind == TRAINING else (workers, USABLE - settings.training_share)
        slots += [(kind, share / count)] * count
    return [Slot(kind, device, share) for device in find_devices(settings) for kind, share in slots]


def _count_gpus() -> int:
    """Torch knows which it can use. It is slow to load, so it is asked only where there is a driver, and elsewhere."""
    if not (Path("/dev/nvidiactl").exists() or shutil.which("nvidia-smi")):
        return 0
    return int(subprocess.check_output([sys.executable, "-P", "-c", _COUNT_GPUS]).split()[-1])
