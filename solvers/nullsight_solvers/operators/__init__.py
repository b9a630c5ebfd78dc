"""Linear operators on one interface."""

from nullsight_solvers.operators.base import Operator, Projection
from nullsight_solvers.operators.build import as_tensor, build_frame_operator, build_operator

__all__ = ["Operator", "Projection", "as_tensor", "build_frame_operator", "build_operator"]
