"""Where a result lies in the world, given where its measurement does."""

from nullsight_core.problem import Problem
from nullsight_core.schemas import OperatorSpec
from nullsight_core.schemas.metadata import Metadata


def result_metadata(metadata: Metadata, spec: OperatorSpec, problem: Problem) -> Metadata:
    """The measurement's metadata on the result's grid. The spec has its arrays."""
    measured, signal = problem.geometry.measured, problem.geometry.signal
    return metadata.for_result(spec, measured.axes, measured.shape, signal.axes, signal.shape)
