"""The mathematics of nullsight, on torch."""

from nullsight_solvers import host  # noqa: F401 (before torch)
from nullsight_solvers.driver import Cancelled, SolverError
from nullsight_solvers.pipeline import default_device, reconstruct
from nullsight_solvers.simulation import simulate
from nullsight_solvers.training.trainer import train

__all__ = ["Cancelled", "SolverError", "default_device", "reconstruct", "simulate", "train"]
